//! Listing and counting runs. A run's row is large, so both work on indexes as far as they can.

use aedile_crds::Phase;

use super::Db;
use crate::Error;
use crate::api::RunFilter;
use crate::run::Run;

/// Newest first.
pub async fn list(db: &mut Db, filter: &RunFilter, limit: u32) -> Result<Vec<Run>, Error> {
    let mut select = db.query("SELECT state FROM runs WHERE id IN (SELECT id FROM runs");
    if let Some(index) = narrowest_index(filter) {
        select = select.indexed_by(index);
    }
    let phase = filter.phase.map(|phase| phase.to_string());
    let select = select
        .push(" WHERE true")
        .filter(" AND namespace = ", filter.namespace.as_ref())
        .filter(" AND agent = ", filter.agent.as_ref())
        .filter(" AND phase = ", phase.as_ref())
        .filter(" AND object = ", filter.object.as_ref())
        .filter(" AND root = ", filter.root)
        .push(if filter.roots { " AND root IS NULL" } else { "" })
        .filter(" AND id < ", filter.before);
    select.push(" ORDER BY id DESC LIMIT ").param(limit).push(") ORDER BY id DESC").all().await
}

fn narrowest_index(filter: &RunFilter) -> Option<&'static str> {
    Some(match filter {
        RunFilter { object: Some(_), .. } => "runs_of_object",
        RunFilter { root: Some(_), .. } => "runs_of_root",
        // Nearly every run has succeeded.
        RunFilter { phase: Some(phase), .. } if *phase != Phase::Succeeded => "runs_in_phase",
        RunFilter { namespace: Some(_), agent: Some(_), .. } => "runs_of_agent",
        RunFilter { namespace: Some(_), .. } => "runs_of_namespace",
        RunFilter { roots: true, .. } => "runs_without_parent",
        _ => return None,
    })
}

/// The number of unfinished runs in each phase, and of held ones in each organisation, the largest first.
pub async fn census(db: &mut Db) -> Result<Vec<(String, String, i64)>, Error> {
    let select = db.query(
        "SELECT phase, '', count(*) FROM runs WHERE phase IN ('Pending', 'Running', 'Queued', 'Waiting') \
         GROUP BY phase UNION ALL SELECT 'Held', open_in, count(*) FROM runs",
    );
    select
        .indexed_by("runs_held_in")
        .push(" WHERE phase = 'Held' GROUP BY open_in ORDER BY 3 DESC, 2")
        .all()
        .await
}
