//! Payloads, kept so that erasing one leaves no copy of it.
//!
//! When SQLite rebalances pages it can leave old copies of rows in their unused space, and `secure_delete`
//! does not reach those. So no row with material is ever moved: rows are added only at the end, an erased
//! one shrinks where it is, and it is deleted only when no material is within the reach of a rebalancing.

use super::{Db, chunks};
use crate::{Error, Payload, RunId};

/// A rebalancing takes three pages, and a page holds fewer than 1,024 rows.
const REACH: i64 = 3 * 1024;

/// Returns the id of the first. The others follow without a gap.
pub(super) async fn insert(db: &mut Db, payloads: &[&Payload]) -> Result<i64, Error> {
    if payloads.is_empty() {
        return Ok(0);
    }
    let first = last_id(db).await? + 1;
    let mut ids = first..;
    for chunk in chunks(payloads) {
        let rows =
            chunk.iter().map(|payload| [ids.next().into(), payload.salt.into(), payload.json().into()]);
        db.query("INSERT INTO payloads").values(rows).execute().await?;
    }
    Ok(first)
}

/// Erases the payload of the run's first entry, and adds another form of it in its place.
pub(super) async fn replace_first(db: &mut Db, run: RunId, payload: &Payload) -> Result<(), Error> {
    let erase = db.query(
        "UPDATE payloads SET salt = NULL, json = NULL \
         WHERE id = (SELECT payload FROM entries WHERE run = $1 AND seq = 0)",
    );
    erase.bind(run).execute().await?;
    let id = insert(db, &[payload]).await?;
    db.query("UPDATE entries SET payload = $1 WHERE run = $2 AND seq = 0").bind(id).bind(run).execute().await
}

pub async fn erase(db: &mut Db, runs: &[RunId]) -> Result<(), Error> {
    let mut erased: Vec<i64> = Vec::new();
    for chunk in chunks(runs) {
        let update = db.query(
            "UPDATE payloads SET salt = NULL, json = NULL \
             WHERE id IN (SELECT payload FROM entries WHERE run IN ",
        );
        erased.extend(update.list(chunk.iter().copied()).push(") RETURNING id").all::<i64>().await?);
    }
    erased.sort_unstable();
    let mut done = 0;
    for id in erased {
        if id > done {
            done = reclaim_around(db, id).await?;
        }
    }
    Ok(())
}

/// Frees the middle of the stretch of erased rows that `id` is in, and returns where that stretch ends.
async fn reclaim_around(db: &mut Db, id: i64) -> Result<i64, Error> {
    let select = db.query(
        "SELECT (SELECT id FROM payloads WHERE id < $1 AND salt IS NOT NULL ORDER BY id DESC LIMIT 1), \
                (SELECT id FROM payloads WHERE id > $1 AND salt IS NOT NULL ORDER BY id LIMIT 1)",
    );
    let (before, after): (Option<i64>, Option<i64>) = select.bind(id).one().await?;
    let end = match after {
        Some(after) => after,
        None => last_id(db).await?,
    };
    let spare = before.map_or(0, |before| before + REACH)..end - REACH;
    if !spare.is_empty() {
        let delete = db.query("DELETE FROM payloads WHERE id > $1 AND id < $2");
        delete.bind(spare.start).bind(spare.end).execute().await?;
    }
    Ok(end)
}

async fn last_id(db: &mut Db) -> Result<i64, Error> {
    db.query("SELECT coalesce(max(id), 0) FROM payloads").one().await
}
