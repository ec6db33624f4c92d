//! Entries and their payloads.

use std::collections::HashMap;
use std::ops::Range;

use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, query, query_as, query_scalar};

use super::logs::{LogId, position_of};
use super::{Db, chunks};
use crate::api::Logged;
use crate::export::Place;
use crate::{Digest, Error, Payload, Record, RunId, StepId};

/// An entry on its way into a log.
pub struct NewEntry {
    pub place: Place,
    pub record: Record,
}

/// An entry as it was read.
pub struct StoredEntry {
    pub position: u64,
    leaf: Digest,
    pub record: Record,
}

impl StoredEntry {
    /// Bytes that were changed in the database are never passed off as an entry.
    pub fn is_intact(&self) -> bool {
        self.record.leaf() == self.leaf
    }

    pub fn open(self) -> Result<Logged, Error> {
        match self.record.entry() {
            Ok(entry) if self.is_intact() => {
                Ok(Logged { position: self.position, leaf: self.leaf, entry, payload: self.record.payload })
            }
            _ => Err(Error::Unusable(format!(
                "the entry at position {} or its payload was changed; run `aedile verify`",
                self.position
            ))),
        }
    }

    /// From the columns id, leaf, body, salt and json.
    fn from_row(row: &SqliteRow) -> Result<Self, Error> {
        let body = String::from_utf8_lossy(row.try_get(2)?).into();
        // A payload that is no longer JSON counts as missing.
        let payload =
            optional(row, 3).zip(optional(row, 4)).and_then(|(salt, json)| Payload::from_parts(salt, json));
        Ok(Self {
            position: position_of(row.try_get(0)?),
            leaf: row.try_get(1)?,
            record: Record { body, payload },
        })
    }
}

pub async fn insert(db: &mut Db, log: LogId, entries: &[NewEntry]) -> Result<(), Error> {
    for chunk in chunks(entries) {
        let mut insert =
            QueryBuilder::new("INSERT INTO entries (id, run, seq, leaf, signer, signature, body) ");
        insert.push_values(chunk, |mut row, NewEntry { place, record }| {
            row.push_bind(log.key(place.position))
                .push_bind(place.step.map(|step| step.run))
                .push_bind(place.step.map(|step| step.seq))
                .push_bind(place.leaf)
                .push_bind(place.signer)
                .push_bind(place.signature)
                .push_bind(record.body.clone());
        });
        insert.build().execute(&mut *db).await?;
    }
    let payloads: Vec<_> =
        entries.iter().filter_map(|entry| Some((entry.place.position, entry.record.payload()?))).collect();
    for chunk in chunks(&payloads) {
        let mut insert = QueryBuilder::new("INSERT INTO payloads (entry, salt, json) ");
        insert.push_values(chunk, |mut row, (position, payload)| {
            row.push_bind(log.key(*position)).push_bind(payload.salt).push_bind(payload.json());
        });
        insert.build().execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn position(db: &mut Db, step: StepId) -> Result<Option<u64>, Error> {
    let select = query_scalar("SELECT id FROM entries WHERE run = $1 AND seq = $2");
    Ok(select.bind(step.run).bind(step.seq).fetch_optional(db).await?.map(position_of))
}

pub async fn of_run(
    db: &mut Db,
    run: RunId,
    seqs: Range<u32>,
    payloads: bool,
) -> Result<Vec<StoredEntry>, Error> {
    let select = query(
        "SELECT id, leaf, body, salt, json FROM entries LEFT JOIN payloads ON entry = id AND $1 \
         WHERE run = $2 AND seq >= $3 AND seq < $4 ORDER BY seq",
    );
    let rows = select.bind(payloads).bind(run).bind(seqs.start).bind(seqs.end).fetch_all(db).await?;
    rows.iter().map(StoredEntry::from_row).collect()
}

/// Every entry of each run, with payloads.
pub async fn journals(db: &mut Db, runs: &[RunId]) -> Result<HashMap<RunId, Vec<StoredEntry>>, Error> {
    let mut journals = HashMap::<_, Vec<_>>::new();
    for chunk in chunks(runs) {
        let mut select = QueryBuilder::new(
            "SELECT id, leaf, body, salt, json, run FROM entries LEFT JOIN payloads ON entry = id WHERE run IN ",
        );
        super::push_list(&mut select, chunk).push(" ORDER BY run, seq");
        for row in select.build().fetch_all(&mut *db).await? {
            journals.entry(row.try_get(5)?).or_default().push(StoredEntry::from_row(&row)?);
        }
    }
    Ok(journals)
}

/// Hands each entry of the range to `visit` as it is stored, damaged or not.
pub async fn scan(
    db: &mut Db,
    log: LogId,
    range: Range<u64>,
    mut visit: impl FnMut(&Place, &[u8]),
) -> Result<(), Error> {
    let select = query(
        "SELECT id, run, seq, leaf, signer, signature, body FROM entries WHERE id >= $1 AND id < $2 ORDER BY id",
    );
    for row in select.bind(log.key(range.start)).bind(log.key(range.end)).fetch_all(db).await? {
        // A column that no longer decodes is left out, so that the verifier is the one to name the entry.
        let place = Place {
            position: position_of(row.try_get(0)?),
            step: optional(&row, 1).zip(optional(&row, 2)).map(|(run, seq)| StepId { run, seq }),
            leaf: optional(&row, 3).unwrap_or(Digest([0; 32])),
            signer: optional(&row, 4),
            signature: optional(&row, 5),
        };
        visit(&place, optional(&row, 6).unwrap_or_default());
    }
    Ok(())
}

fn optional<'r, T>(row: &'r SqliteRow, column: usize) -> Option<T>
where
    T: sqlx::Decode<'r, sqlx::Sqlite> + sqlx::Type<sqlx::Sqlite>,
{
    row.try_get::<Option<T>, _>(column).ok().flatten()
}

pub async fn index_policy(
    db: &mut Db,
    log: LogId,
    place: &Place,
    org: &str,
    namespace: &str,
) -> Result<(), Error> {
    // Two entries with one digest have the same bytes, so either will do.
    let insert = query("INSERT INTO policies VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
    insert.bind(place.leaf).bind(log.key(place.position)).bind(org).bind(namespace).execute(db).await?;
    Ok(())
}

pub async fn policy(db: &mut Db, digest: Digest) -> Result<Option<StoredEntry>, Error> {
    let select = query(
        "SELECT id, digest, body, NULL, NULL FROM policies JOIN entries ON id = entry WHERE digest = $1",
    );
    select.bind(digest).fetch_optional(db).await?.as_ref().map(StoredEntry::from_row).transpose()
}

/// Each organisation with each namespace that its log has a policy for, in order.
pub async fn namespaces(db: &mut Db) -> Result<Vec<(String, String)>, Error> {
    Ok(query_as("SELECT DISTINCT org, namespace FROM policies ORDER BY org, namespace").fetch_all(db).await?)
}
