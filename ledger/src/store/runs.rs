//! Runs, the queue and the change feed.

use sqlx::{QueryBuilder, query, query_as, query_scalar};

use super::columns::Json;
use super::{Db, chunks, push_list};
use crate::api::{EVERY_POOL, Lease, RunFilter};
use crate::run::{POLICY_CHANGE, Run};
use crate::{Digest, Error, PublicKey, RunId};

fn unwrap_all(rows: Vec<Json<Run>>) -> Vec<Run> {
    rows.into_iter().map(|Json(run)| run).collect()
}

/// Those of the runs that exist.
pub async fn load(db: &mut Db, ids: &[RunId]) -> Result<Vec<Run>, Error> {
    let mut runs = Vec::with_capacity(ids.len());
    for chunk in chunks(ids) {
        let mut select = QueryBuilder::new("SELECT state FROM runs WHERE id IN ");
        runs.extend(unwrap_all(
            push_list(&mut select, chunk).build_query_scalar().fetch_all(&mut *db).await?,
        ));
    }
    Ok(runs)
}

/// Inserts or replaces the runs, and puts those of Run objects at the end of the change feed.
pub async fn save(db: &mut Db, runs: &[&Run]) -> Result<(), Error> {
    let objects = runs.iter().filter(|run| run.object.is_some()).count() as i64;
    let mut changes = 0_i64..;
    if objects > 0 {
        let reserve = query_scalar("UPDATE ledger SET changes = changes + $1 RETURNING changes - $1 + 1");
        changes.start = reserve.bind(objects).fetch_one(&mut *db).await?;
    }
    for chunk in chunks(runs) {
        let mut upsert = QueryBuilder::new(
            "INSERT INTO runs (id, namespace, key, open_in, claimable, holder, fence, change, state) ",
        );
        upsert.push_values(chunk, |mut row, run| {
            row.push_bind(run.id)
                .push_bind(run.namespace())
                .push_bind(run.key)
                .push_bind((!run.phase().is_finished()).then_some(&run.org))
                .push_bind(run.claimable)
                .push_bind(run.holder)
                .push_bind(run.fence)
                .push_bind(run.object.as_ref().and_then(|_| changes.next()))
                .push_bind(Json(run));
        });
        upsert.push(
            " ON CONFLICT (id) DO UPDATE SET open_in = excluded.open_in, claimable = excluded.claimable, \
             holder = excluded.holder, fence = excluded.fence, change = excluded.change, state = excluded.state",
        );
        upsert.build().execute(&mut *db).await?;
    }
    Ok(())
}

/// Replaces what the run waits for.
pub async fn set_waits(db: &mut Db, run: &Run, old: &[String], new: &[String]) -> Result<(), Error> {
    let delete = "DELETE FROM waits WHERE awaited = $1 AND namespace = $2 AND run = $3";
    let insert = "INSERT INTO waits VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    for (statement, awaited) in [(delete, old), (insert, new)] {
        for name in awaited {
            query(statement).bind(name).bind(run.namespace()).bind(run.id).execute(&mut *db).await?;
        }
    }
    Ok(())
}

pub async fn awaiting_substrate(db: &mut Db, substrate: &str, pool: &str) -> Result<Vec<RunId>, Error> {
    let select = query_scalar(
        "SELECT run FROM waits JOIN namespaces ON name = namespace WHERE awaited = $1 AND $2 IN (pool, $3)",
    );
    Ok(select.bind(substrate).bind(pool).bind(EVERY_POOL).fetch_all(db).await?)
}

pub async fn awaiting_policy(db: &mut Db, namespace: &str) -> Result<Vec<RunId>, Error> {
    let select = query_scalar("SELECT run FROM waits WHERE awaited = $1 AND namespace = $2");
    Ok(select.bind(POLICY_CHANGE).bind(namespace).fetch_all(db).await?)
}

/// The namespace's unfinished runs that are in another organisation's log than `org`'s.
pub async fn strays(db: &mut Db, namespace: &str, org: &str) -> Result<Vec<RunId>, Error> {
    let select = query_scalar("SELECT id FROM runs WHERE namespace = $1 AND open_in <> $2");
    Ok(select.bind(namespace).bind(org).fetch_all(db).await?)
}

pub async fn by_key(db: &mut Db, key: Digest) -> Result<Option<RunId>, Error> {
    Ok(query_scalar("SELECT id FROM runs WHERE key = $1").bind(key).fetch_optional(db).await?)
}

/// The node's leases, each with whether another node may take the run.
pub async fn held_by(db: &mut Db, node: PublicKey) -> Result<Vec<(Lease, bool)>, Error> {
    let select = query_as("SELECT id, fence, claimable FROM runs WHERE holder = $1");
    let rows: Vec<(RunId, u32, bool)> = select.bind(node).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(run, fence, claimable)| (Lease { run, fence }, claimable)).collect())
}

/// Runs that are not claimable yet, although the lease of their holder, which is not `except`, has run out.
pub async fn lapsed(db: &mut Db, now: i64, except: PublicKey) -> Result<Vec<RunId>, Error> {
    let select = query_scalar(
        "SELECT id FROM runs WHERE holder IN (SELECT key FROM nodes WHERE expires <= $1 AND key <> $2) \
         AND claimable = false",
    );
    Ok(select.bind(now).bind(except).fetch_all(db).await?)
}

/// The pool's namespaces that have a claimable run, each with its organisation. The organisation whose
/// turn it is comes first, and within one the namespace with the oldest run.
pub async fn namespaces_with_work(db: &mut Db, pool: &str) -> Result<Vec<(String, String)>, Error> {
    // The recursion hops through the queue's index, so the cost does not grow with the queue's length.
    let select = query_as(
        "WITH RECURSIVE busy (namespace) AS ( \
             SELECT min(namespace) FROM runs WHERE claimable \
             UNION ALL \
             SELECT (SELECT min(namespace) FROM runs WHERE claimable AND namespace > busy.namespace) \
             FROM busy WHERE busy.namespace IS NOT NULL) \
         SELECT logs.org, name \
         FROM busy CROSS JOIN namespaces ON name = busy.namespace CROSS JOIN logs ON logs.org = namespaces.org \
         WHERE $1 IN (pool, $2) \
         ORDER BY turn, logs.id, (SELECT min(id) FROM runs WHERE claimable AND namespace = name)",
    );
    Ok(select.bind(pool).bind(EVERY_POOL).fetch_all(db).await?)
}

/// Oldest first.
pub async fn claimable(db: &mut Db, namespace: &str, limit: u32) -> Result<Vec<RunId>, Error> {
    let select = query_scalar("SELECT id FROM runs WHERE claimable AND namespace = $1 ORDER BY id LIMIT $2");
    Ok(select.bind(namespace).bind(limit).fetch_all(db).await?)
}

/// Newest first.
pub async fn list(db: &mut Db, filter: &RunFilter, limit: u32) -> Result<Vec<Run>, Error> {
    let mut select = QueryBuilder::new("SELECT state FROM runs WHERE true");
    if let Some(namespace) = &filter.namespace {
        select.push(" AND namespace = ").push_bind(namespace);
    }
    if let Some(before) = filter.before {
        select.push(" AND id < ").push_bind(before);
    }
    select.push(" ORDER BY id DESC LIMIT ").push_bind(limit);
    Ok(unwrap_all(select.build_query_scalar().fetch_all(db).await?))
}

pub async fn last_change(db: &mut Db) -> Result<u64, Error> {
    Ok(query_scalar("SELECT changes FROM ledger").fetch_one(db).await?)
}

pub async fn changed_after(db: &mut Db, after: u64, limit: u32) -> Result<Vec<(u64, Run)>, Error> {
    let select = query_as("SELECT change, state FROM runs WHERE change > $1 ORDER BY change LIMIT $2");
    let rows: Vec<(u64, Json<Run>)> = select.bind(after.cast_signed()).bind(limit).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(change, Json(run))| (change, run)).collect())
}
