//! Destroying the payloads of a finished run and its descendants, on request or when its retention is over.

use super::transaction::Transaction;
use super::writer::Queue;
use super::{Ledger, Shared, now};
use crate::api::RunView;
use crate::run::Run;
use crate::store::{ledger, mail, notes, parked, payloads, runs, turns};
use crate::{Error, Event, RunId};

/// Other changes wait while a sweep erases this many runs.
const SWEPT_AT_ONCE: u32 = 128;

impl Ledger {
    pub(super) async fn erase_run(&self, run: RunId, by: String) -> Result<RunView, Error> {
        let view = self.write(vec![run], move |transaction| Box::pin(transaction.erase_one(run, by))).await?;
        self.shared.scrub(&self.queue).await?;
        Ok(view)
    }
}

impl Shared {
    /// Writes nothing unless something is due.
    pub(super) async fn sweep(&self, queue: &Queue) -> Result<(), Error> {
        let namespaces = runs::namespaces_with_expired(&mut self.store.reader().await?, now()).await?;
        for namespace in namespaces {
            let mut erased = SWEPT_AT_ONCE as usize;
            while erased == SWEPT_AT_ONCE as usize {
                let namespace = namespace.clone();
                erased = queue.write(Vec::new(), |tx| Box::pin(tx.erase_expired(namespace))).await?;
            }
        }
        self.scrub(queue).await
    }

    /// The count is in the database, so that the next sweep makes up for a crash or a failure here.
    pub(super) async fn scrub(&self, queue: &Queue) -> Result<(), Error> {
        let Some(erasures) = ledger::unscrubbed(&mut self.store.reader().await?).await? else {
            return Ok(());
        };
        self.store.scrub().await?;
        queue.write(Vec::new(), move |tx| Box::pin(ledger::set_scrubbed(&mut tx.db, erasures))).await
    }
}

impl Transaction {
    async fn erase_one(&mut self, id: RunId, by: String) -> Result<RunView, Error> {
        let run = self.run(id)?;
        if run.parent().is_some() {
            let root = run.root();
            return Err(Error::Invalid(format!(
                "its parent has its input and its answer too; erase the run {root}"
            )));
        }
        if !run.history.erased {
            self.shared.check_writable(&run.org)?;
            self.erase(vec![run], Some(by)).await?;
        }
        Ok(self.run(id)?.view())
    }

    /// Says how many runs it erased. Those of a diverged log wait, since their erasure cannot be recorded.
    async fn erase_expired(&mut self, namespace: String) -> Result<usize, Error> {
        self.flush().await?;
        let expired = runs::expired(&mut self.db, &namespace, self.now, SWEPT_AT_ONCE).await?;
        let mut runs = self.runs(expired).await?;
        runs.retain(|run| self.shared.check_writable(&run.org).is_ok());
        let count = runs.len();
        if count > 0 {
            self.erase(runs, None).await?;
        }
        Ok(count)
    }

    async fn erase(&mut self, mut runs: Vec<Run>, by: Option<String>) -> Result<(), Error> {
        self.flush().await?;
        let parents = runs.iter().filter(|run| run.history.account.is_shared()).map(|run| run.id);
        for root in Vec::from_iter(parents) {
            let descendants = parked::descendants(&mut self.db, root).await?;
            runs.extend(self.runs(descendants).await?);
        }
        let ids: Vec<_> = runs.iter().map(|run| run.id).collect();
        for run in runs {
            self.intervene(run, Event::Erased { by: by.clone() }, None).await?;
        }
        // A run's last payload may have come in this very transaction.
        self.flush().await?;
        // Notes and mail are meant to outlast a retention, but not a request.
        for run in ids.iter().filter(|_| by.is_some()) {
            notes::erase(&mut self.db, *run).await?;
            mail::erase(&mut self.db, *run).await?;
        }
        turns::release(&mut self.db, &ids).await?;
        payloads::erase(&mut self.db, &ids).await?;
        ledger::count_erasure(&mut self.db).await
    }
}
