//! What a person can do to a run: resume, answer and cancel.

use aedile_crds::Phase;

use super::Ledger;
use super::submit::identity;
use super::transaction::Transaction;
use crate::api::RunView;
use crate::entry::{Answer, Stop};
use crate::run::Run;
use crate::{Entry, Error, Event, Record, RunId};

#[derive(Clone, Copy)]
pub(super) enum Action {
    Resume,
    Answer(Answer),
    Cancel,
}

impl Ledger {
    pub(super) async fn control(&self, run: RunId, action: Action, by: &str) -> Result<RunView, Error> {
        let by = identity(by)?;
        self.write(vec![run], move |transaction| Box::pin(transaction.control(run, action, by))).await
    }
}

impl Transaction {
    async fn control(&mut self, id: RunId, action: Action, by: String) -> Result<RunView, Error> {
        let run = self.run(id)?;
        let event = match (action, run.phase()) {
            (Action::Resume, Phase::Pending | Phase::Running) => return Ok(run.view()),
            (Action::Cancel, phase) if phase.is_finished() => return Ok(run.view()),
            (Action::Resume, _) => Event::Resumed { by },
            (Action::Answer(answer), _) => Event::Answered { by, answer },
            (Action::Cancel, _) => {
                Event::Stopped(Stop { by: Some(by), ..Stop::new(Phase::Cancelled, run.history.class) })
            }
        };
        self.shared.check_writable(&run.org)?;
        self.intervene(run, event).await
    }

    /// Adds an entry of the ledger's own to a run.
    pub(super) async fn intervene(&mut self, mut run: Run, event: Event) -> Result<RunView, Error> {
        let wrong_phase = Error::WrongPhase { phase: run.phase(), action: event.kind().to_owned() };
        let entry = Entry {
            namespace: Some(run.namespace().to_owned()),
            run: Some(run.id),
            seq: Some(run.history.next),
            ..Entry::new(event)
        };
        run.follow(&entry, None).map_err(|_| wrong_phase)?;
        let record = Record::new(entry.clone(), None)?;
        run.bytes += record.size() as u64;
        self.record(&run.org, &entry, record).await?;
        Ok(self.put(run).await?.view())
    }
}
