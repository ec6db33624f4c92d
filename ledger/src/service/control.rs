//! Resuming and cancelling a run.

use aedile_crds::Phase;

use super::Ledger;
use super::submit::identity;
use super::transaction::Transaction;
use crate::api::RunView;
use crate::run::Run;
use crate::store::parked;
use crate::{Entry, Error, Event, Payload, Record, RunId, StepId};

impl Ledger {
    pub(super) async fn resume_run(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        let by = identity(by)?;
        self.write(vec![run], move |transaction| Box::pin(transaction.resume(run, by))).await
    }

    pub(super) async fn cancel_run(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        let by = identity(by)?;
        self.write(vec![run], move |transaction| Box::pin(transaction.cancel_for(run, by))).await
    }
}

impl Transaction {
    async fn resume(&mut self, id: RunId, by: String) -> Result<RunView, Error> {
        let run = self.run(id)?;
        let phase = run.phase();
        let mut stuck = self.parked_under(run).await?;
        stuck.retain(|run| matches!(run.phase(), Phase::Held | Phase::Queued) && !run.waits_for_children());
        if stuck.is_empty() && !matches!(phase, Phase::Pending | Phase::Running) {
            return Err(Error::WrongPhase { phase, action: "resumed".into() });
        }
        for run in stuck {
            self.shared.check_writable(&run.org)?;
            self.intervene(run, Event::Resumed { by: by.clone() }, None).await?;
        }
        Ok(self.run(id)?.view())
    }

    async fn cancel_for(&mut self, id: RunId, by: String) -> Result<RunView, Error> {
        let run = self.run(id)?;
        if !run.phase().is_finished() {
            self.shared.check_writable(&run.org)?;
            self.cancel(vec![id], None, Some(by)).await?;
        }
        Ok(self.run(id)?.view())
    }

    /// The run, and then its parked descendants.
    pub(super) async fn parked_under(&mut self, run: Run) -> Result<Vec<Run>, Error> {
        if !run.history.children.is_empty() {
            self.flush().await?;
        }
        let found = parked::under(&mut self.db, run).await?;
        self.runs(found.iter().map(|run| run.id).collect()).await
    }

    /// Adds an entry of the ledger's own to a run.
    pub(super) async fn intervene(
        &mut self,
        mut run: Run,
        event: Event,
        payload: Option<Payload>,
    ) -> Result<(), Error> {
        let wrong_phase = Error::WrongPhase { phase: run.phase(), action: event.kind().to_owned() };
        let entry = Entry::by_ledger(run.namespace(), StepId { run: run.id, seq: run.history.next }, event);
        run.follow(&entry, None).map_err(|_| wrong_phase)?;
        let record = Record::new(entry.clone(), payload)?;
        self.put_with(run, &entry, record).await.map(drop)
    }

    /// Stores a run together with the entry of the ledger's that it has just taken in.
    pub(super) async fn put_with(
        &mut self,
        mut run: Run,
        entry: &Entry,
        record: Record,
    ) -> Result<&Run, Error> {
        run.bytes += record.size() as u64;
        self.record(&run.org, entry, record).await?;
        self.put(run).await
    }
}
