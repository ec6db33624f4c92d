use std::time::Duration;

use aedile_policies::catalog::Catalog;
use async_trait::async_trait;

use super::Ledger;
use crate::api::{Changes, Fleet, MAX_PAGE, Published, RunView, Submission};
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
                let may_show = run.stop.as_ref().is_some_and(|stop| stop.status.is_some());
                changes.runs.push(RunView { detail: None, ..self.view(&run, may_show).await? });
                changes.cursor = change;
            }
            if !changes.runs.is_empty() || !waiter.again().await {
                return Ok(changes);
            }
        }
    }
}
