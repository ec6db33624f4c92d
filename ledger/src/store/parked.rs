//! Finding parked runs, and the descendants of a run.

use super::Db;
use crate::api::RequestFilter;
use crate::run::Run;
use crate::{Error, RunId};

/// The runs whose time has come, but for those of some organisations.
pub async fn due(db: &mut Db, now: i64, except: &[String], limit: u32) -> Result<Vec<RunId>, Error> {
    let mut select = db.query("SELECT id FROM runs WHERE wake <= ").param(now);
    if !except.is_empty() {
        select = select.push(" AND open_in NOT IN ").list(except);
    }
    select.push(" ORDER BY wake LIMIT ").param(limit).all().await
}

/// The runs that wait for a person, oldest first, whatever the filter's `run`.
pub async fn asking(db: &mut Db, filter: &RequestFilter, limit: u32) -> Result<Vec<Run>, Error> {
    let select = db.query("SELECT state FROM runs");
    let select = match &filter.namespace {
        Some(namespace) => {
            select.indexed_by("runs_asking").push(" WHERE asks AND namespace = ").param(namespace)
        }
        None => select.push(" WHERE asks AND phase = 'Waiting'"),
    };
    select.filter(" AND id > ", filter.after).push(" ORDER BY id LIMIT ").param(limit).all().await
}

/// The run, and then each of its descendants that has stopped and not ended, oldest first.
pub async fn under(db: &mut Db, run: Run) -> Result<Vec<Run>, Error> {
    if run.history.children.is_empty() {
        return Ok(vec![run]);
    }
    let select =
        db.query("SELECT state FROM runs WHERE root = $1 AND open_in IS NOT NULL AND holder IS NULL");
    let mut runs: Vec<Run> = select.push(" ORDER BY id").bind(run.root()).all().await?;
    runs.retain(|relative| relative.is_parked() && relative.history.ancestors.contains(&run.id));
    runs.insert(0, run);
    Ok(runs)
}

pub async fn descendants(db: &mut Db, root: RunId) -> Result<Vec<RunId>, Error> {
    db.query("SELECT id FROM runs WHERE root = $1").bind(root).all().await
}
