use std::time::Duration;

use aedile_policies::catalog::Catalog;
use async_trait::async_trait;

use super::Ledger;
use crate::api::{Changes, Fleet, MAX_PAGE, ObjectId, Published, RunView, Submission};
use crate::run::Run;
use crate::store::runs;
use crate::{Error, OperatorApi, RunId};

#[async_trait]
impl OperatorApi for Ledger {
    async fn publish(&self, catalog: Catalog) -> Result<Published, Error> {
        self.replace_catalog(catalog).await
    }

    async fn submit(&self, submission: Submission) -> Result<RunView, Error> {
        self.accept(submission).await
    }

    async fn cancel(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.cancel_run(run, by).await
    }

    async fn fleet(&self) -> Result<Fleet, Error> {
        self.read_fleet().await
    }

    async fn changes(&self, after: u64, wait: Duration) -> Result<Changes, Error> {
        let store = &self.shared.store;
        let mut waiter = self.shared.signals.for_feed(wait);
        // A cursor from the future was given out by a database that has since been replaced.
        let last = runs::last_change(&mut store.reader().await?).await?;
        let mut changes = Changes { runs: Vec::new(), cursor: if after > last { 0 } else { after } };
        loop {
            let changed = runs::changed_after(&mut store.reader().await?, changes.cursor, MAX_PAGE).await?;
            for (change, run) in changed {
                changes.runs.push(self.status_view(&run).await?);
                changes.cursor = change;
            }
            if !changes.runs.is_empty() || !waiter.again().await {
                return Ok(changes);
            }
        }
    }

    async fn unfinished(&self) -> Result<Changes, Error> {
        let mut db = self.shared.store.reader().await?;
        let cursor = runs::last_change(&mut db).await?;
        let runs = runs::unfinished_objects(&mut db).await?;
        Ok(Changes { runs: runs.iter().map(Run::view).collect(), cursor })
    }

    async fn runs_of(&self, objects: Vec<ObjectId>) -> Result<Vec<RunView>, Error> {
        let keys: Vec<_> = objects.iter().map(|id| self.object_key(&id.namespace, &id.uid)).collect();
        let runs = runs::with_keys(&mut self.shared.store.reader().await?, &keys).await?;
        let mut views = Vec::with_capacity(runs.len());
        for run in runs {
            views.push(self.status_view(&run).await?);
        }
        Ok(views)
    }
}

impl Ledger {
    /// What a Run object's status may show.
    async fn status_view(&self, run: &Run) -> Result<RunView, Error> {
        let may_show = run.stop.as_ref().is_some_and(|stop| stop.status.is_some());
        Ok(RunView { detail: None, ..self.view(run, may_show).await? })
    }
}
