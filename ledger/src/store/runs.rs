//! Runs, the queue and the change feed.

use std::collections::HashSet;

use aedile_crds::Phase;

use super::columns::{Column, Json, Row, Value};
use super::{Db, chunks};
use crate::api::{EVERY_POOL, Lease};
use crate::run::{POLICY_CHANGE, Run};
use crate::{Digest, Error, PublicKey, RunId};

impl Column for Run {
    fn read(row: &Row, column: usize) -> Option<Self> {
        Column::read(row, column).map(|Json(run)| run)
    }
}

/// What can change of a run and is searched for. Most entries change none of it.
#[derive(PartialEq, Eq)]
pub struct Indexed {
    phase: Phase,
    ended: Option<i64>,
    claimable: bool,
    holder: Option<PublicKey>,
    fence: u32,
    awaited: Vec<String>,
    wake: Option<i64>,
    asks: bool,
    idle: bool,
}

impl Indexed {
    pub fn of(run: &Run) -> Self {
        let Run { claimable, holder, fence, .. } = *run;
        // A child is erased with its root.
        let erasable = run.phase().is_finished() && !run.history.erased && run.parent().is_none();
        let (ended, wake) = (erasable.then_some(run.updated), run.wake_time());
        let (asks, idle) = (run.history.asks().is_some(), !run.history.children.is_empty());
        Self { phase: run.phase(), ended, claimable, holder, fence, awaited: run.awaited(), wake, asks, idle }
    }
}

/// Those of the runs that exist.
pub async fn load(db: &mut Db, ids: &[RunId]) -> Result<Vec<Run>, Error> {
    let mut runs = Vec::with_capacity(ids.len());
    for chunk in chunks(ids) {
        let select = db.query("SELECT state FROM runs WHERE id IN ").list(chunk.iter().copied());
        runs.extend(select.all::<Run>().await?);
    }
    Ok(runs)
}

/// The parent, and those of the children that no node holds or may claim.
pub async fn with_stopped(db: &mut Db, parent: RunId, children: &[RunId]) -> Result<Vec<Run>, Error> {
    let mut runs = Vec::new();
    for chunk in chunks(&[&[parent], children].concat()) {
        let select = db.query("SELECT state FROM runs WHERE id IN ").list(chunk.iter().copied());
        let select =
            select.push(" AND (phase NOT IN ('Pending', 'Running') OR id = ").param(parent).push(")");
        runs.extend(select.all::<Run>().await?);
    }
    Ok(runs)
}

/// What the store has for a run that is to be written.
pub struct Unsaved {
    pub stored: Option<Indexed>,
    /// It is a Run object's and has a new revision, so it goes to the end of the change feed.
    pub fed: bool,
}

/// Inserts or replaces the runs.
pub async fn save(db: &mut Db, runs: Vec<(&Run, Unsaved)>) -> Result<(), Error> {
    let (mut moved, mut in_place) = (Vec::new(), Vec::new());
    for (run, Unsaved { stored: old, fed }) in runs {
        let new = Indexed::of(run);
        if old.as_ref() == Some(&new) && !fed {
            in_place.push(run);
        } else {
            set_waits(db, run, &old.map(|old| old.awaited).unwrap_or_default(), &new.awaited).await?;
            moved.push((run, new));
        }
    }
    for chunk in chunks(&in_place) {
        let rows = chunk.iter().map(|run| [run.id.into(), Json(run).into()]);
        let update = db.query("UPDATE runs SET state = changed.column2 FROM (").values(rows);
        update.push(") AS changed WHERE id = changed.column1").execute().await?;
    }

    let objects = moved.iter().filter(|(run, _)| run.object.is_some()).count() as i64;
    let mut changes = 0_i64..;
    if objects > 0 {
        let reserve = db.query("UPDATE ledger SET changes = changes + $1 RETURNING changes - $1 + 1");
        changes.start = reserve.bind(objects).one().await?;
    }
    for chunk in chunks(&moved) {
        let rows =
            chunk.iter().map(|(run, new)| row(run, new, run.object.as_ref().and_then(|_| changes.next())));
        let upsert = db.query("INSERT INTO runs").values(rows).push(
            " ON CONFLICT (id) DO UPDATE SET phase = excluded.phase, open_in = excluded.open_in, \
             ended = excluded.ended, claimable = excluded.claimable, holder = excluded.holder, \
             fence = excluded.fence, change = excluded.change, state = excluded.state, \
             wake = excluded.wake, asks = excluded.asks, idle = excluded.idle",
        );
        upsert.execute().await?;
    }
    Ok(())
}

fn row(run: &Run, indexed: &Indexed, change: Option<i64>) -> [Value; 17] {
    [
        run.id.into(),
        run.namespace().into(),
        (&run.agent).into(),
        run.key.into(),
        (&indexed.phase.to_string()).into(),
        (!indexed.phase.is_finished()).then_some(&run.org).into(),
        indexed.ended.into(),
        indexed.claimable.into(),
        indexed.holder.into(),
        indexed.fence.into(),
        change.into(),
        Json(run).into(),
        run.parent().map(|_| run.root()).into(),
        indexed.wake.into(),
        indexed.asks.into(),
        indexed.idle.into(),
        run.object.as_ref().map(|object| &object.name).into(),
    ]
}

async fn set_waits(db: &mut Db, run: &Run, old: &[String], new: &[String]) -> Result<(), Error> {
    let delete = "DELETE FROM waits WHERE awaited = $1 AND namespace = $2 AND run = $3";
    let insert = "INSERT INTO waits VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    for (statement, awaited) in [(delete, old), (insert, new)] {
        for name in awaited {
            db.query(statement).bind(name).bind(run.namespace()).bind(run.id).execute().await?;
        }
    }
    Ok(())
}

pub async fn awaiting_substrate(db: &mut Db, substrate: &str, pool: &str) -> Result<Vec<RunId>, Error> {
    let select = db.query(
        "SELECT run FROM waits JOIN namespaces ON name = namespace WHERE awaited = $1 AND $2 IN (pool, $3)",
    );
    select.bind(substrate).bind(pool).bind(EVERY_POOL).all().await
}

pub async fn awaiting_policy(db: &mut Db, namespace: &str) -> Result<Vec<RunId>, Error> {
    let select = db.query("SELECT run FROM waits WHERE awaited = $1 AND namespace = $2");
    select.bind(POLICY_CHANGE).bind(namespace).all().await
}

/// The namespace's unfinished runs that are in another organisation's log than `org`'s.
pub async fn strays(db: &mut Db, namespace: &str, org: &str) -> Result<Vec<RunId>, Error> {
    db.query("SELECT id FROM runs WHERE namespace = $1 AND open_in <> $2")
        .bind(namespace)
        .bind(org)
        .all()
        .await
}

pub async fn unfinished(db: &mut Db, org: &str) -> Result<Vec<RunId>, Error> {
    db.query("SELECT id FROM runs WHERE open_in = $1 ORDER BY id").bind(org).all().await
}

pub async fn by_key(db: &mut Db, key: Digest) -> Result<Option<RunId>, Error> {
    db.query("SELECT id FROM runs WHERE key = $1").bind(key).optional().await
}

/// The node's leases, each with whether another node may take the run.
pub async fn held_by(db: &mut Db, node: PublicKey) -> Result<Vec<(Lease, bool)>, Error> {
    let rows = db.query("SELECT id, fence, claimable FROM runs WHERE holder = $1").bind(node).all().await?;
    Ok(rows.into_iter().map(|(run, fence, claimable)| (Lease { run, fence }, claimable)).collect())
}

/// Those of the runs that the node holds.
pub async fn held_of(db: &mut Db, node: PublicKey, ids: &[RunId]) -> Result<HashSet<RunId>, Error> {
    let mut held = HashSet::new();
    for chunk in chunks(ids) {
        let select = db.query("SELECT id, holder FROM runs WHERE id IN ").list(chunk.iter().copied());
        let rows: Vec<(RunId, Option<PublicKey>)> = select.all().await?;
        held.extend(rows.into_iter().filter(|(_, holder)| *holder == Some(node)).map(|(id, _)| id));
    }
    Ok(held)
}

/// Runs that are not claimable yet, although the lease of their holder, which is not `except`, has run out.
pub async fn lapsed(db: &mut Db, now: i64, except: PublicKey) -> Result<Vec<RunId>, Error> {
    let select = db.query(
        "SELECT id FROM runs WHERE holder IN (SELECT key FROM nodes WHERE expires <= $1 AND key <> $2) \
         AND claimable = false",
    );
    select.bind(now).bind(except).all().await
}

/// The pool's namespaces that have a claimable run, each with its organisation. The organisation whose
/// turn it is comes first, and within one the namespace with the oldest run.
pub async fn namespaces_with_work(db: &mut Db, pool: &str) -> Result<Vec<(String, String)>, Error> {
    // The recursion hops through the queue's index, so the cost does not grow with the queue's length.
    let select = db.query(
        "WITH RECURSIVE busy (namespace) AS ( \
             SELECT min(namespace) FROM runs WHERE claimable \
             UNION ALL \
             SELECT (SELECT min(namespace) FROM runs WHERE claimable AND namespace > busy.namespace) \
             FROM busy WHERE busy.namespace IS NOT NULL) \
         SELECT logs.org, name FROM busy CROSS JOIN namespaces CROSS JOIN logs \
         WHERE name = busy.namespace AND logs.org = namespaces.org AND NOT closed AND $1 IN (pool, $2) \
         ORDER BY turn, logs.id, (SELECT id FROM runs WHERE claimable AND namespace = name ORDER BY id LIMIT 1)",
    );
    select.bind(pool).bind(EVERY_POOL).all().await
}

/// Oldest first: all, or the run `root` and its descendants.
pub async fn claimable(
    db: &mut Db,
    namespace: &str,
    root: Option<RunId>,
    limit: u32,
) -> Result<Vec<RunId>, Error> {
    let select = db.query("SELECT id FROM runs").indexed_by("runs_queue");
    let select = select.push(" WHERE claimable AND namespace = ").param(namespace);
    select.filter(" AND coalesce(root, id) = ", root).push(" ORDER BY id LIMIT ").param(limit).all().await
}

/// The namespace's runs that have a holder and no child to wait for, each with whether another node may take it.
pub async fn active(db: &mut Db, namespace: &str) -> Result<Vec<(RunId, bool)>, Error> {
    let select = db.query("SELECT id, claimable FROM runs").indexed_by("runs_active");
    select.push(" WHERE namespace = $1 AND holder IS NOT NULL AND NOT idle").bind(namespace).all().await
}

/// The namespaces that have a run whose retention is over.
pub async fn namespaces_with_expired(db: &mut Db, now: i64) -> Result<Vec<String>, Error> {
    let select = db.query(
        "SELECT namespace FROM retentions WHERE $1 - milliseconds >= \
         (SELECT min(ended) FROM runs WHERE runs.namespace = retentions.namespace AND ended IS NOT NULL)",
    );
    select.bind(now).all().await
}

/// The namespace's runs whose retention is over, oldest first.
pub async fn expired(db: &mut Db, namespace: &str, now: i64, limit: u32) -> Result<Vec<RunId>, Error> {
    let select = db.query(
        "SELECT id FROM runs WHERE namespace = $1 \
         AND ended <= $2 - (SELECT milliseconds FROM retentions WHERE namespace = $1) ORDER BY ended LIMIT $3",
    );
    select.bind(namespace).bind(now).bind(limit).all().await
}

pub async fn last_change(db: &mut Db) -> Result<u64, Error> {
    db.query("SELECT changes FROM ledger").one().await
}

pub async fn changed_after(db: &mut Db, after: u64, limit: u32) -> Result<Vec<(u64, Run)>, Error> {
    let select = db.query("SELECT change, state FROM runs WHERE change > $1 ORDER BY change LIMIT $2");
    select.bind(after).bind(limit).all().await
}

/// The unfinished runs of Run objects.
pub async fn unfinished_objects(db: &mut Db) -> Result<Vec<Run>, Error> {
    // The sum keeps the planner off the feed's index, which has every run that a Run object ever had.
    let sql = "SELECT state FROM runs \
               WHERE phase IN ('Pending', 'Running', 'Queued', 'Waiting', 'Held') AND change + 0 IS NOT NULL";
    db.query(sql).all().await
}

/// The runs that were submitted with these keys.
pub async fn with_keys(db: &mut Db, keys: &[Digest]) -> Result<Vec<Run>, Error> {
    let mut runs = Vec::with_capacity(keys.len());
    for chunk in chunks(keys) {
        let select = db.query("SELECT state FROM runs WHERE key IN ").list(chunk.iter().copied());
        runs.extend(select.all::<Run>().await?);
    }
    Ok(runs)
}
