//! What there is one of: the schema's version, the ledger's keys and its count of erasures.

use super::{Db, catalog};
use crate::chain::{Handover, KeyChain};
use crate::keys::random;
use crate::{Digest, Error, PublicKey};

/// A released file is never changed; a new one is added.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_initial.sql"),
    include_str!("../../migrations/0002_children.sql"),
    include_str!("../../migrations/0003_api_keys.sql"),
    include_str!("../../migrations/0004_keeping.sql"),
    include_str!("../../migrations/0005_listing.sql"),
    include_str!("../../migrations/0006_turns.sql"),
];

pub(super) async fn migrate(db: &mut Db) -> Result<(), Error> {
    db.script("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)").await?;
    let found: u32 = db.query("SELECT coalesce(max(version), 0) FROM migrations").one().await?;
    check_version(found)?;
    for (version, migration) in (1_u32..).zip(MIGRATIONS).skip(found as usize) {
        db.script(migration).await?;
        db.query("INSERT INTO migrations VALUES ($1)").bind(version).execute().await?;
    }
    if found == 0 {
        db.query("INSERT INTO ledger VALUES ($1, 0, 0, 0, false)").bind(Digest(random())).execute().await?;
        catalog::create(db).await?;
    }
    Ok(())
}

fn check_version(found: u32) -> Result<(), Error> {
    if found as usize > MIGRATIONS.len() {
        return Err(Error::Unusable(format!(
            "its schema is version {found}, and this release knows up to {}; use a newer aedile",
            MIGRATIONS.len()
        )));
    }
    Ok(())
}

/// It changes with the key. Fails if another process has upgraded or moved the database.
pub async fn mask(db: &mut Db) -> Result<Digest, Error> {
    let select = db.query("SELECT mask, moved, (SELECT max(version) FROM migrations) FROM ledger");
    let (mask, moved, version) = select.one().await?;
    check_version(version)?;
    if moved {
        return Err(Error::Unusable("the ledger was moved from it to PostgreSQL; use that".into()));
    }
    Ok(mask)
}

/// The ledger's keys. A new database takes `first` as its first.
pub async fn keys_or_first(db: &mut Db, first: PublicKey) -> Result<KeyChain, Error> {
    db.query("INSERT INTO keys VALUES (0, $1, NULL) ON CONFLICT DO NOTHING").bind(first).execute().await?;
    let first = db.query("SELECT key FROM keys WHERE number = 0").one().await?;
    let rows = db.query("SELECT key, handover FROM keys WHERE number > 0 ORDER BY number").all().await?;
    Ok(KeyChain {
        first,
        handovers: rows.into_iter().map(|(key, signature)| Handover { key, signature }).collect(),
    })
}

pub async fn hand_over(db: &mut Db, handover: &Handover, mask: Digest) -> Result<(), Error> {
    let insert = db.query("INSERT INTO keys SELECT count(*), $1, $2 FROM keys");
    insert.bind(handover.key).bind(handover.signature).execute().await?;
    db.query("UPDATE ledger SET mask = $1").bind(mask).execute().await
}

pub async fn count_erasure(db: &mut Db) -> Result<(), Error> {
    db.query("UPDATE ledger SET erasures = erasures + 1").execute().await
}

/// The count of erasures, if some came after the last scrub.
pub async fn unscrubbed(db: &mut Db) -> Result<Option<u64>, Error> {
    db.query("SELECT erasures FROM ledger WHERE erasures > scrubbed").optional().await
}

pub async fn set_scrubbed(db: &mut Db, erasures: u64) -> Result<(), Error> {
    db.query("UPDATE ledger SET scrubbed = $1 WHERE scrubbed < $1").bind(erasures).execute().await
}
