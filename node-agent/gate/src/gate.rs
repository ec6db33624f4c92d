//! What every kind of step has in common: the policy in force, the budget, the record and the end.

use std::{sync::Arc, time::Duration};

use aedile_crds::{AgentSpec, Class, Phase};
use aedile_engine::ToolSpec;
use aedile_ledger::{Entry, Event, Payload, Reason, Receipt, Record, api::Claim, entry::Stop};
use aedile_policies::Label;
use serde::Serialize;

use crate::{
    Clearance, Ending, Halt, LeaseClock, Perimeter, Recorder, Step,
    journal::Journal,
    material::described,
    payload::{Note, Timed},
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
        journal.commit(vec![Record::new(journal.entry(Event::Stopped(stop)), None)?]).await?;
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

    /// A decision to hold or queue is committed with its stop, so that no change of policy can fall
    /// between the two and go unnoticed by a run that waits for one.
    pub async fn stop(
        &mut self,
        Ending { phase, reason, awaits, detail, decision }: Ending,
    ) -> Result<(), Halt> {
        let (mut seq, mut class, mut records) =
            (self.journal.next(), self.state.material.recorded.class(), Vec::new());
        if let Some(decision) = decision {
            class = decision.label().map_or(class, |label| class.max(label.class()));
            records.push(Record::new(self.journal.entry(*decision), None)?);
            seq += 1;
        }
        let payload = detail.as_deref().map(|text| Payload::new(&Note { text })).transpose()?;
        let detail = if payload.is_some() { Some(seq) } else { self.state.last_failure };
        let stop = Event::Stopped(Stop { reason: Some(reason), awaits, detail, ..Stop::new(phase, class) });
        records.push(Record::new(Entry { seq: Some(seq), ..self.journal.entry(stop) }, payload)?);
        self.journal.commit(records).await?;
        Ok(())
    }

    /// What remains of the run's wall-clock budget.
    pub fn time_left(&self, perimeter: &Perimeter) -> Result<Duration, Halt> {
        Ok(self.state.budget(&perimeter.policy.rules).time_left(&self.state.spent)?)
    }

    /// Commits the results that were waiting for the next decision.
    pub async fn flush(&mut self) -> Result<(), Halt> {
        Ok(self.journal.flush().await?)
    }

    /// Scans what has not been scanned under this policy, and returns the label of the whole run.
    pub(crate) fn classify(&mut self, perimeter: &Arc<Perimeter>) -> Label {
        let current = self.scanned.take().filter(|(scanned, _)| Arc::ptr_eq(scanned, perimeter));
        for piece in self.state.pieces() {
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

    /// Records a decision, and returns once it is on disk.
    pub(crate) async fn commit(&mut self, event: Event, payload: Option<Payload>) -> Result<Receipt, Halt> {
        let entry = self.journal.entry(event);
        let receipt = self.journal.commit(vec![Record::new(entry.clone(), payload.clone())?]).await?;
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
        outcome: impl Serialize,
        took: Duration,
    ) -> Result<(), Halt> {
        let milliseconds = took.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX);
        let payload = Payload::new(&Timed { outcome, milliseconds })
            .map_err(|error| Halt::End(Ending::new(Phase::Failed, Reason::InvalidResponse).because(error)))?;
        let entry = self.journal.entry(event);
        let record = Record::new(entry.clone(), Some(payload))?;
        self.state.apply(&entry, record.payload())?;
        let large = record.size() > DEFERRED_BYTES;
        self.journal.defer(record);
        if large { self.flush().await } else { Ok(()) }
    }
}
