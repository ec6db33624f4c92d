//! What every kind of step has in common: the policy in force, the budget, the record and the end.

use std::{sync::Arc, time::Duration};

use aedile_crds::{AgentSpec, Class, Phase};
use aedile_engine::{Budget, Spent, ToolSpec};
use aedile_ledger::{Event, Payload, Reason, Receipt, Record, api::Claim, entry::Stop};
use aedile_policies::{Label, Rules};
use serde::Serialize;

use crate::{
    Clearance, Ending, Halt, LeaseClock, Perimeter, Recorder, Step,
    journal::Journal,
    material::described,
    payload::Note,
    state::{State, Unreadable},
};

/// A result above this size is committed by itself, so that no batch outgrows its limit.
const DEFERRED_BYTES: usize = 1 << 20;

pub struct Gate {
    pub(crate) state: State,
    journal: Journal,
    lease: LeaseClock,
    /// The policy that the material was last scanned under, and the label of the tools it allows.
    scanned: Option<(Arc<Perimeter>, Label)>,
}

impl Gate {
    /// Rebuilds a claimed run. One whose journal cannot be read is held, and gets no gate.
    pub async fn open(
        claim: Claim,
        tools: &[ToolSpec],
        recorder: Arc<Recorder>,
        lease: LeaseClock,
    ) -> Result<Option<Self>, Halt> {
        let whole = usize::try_from(claim.next).is_ok_and(|next| next == claim.journal.len());
        let state = State::fold(&claim.journal, tools).ok().filter(|_| whole);
        let mut journal = Journal::new(recorder, claim.org, claim.namespace, claim.lease, claim.next);
        if let Some(state) = state {
            return Ok(Some(Self { state, journal, lease, scanned: None }));
        }
        let stop =
            Stop { reason: Some(Reason::JournalUnreadable), ..Stop::new(Phase::Held, Class::Restricted) };
        journal.commit(Record::new(journal.entry(Event::Stopped(stop)), None)?).await?;
        Ok(None)
    }

    pub fn agent(&self) -> &AgentSpec {
        &self.state.agent
    }

    /// What the run wants to do next.
    pub fn next(&self) -> Result<Step, Halt> {
        self.state.next()
    }

    /// Ends the run with its answer, and decides whether that may go into a Run's status.
    pub async fn succeed(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let class = self.classify(perimeter).class();
        let status = (class <= perimeter.policy.rules.status_max_class).then_some(perimeter.digest);
        let stop = Stop { detail: self.state.last_reply, status, ..Stop::new(Phase::Succeeded, class) };
        self.commit(Event::Stopped(stop), None).await.map(drop)
    }

    pub async fn stop(&mut self, Ending { phase, reason, awaits, detail }: Ending) -> Result<(), Halt> {
        let payload = detail.as_deref().map(|text| Payload::new(&Note { text })).transpose()?;
        let detail = if payload.is_some() { Some(self.journal.next()) } else { self.state.last_failure };
        let stop = Stop {
            reason: Some(reason),
            awaits,
            detail,
            ..Stop::new(phase, self.state.material.recorded.class())
        };
        self.commit(Event::Stopped(stop), payload).await.map(drop)
    }

    /// What remains of the run's wall-clock budget.
    pub fn time_left(&self, perimeter: &Perimeter) -> Result<Duration, Halt> {
        let (budget, spent) = self.budget(&perimeter.policy.rules);
        Ok(budget.time_left(&spent)?)
    }

    /// Takes time that went on waiting for a model to load off the run's clock.
    pub fn waited(&mut self, time: Duration) {
        self.journal.excuse(time.min(self.running()));
    }

    /// The time since the last entry of this lease.
    fn running(&self) -> Duration {
        self.state.since_last_entry(self.journal.fence(), jiff::Timestamp::now().as_millisecond())
    }

    /// Commits the results that were waiting for the next decision.
    pub async fn flush(&mut self) -> Result<(), Halt> {
        Ok(self.journal.flush().await?)
    }

    /// Scans what has not been scanned under this policy, and returns the label of the whole run.
    pub(crate) fn classify(&mut self, perimeter: &Arc<Perimeter>) -> Label {
        let current = self.scanned.take().filter(|(scanned, _)| Arc::ptr_eq(scanned, perimeter));
        let brief = self.state.brief.iter_mut().map(|(piece, _)| piece);
        for piece in self.state.material.pieces.iter_mut().chain(brief) {
            if current.is_none() {
                piece.scan = None;
            }
            piece.scan(perimeter);
        }
        let (_, tools) = self.scanned.insert(current.unwrap_or_else(|| {
            (perimeter.clone(), described(&perimeter.classifier, &self.state.conversation.transcript().tools))
        }));
        self.state.material.label(tools)
    }

    /// The agent's budget within the policy's limits, and what has gone of it.
    pub(crate) fn budget(&self, rules: &Rules) -> (Budget, Spent) {
        let wall_clock =
            (self.state.spent.wall_clock + self.running()).saturating_sub(self.journal.stalled());
        (self.state.budget(rules), Spent { wall_clock, ..self.state.spent })
    }

    /// Records a decision, and returns once it is on disk.
    pub(crate) async fn commit(&mut self, event: Event, payload: Option<Payload>) -> Result<Receipt, Halt> {
        let entry = self.journal.entry(event);
        let receipt = self.journal.commit(Record::new(entry.clone(), payload.clone())?).await?;
        self.state.apply(&entry, payload.as_ref())?;
        Ok(receipt)
    }

    /// After an outage, a receipt can come before the lease is renewed.
    pub(crate) async fn clear<T>(&self, receipt: Receipt, step: T, time_left: Duration) -> Clearance<T> {
        self.lease.live().await;
        Clearance::new(receipt, step, self.lease.clone(), time_left)
    }

    /// The label of what the open step sent, as it passes to whatever comes back.
    pub(crate) fn sent(&self) -> Result<Label, Halt> {
        Ok(self.state.open.as_ref().ok_or(Unreadable)?.label.fixed())
    }

    /// Records a result. Nothing waits on it, so it is committed with the next decision.
    pub(crate) async fn result(
        &mut self,
        event: Event,
        payload: Option<&impl Serialize>,
    ) -> Result<(), Halt> {
        let payload = payload
            .map(Payload::new)
            .transpose()
            .map_err(|error| Halt::End(Ending::new(Phase::Failed, Reason::InvalidResponse).because(error)))?;
        let entry = self.journal.entry(event);
        let record = Record::new(entry.clone(), payload)?;
        self.state.apply(&entry, record.payload())?;
        let large = record.size() > DEFERRED_BYTES;
        self.journal.defer(record);
        if large { self.flush().await } else { Ok(()) }
    }
}
