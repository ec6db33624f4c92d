//! What every kind of step has in common: the policy in force, the budget, the record and the end.

use std::{sync::Arc, time::Duration};

use aedile_crds::{AgentSpec, Phase};
use aedile_ledger::{Event, Payload, Reason, Receipt, Record, api::Claim};
use aedile_policies::{Label, redact::Mapping};
use serde::Serialize;

use crate::{
    Clearance, Ending, Halt, LeaseClock, Perimeter, Recorder, Step,
    clearance::Terms,
    journal::{Draft, Journal},
    offered::Offered,
    payload::Timed,
    state::{State, Unreadable},
};

/// A result above this size is committed by itself, so that no batch outgrows its limit.
const DEFERRED_BYTES: usize = 1 << 20;

pub struct Gate {
    pub(crate) state: State,
    pub(crate) journal: Journal,
    lease: LeaseClock,
    /// The policy that the material was last labelled under.
    scanned: Option<Arc<Perimeter>>,
    pub(crate) offered: Offered,
    /// The tool whose arguments the model has just got wrong.
    pub(crate) misused: Option<String>,
    /// The placeholders that were recorded, and any given out since.
    pub(crate) placeholders: Option<Mapping>,
}

impl Gate {
    /// Rebuilds a claimed run. One whose journal cannot be read is held, and gets no gate.
    pub async fn open(
        claim: Claim,
        recorder: Arc<Recorder>,
        lease: LeaseClock,
    ) -> Result<Option<Self>, Halt> {
        let Some((journal, state)) = Journal::open(claim, recorder, State::fold).await? else {
            return Ok(None);
        };
        Ok(Some(Self {
            state,
            journal,
            lease,
            scanned: None,
            offered: Offered::default(),
            misused: None,
            placeholders: None,
        }))
    }

    pub fn agent(&self) -> &Arc<AgentSpec> {
        &self.state.agent
    }

    pub fn agent_name(&self) -> &str {
        &self.state.name
    }

    /// What the run wants to do next.
    pub fn next(&self) -> Result<Step, Halt> {
        self.state.next()
    }

    /// Ends the run with its answer, and decides where that may go.
    pub async fn succeed(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let class = self.classify(perimeter).class();
        let stop = perimeter.success(class, self.state.answer, self.state.agent.exposed);
        self.commit(Event::Stopped(stop), None).await.map(drop)
    }

    pub async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        let class =
            self.state.material.recorded.class().max(self.state.material.label(&Label::default()).class());
        self.journal.stop(ending, class, self.state.last_failure).await
    }

    /// What remains of the run's wall-clock budget.
    pub fn time_left(&self, perimeter: &Perimeter) -> Result<Duration, Halt> {
        Ok(self.state.budget(&perimeter.policy.rules).time_left(&self.state.spent)?)
    }

    /// Commits the results that were waiting for the next decision.
    pub async fn flush(&mut self) -> Result<(), Halt> {
        Ok(self.journal.flush().await?)
    }

    /// Labels what has not been labelled under this policy, and returns the label of the whole run. Text is
    /// scanned again only if the classification rules differ from those that it was last scanned by.
    pub(crate) fn classify(&mut self, perimeter: &Arc<Perimeter>) -> Label {
        if !self.scanned.as_ref().is_some_and(|scanned| Arc::ptr_eq(scanned, perimeter)) {
            self.scanned = Some(perimeter.clone());
            self.state.pieces().for_each(|piece| piece.scan = None);
            self.state.material.changed_from(0);
        }
        self.state.material.scan(perimeter);
        self.state.brief.iter_mut().for_each(|(summary, _)| summary.scan(perimeter));
        self.state.material.label(&self.offered.label)
    }

    /// Records a decision, and returns once it is on disk.
    pub(crate) async fn commit(&mut self, event: Event, payload: Option<Payload>) -> Result<Receipt, Halt> {
        self.commit_all(vec![(event, payload)]).await
    }

    pub(crate) async fn commit_all(&mut self, drafts: Vec<Draft>) -> Result<Receipt, Halt> {
        let (receipt, written) = self.journal.write(drafts).await?;
        written.iter().try_for_each(|(entry, payload)| self.state.apply(entry, payload.as_ref()))?;
        Ok(receipt)
    }

    /// Clears the `nth` open step, which `receipt` covers. After an outage, a receipt can come before the
    /// lease is renewed.
    pub(crate) async fn clear<T>(
        &self,
        receipt: &Receipt,
        nth: usize,
        step: T,
        time_left: Duration,
    ) -> Result<Clearance<T>, Halt> {
        let open = self.state.open.get(nth).ok_or(Unreadable)?;
        let (id, label, lease) = (self.journal.step(open.seq), open.label.clone(), self.lease.clone());
        lease.live().await;
        Ok(Clearance::new(receipt, step, Terms { id, label, lease, time_left }))
    }

    /// The label of what the first open step sent, as it passes to whatever comes back.
    pub(crate) fn sent(&self) -> Result<Label, Halt> {
        Ok(self.state.open.front().ok_or(Unreadable)?.label.fixed())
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
        self.defer(event, Some(payload)).await
    }

    pub(crate) async fn defer(&mut self, event: Event, payload: Option<Payload>) -> Result<(), Halt> {
        let entry = self.journal.entry(event);
        let record = Record::new(entry.clone(), payload)?;
        self.state.apply(&entry, record.payload())?;
        let large = record.size() > DEFERRED_BYTES;
        self.journal.defer(record);
        if large { self.flush().await } else { Ok(()) }
    }
}
