//! Entries, with their payloads where those are asked for.

use std::collections::HashMap;
use std::ops::Range;

use super::columns::{FromRow, Row};
use super::logs::LogId;
use super::{Db, chunks, payloads, turns};
use crate::api::Logged;
use crate::export::Place;
use crate::{Digest, Error, Payload, Record, RunId, StepId};

const BARE: &str = "SELECT id, leaf, body FROM entries";
const WITH_PAYLOADS: &str =
    "SELECT entries.id, leaf, body, salt, json, run FROM entries LEFT JOIN payloads ON payloads.id = payload";

/// An entry on its way into a log.
pub struct NewEntry {
    pub place: Place,
    pub record: Record,
}

/// An entry as it was read.
pub struct StoredEntry {
    pub log: LogId,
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
}

impl FromRow for StoredEntry {
    /// From the columns id, leaf and body, and salt and json if it has them.
    fn from_row(row: &Row) -> Result<Self, Error> {
        let (log, position) = LogId::split(row.get(0)?);
        let body = String::from_utf8_lossy(row.bytes(2).unwrap_or_default()).into();
        // A payload that is no longer JSON counts as missing.
        let payload = row.bytes(4).and_then(|json| Payload::from_parts(row.get(3).ok()?, json));
        Ok(Self { log, position, leaf: row.get(1)?, record: Record { body, payload } })
    }
}

pub async fn insert(db: &mut Db, log: LogId, entries: &[NewEntry]) -> Result<(), Error> {
    let payloads: Vec<_> = entries.iter().filter_map(|entry| entry.record.payload()).collect();
    let mut payload_ids = payloads::insert(db, &payloads).await?..;
    for chunk in chunks(entries) {
        let rows = chunk.iter().map(|NewEntry { place, record }| {
            [
                log.key(place.position).into(),
                place.step.map(|step| step.run).into(),
                place.step.map(|step| step.seq).into(),
                place.leaf.into(),
                place.signer.into(),
                place.signature.into(),
                record.payload().and_then(|_| payload_ids.next()).into(),
                record.body.clone().into(),
            ]
        });
        db.query("INSERT INTO entries").values(rows).execute().await?;
    }
    Ok(())
}

pub async fn of_run(
    db: &mut Db,
    run: RunId,
    seqs: Range<u32>,
    payloads: bool,
) -> Result<Vec<StoredEntry>, Error> {
    let select = db.query(if payloads { WITH_PAYLOADS } else { BARE });
    let select = select.push(" WHERE run = $1 AND seq >= $2 AND seq < $3 ORDER BY seq");
    let mut stored: Vec<StoredEntry> = select.bind(run).bind(seqs.start).bind(seqs.end).all().await?;
    // A turn of a chat is stored short once it has been continued.
    if let Some(first) = stored.first_mut().filter(|_| payloads && seqs.start == 0)
        && first.record.entry().is_err()
        && let Some(whole) = turns::whole(db, run).await?
    {
        first.record.payload = Some(whole);
    }
    Ok(stored)
}

/// The first `limit` entries of the range, or of those in it that belong to `run`.
pub async fn of_log(
    db: &mut Db,
    log: LogId,
    range: Range<u64>,
    run: Option<RunId>,
    limit: u32,
) -> Result<Vec<StoredEntry>, Error> {
    let select = db.query(BARE).push(" WHERE id >= ").param(log.key(range.start));
    let select = select.push(" AND id < ").param(log.key(range.end)).filter(" AND run = ", run);
    let order = if run.is_some() { " ORDER BY seq LIMIT " } else { " ORDER BY id LIMIT " };
    select.push(order).param(limit).all().await
}

/// Every entry of each run, with payloads.
pub async fn journals(db: &mut Db, runs: &[RunId]) -> Result<HashMap<RunId, Vec<StoredEntry>>, Error> {
    let mut journals = HashMap::<_, Vec<_>>::new();
    for chunk in chunks(runs) {
        let select = db.query(WITH_PAYLOADS).push(" WHERE run IN ").list(chunk.iter().copied());
        for row in select.push(" ORDER BY run, seq").rows().await? {
            journals.entry(row.get(5)?).or_default().push(StoredEntry::from_row(&row)?);
        }
    }
    Ok(journals)
}

/// By run, the payload of one entry of each. One that is gone or was changed is left out.
pub async fn payloads_of(db: &mut Db, steps: &[StepId]) -> Result<HashMap<RunId, Payload>, Error> {
    let mut payloads = HashMap::new();
    for chunk in chunks(steps) {
        let rows = chunk.iter().map(|step| [step.run.into(), step.seq.into()]);
        let select = db.query("SELECT entries.id, leaf, body, salt, json, run FROM (").values(rows).push(
            ") AS wanted CROSS JOIN entries CROSS JOIN payloads \
             WHERE run = wanted.column1 AND seq = wanted.column2 AND payloads.id = payload",
        );
        for row in select.rows().await? {
            if let Ok(Logged { payload: Some(payload), .. }) = StoredEntry::from_row(&row)?.open() {
                payloads.insert(row.get(5)?, payload);
            }
        }
    }
    Ok(payloads)
}

/// The entries that these gateway calls have.
pub async fn of_calls(db: &mut Db, calls: &[RunId]) -> Result<Vec<StepId>, Error> {
    let mut steps = Vec::new();
    for chunk in chunks(calls) {
        let select = db.query("SELECT run, seq FROM entries WHERE run IN ").list(chunk.iter().copied());
        steps.extend(select.all().await?.into_iter().map(|(run, seq)| StepId { run, seq }));
    }
    Ok(steps)
}

/// Hands each entry of the range to `visit` as it is stored, damaged or not.
pub async fn scan(
    db: &mut Db,
    log: LogId,
    range: Range<u64>,
    mut visit: impl FnMut(&Place, &[u8]),
) -> Result<(), Error> {
    let select = db.query(
        "SELECT id, run, seq, leaf, signer, signature, body FROM entries WHERE id >= $1 AND id < $2 ORDER BY id",
    );
    for row in select.bind(log.key(range.start)).bind(log.key(range.end)).rows().await? {
        // A column that no longer decodes is left out, so that the verifier is the one to name the entry.
        let (id, run, seq, leaf): (_, Option<_>, Option<_>, Option<_>) = FromRow::from_row(&row)?;
        let place = Place {
            position: LogId::split(id).1,
            step: run.zip(seq).map(|(run, seq)| StepId { run, seq }),
            leaf: leaf.unwrap_or(Digest::ZERO),
            signer: row.get(4)?,
            signature: row.get(5)?,
        };
        visit(&place, row.bytes(6).unwrap_or_default());
    }
    Ok(())
}

pub async fn index_policy(
    db: &mut Db,
    log: LogId,
    place: &Place,
    org: &str,
    namespace: &str,
) -> Result<(), Error> {
    // Two entries with one digest have the same bytes, so either will do.
    let insert = db.query("INSERT INTO policies VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
    insert.bind(place.leaf).bind(log.key(place.position)).bind(org).bind(namespace).execute().await
}

pub async fn policy(db: &mut Db, digest: Digest) -> Result<Option<StoredEntry>, Error> {
    let select =
        db.query("SELECT id, digest, body FROM policies JOIN entries ON id = entry WHERE digest = $1");
    select.bind(digest).optional().await
}

/// Each organisation with each namespace that one of its logs has a policy for, in order.
pub async fn namespaces(db: &mut Db) -> Result<Vec<(String, String)>, Error> {
    db.query("SELECT DISTINCT org, namespace FROM policies ORDER BY org, namespace").all().await
}
