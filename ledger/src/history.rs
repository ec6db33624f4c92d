//! Whether an entry may come next in its run. The ledger asks before it appends and `verify` asks
//! again afterwards, so the ledger never accepts what an auditor would reject.

use aedile_crds::{Class, Phase};
use aedile_policies::{Label, Rules, Trail, permit, place};
use serde::{Deserialize, Serialize};

use crate::api::Cause;
use crate::entry::Stop;
use crate::{Digest, Entry, Event};

/// A namespace's latest `policy` entry.
pub(crate) struct InForce {
    pub digest: Digest,
    pub rules: Option<Box<Rules>>,
}

/// What a run's entries so far demand of the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct History {
    pub namespace: String,
    pub next: u32,
    pub phase: Phase,
    pub class: Class,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
    /// The lowest fence that a node may still write under.
    fence: u32,
    trail: Trail,
}

impl History {
    /// Starts from a `submitted` entry.
    pub fn begin(entry: &Entry) -> Result<Self, Cause> {
        let (Event::Submitted { class, .. }, Some(0), None) = (&entry.event, entry.seq, entry.fence) else {
            return Err(Cause::OutOfSequence { expected: 0 });
        };
        let class = class.unwrap_or(Class::Public);
        let mut trail = Trail::default();
        trail.material(&Label { provenance: class, ..Label::default() });
        let namespace = entry.namespace.clone().ok_or(Cause::WrongNamespace)?;
        Ok(Self { namespace, next: 1, phase: Phase::Pending, class, erased: false, fence: 1, trail })
    }

    /// Takes in the next entry. After an error the history must be discarded.
    pub fn follow(&mut self, entry: &Entry, policy: Option<&InForce>) -> Result<(), Cause> {
        require(entry.namespace.as_ref() == Some(&self.namespace), Cause::WrongNamespace)?;
        require(entry.seq == Some(self.next), Cause::OutOfSequence { expected: self.next })?;
        self.phase = self.phase_after(entry).ok_or(Cause::NotAllowed)?;
        if let Some(fence) = entry.fence {
            require(fence >= self.fence, Cause::LeaseLost)?;
            self.fence = fence;
        }
        if let Some(cited) = entry.event.policy() {
            let policy = policy.filter(|policy| policy.digest == cited).ok_or(Cause::SupersededPolicy)?;
            self.decide_again(&entry.event, policy.rules.as_deref().ok_or(Cause::DoesNotFollow)?)?;
        }
        if let Some(label) = entry.event.label() {
            self.trail.material(label);
            self.class = self.class.max(label.class());
        }
        if let Event::Stopped(stop) = &entry.event {
            self.stop(stop)?;
        }
        self.erased |= matches!(entry.event, Event::Erased { .. });
        self.next += 1;
        Ok(())
    }

    /// Only nodes write under a fence, so the fence also says who the writer is.
    fn phase_after(&self, entry: &Entry) -> Option<Phase> {
        use Phase::{Cancelled, Failed, Held, Pending, Queued, Running, Succeeded, Waiting};

        let by_node = entry.fence.is_some();
        let node_may_write = by_node && matches!(self.phase, Pending | Running | Queued);
        match &entry.event {
            Event::Inference { .. } | Event::Tool { .. } | Event::Analysis { .. } | Event::Result { .. } => {
                node_may_write.then_some(Running)
            }
            Event::Stopped(stop) => match stop.phase {
                Cancelled => !by_node && !self.phase.is_finished(),
                Held | Queued | Waiting | Succeeded | Failed => node_may_write,
                Pending | Running => false,
            }
            .then_some(stop.phase),
            Event::Resumed { .. } => (!by_node && matches!(self.phase, Held | Queued)).then_some(Pending),
            Event::Answered { .. } => (!by_node && self.phase == Waiting).then_some(Pending),
            Event::Erased { .. } => {
                (!by_node && self.phase.is_finished() && !self.erased).then_some(self.phase)
            }
            Event::Submitted { .. } => None,
            Event::Enrolled { .. } | Event::Policy { .. } | Event::Rotated { .. } | Event::Recovered(_) => {
                None
            }
        }
    }

    fn decide_again(&mut self, event: &Event, rules: &Rules) -> Result<(), Cause> {
        match event {
            Event::Inference { label, facts, placement, .. } => {
                require(place(rules, label, facts) == *placement, Cause::DoesNotFollow)?;
                self.trail.inference(rules, label, facts.form, placement).map_err(|_| Cause::ClassFell)
            }
            Event::Tool { label, facts, permission, .. } => {
                require(permit(rules, label, facts) == *permission, Cause::DoesNotFollow)?;
                self.trail.tool(label).map_err(|_| Cause::ClassFell)
            }
            Event::Analysis { label, analyzer, .. } => {
                let cleared =
                    rules.analyzers.get(analyzer).is_some_and(|clearance| label.class() <= *clearance);
                require(cleared, Cause::DoesNotFollow)
            }
            Event::Stopped(stop) => require(stop.class <= rules.status_max_class, Cause::DoesNotFollow),
            _ => Ok(()),
        }
    }

    fn stop(&mut self, stop: &Stop) -> Result<(), Cause> {
        require(stop.class >= self.class, Cause::ClassFell)?;
        require(stop.detail.is_none_or(|seq| seq <= self.next), Cause::NotAllowed)?;
        self.class = stop.class;
        // A stop gives the lease up.
        self.fence = self.fence.saturating_add(1);
        Ok(())
    }
}

pub(crate) fn require(holds: bool, otherwise: Cause) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(otherwise) }
}
