//! The gate of a workflow's run.
//!
//! It clears nothing itself: each item is a child run, with a gate of its own. It decides which
//! children start and at which label, and takes their outcomes in. All that one round decides is
//! committed at once, so a step in a chain costs one commit, and so does a hundred in a fan-out.

mod books;
mod child;
mod labels;
mod parent;
pub(crate) mod replay;
mod script;
mod state;

use std::{mem, sync::Arc, time::Duration};

use aedile_crds::{Class, Definitions, Phase, StepState, StepStatus, Target};
use aedile_ledger::{
    Entry, Event, Payload, Reason, RunId,
    api::{Children, Claim},
    entry::{MAX_OPEN_CHILDREN, Submitted},
};
use aedile_policies::Label;
use aedile_workflows::{Item, Next, Opening, Reads};
pub use books::Awaited;
pub use script::{ScriptGate, Turn};

use self::{
    books::Books,
    parent::Parent,
    state::{Decided, State},
};
use crate::{Child, Ending, Halt, Perimeter, Recorder, journal::Journal, state::Unreadable};

pub struct WorkflowGate {
    state: State,
    books: Books,
}

impl WorkflowGate {
    /// Rebuilds a claimed run. One that cannot be read or cannot begin is stopped, and gets no gate.
    pub async fn open(claim: Claim, recorder: Arc<Recorder>) -> Result<Option<Self>, Halt> {
        let class = claim.journal.first().and_then(|first| first.entry().ok()?.event.class());
        match Journal::open(claim, recorder, State::fold).await? {
            Some((journal, Ok(state))) => {
                Ok(Some(Self { books: Books::new(journal, &state.definitions), state }))
            }
            Some((mut journal, Err(ending))) => {
                journal.stop(ending, class.unwrap_or(Class::Public), None).await.map(|()| None)
            }
            None => Ok(None),
        }
    }

    /// The children that the next [`advance`](Self::advance) gives up on, unless they are joined first.
    pub fn overdue(&self) -> Vec<RunId> {
        let now = books::now();
        self.state.deadlines.iter().take_while(|(due, _)| *due <= now).map(|(_, child)| *child).collect()
    }

    /// Does all that can be done now, and commits it. None, if that was to end the run with its answer.
    pub async fn advance(&mut self, perimeter: &Arc<Perimeter>) -> Result<Option<Awaited>, Halt> {
        let now = books::now();
        while let Some(&(_, child)) = self.state.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.record(Event::Abandoned { child }, None).await?;
        }
        self.report(perimeter).await?;
        let retry = loop {
            match self.state.progress.next(now) {
                Next::Open(step) => self.open_step(step, perimeter).await?,
                Next::Start(item) if self.state.open.len() < MAX_OPEN_CHILDREN => {
                    self.start(item, perimeter).await?
                }
                Next::Start(_) => break None,
                Next::Wait(retry) => break retry,
                Next::Succeed => return self.succeed(perimeter).await.map(|()| None),
                Next::Fail(failed) => {
                    let why = format!("step {}: {}", self.state.key(failed.item), failed.why);
                    return Err(self
                        .fail(self.state.reason.unwrap_or(Reason::StepFailed), why, perimeter)
                        .await);
                }
            }
        };
        self.report(perimeter).await?;
        let until =
            retry.into_iter().chain(self.state.deadlines.first().map(|(deadline, _)| *deadline)).min();
        self.books.awaiting(self.state.open.keys().copied().collect(), until, perimeter).await.map(Some)
    }

    /// Takes in the children that have ended. It is committed with the next [`advance`](Self::advance).
    pub async fn join(&mut self, children: Children, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        self.take_in(children, perimeter).await
    }

    pub async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        self.books.stop(ending, self.state.labels.recorded.class()).await
    }

    pub async fn flush(&mut self) -> Result<(), Halt> {
        self.books.flush().await
    }

    fn label(&mut self, step: usize, perimeter: &Arc<Perimeter>) -> Label {
        self.state.labels.of(&self.state.progress.graph().steps[step].reads, perimeter)
    }

    async fn open_step(&mut self, step: usize, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let (label, status) = (self.label(step, perimeter), self.state.progress.status(step));
        let opened = self.state.progress.opening(step).and_then(|opening| match opening {
            Opening::Skip => Ok((StepState::Skipped, 0, None)),
            Opening::Once => Ok((StepState::Running, 0, None)),
            Opening::Each(items) => {
                let count = items.len() as u32;
                let payload = Payload::new(&Decided::Items(items)).map_err(|error| error.to_string())?;
                Ok((StepState::Running, count, Some(payload)))
            }
        });
        match opened {
            Ok((state, items, payload)) => {
                self.record(Event::Progress { step: StepStatus { state, items, ..status }, label }, payload)
                    .await
            }
            Err(why) => {
                let why = format!("step {}: {why}", status.name);
                self.report(perimeter).await?;
                let failed =
                    Event::Progress { step: StepStatus { state: StepState::Failed, ..status }, label };
                self.record(failed, None).await?;
                Err(self.fail(Reason::InvalidWorkflow, why, perimeter).await)
            }
        }
    }

    async fn start(&mut self, item: Item, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let label = self.label(item.step, perimeter);
        let State { progress, definitions, .. } = &self.state;
        let step = &progress.graph().steps[item.step].spec;
        let submitted =
            progress.request(item).and_then(|request| child::submitted(definitions, step, request));
        let (event, payload) = match submitted {
            Ok(submitted) => {
                let target = step.target().map(|target| target.to_string());
                self.books.spawning(self.state.key(item), Child { target, label, submitted }, perimeter)?
            }
            Err(text) => {
                let payload = Payload::new(&Decided::NotStarted { index: item.index, text })?;
                (Event::Progress { step: progress.status(item.step), label }, Some(payload))
            }
        };
        self.record(event, payload).await
    }

    /// Records the state of each step that has changed.
    async fn report(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        for step in mem::take(&mut self.state.changed) {
            let status = self.state.progress.status(step);
            if self.state.reported[step].as_ref() != Some(&status) {
                let mut label = self.state.labels.of(&Reads::default(), perimeter);
                label.join(self.state.labels.entered(step));
                self.record(Event::Progress { step: status, label }, None).await?;
            }
        }
        Ok(())
    }

    async fn succeed(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let text = match self.state.answer() {
            Ok(text) => text,
            Err(why) => {
                return Err(self.fail(Reason::InvalidWorkflow, format!("output: {why}"), perimeter).await);
            }
        };
        self.report(perimeter).await?;
        self.books.succeed(text, &self.state.labels.whole(perimeter), perimeter).await
    }
}

impl Parent for WorkflowGate {
    fn books(&mut self) -> &mut Books {
        &mut self.books
    }

    fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        self.state.apply(entry, payload)
    }

    async fn fail(&mut self, reason: Reason, why: String, perimeter: &Arc<Perimeter>) -> Halt {
        self.state.labels.recorded = self.state.labels.whole(perimeter);
        let ending = Halt::End(Ending::new(Phase::Failed, reason).because(why));
        self.report(perimeter).await.err().unwrap_or(ending)
    }
}

/// The workflow that a claimed run runs, if it runs one. A `tool` or `ask` step has only its name.
pub fn definitions(claim: &Claim) -> Option<Definitions> {
    let first = claim.journal.first()?;
    let Event::Submitted { agent, .. } = first.entry().ok()?.event else { return None };
    let Target::Workflow(_) = Target::parse(&agent) else { return None };
    first.payload()?.parse::<Submitted>().ok()?.workflow
}

fn milliseconds(span: Duration) -> i64 {
    span.as_millis().try_into().unwrap_or(i64::MAX)
}
