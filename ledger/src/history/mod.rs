//! Whether an entry may come next in its run. The ledger asks before it appends and `verify` asks
//! again afterwards, so the ledger never accepts what an auditor would reject.

mod approval;
mod call;

use std::collections::BTreeSet;

use aedile_crds::{Class, Consent, Phase};
use aedile_policies::{Label, Permission, Rules, Trail, permit, place};
use serde::{Deserialize, Serialize};

use self::approval::Approval;
pub(crate) use self::call::check_call;
use crate::api::Cause;
use crate::entry::{Answer, MAX_DEPTH, MAX_OPEN_CHILDREN, Spawn, Stop};
use crate::meter::{Account, Charge};
use crate::{Digest, Entry, Event, Reason, RunId};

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
    #[serde(default, skip_serializing_if = "is_default")]
    sealed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    /// The lowest fence that a node may still write under.
    fence: u32,
    trail: Trail,
    /// What it was submitted at, and so the least that a child may start at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    floor: Option<Floor>,
    /// The reason of its last stop, and whether it may go on from that with no entry of the ledger's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stopped: Option<(Reason, bool)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// From its root to its parent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<RunId>,
    /// Those that it has neither joined nor abandoned.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub children: BTreeSet<RunId>,
    #[serde(default)]
    pub account: Account,
}

/// The least that a label may have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Floor(Class, bool);

impl Floor {
    pub fn check(self, label: &Label) -> Result<(), Cause> {
        let Self(class, sealed) = self;
        require(label.class() >= class && label.sealed >= sealed, Cause::ClassFell)
    }

    pub fn label(self, cause: &str) -> Label {
        Label { sealed: self.1, ..Label::from_source(cause, self.0) }
    }
}

/// What an entry needs of more than its own run.
#[derive(Default)]
pub(crate) struct Needs {
    /// For the account of each ancestor, and for the organisation's quotas.
    pub charge: Option<Charge>,
    /// The standing consent that it relies on.
    pub consent: Option<Consent>,
}

impl History {
    /// Starts from a `submitted` entry.
    pub fn begin(entry: &Entry, ancestors: Vec<RunId>) -> Result<Self, Cause> {
        let (Event::Submitted { agent, .. }, Some(0), None) = (&entry.event, entry.seq, entry.fence) else {
            return Err(Cause::OutOfSequence { expected: 0 });
        };
        let class = entry.event.class().unwrap_or(Class::Public);
        let sealed = entry.event.label().is_some_and(|label| label.sealed);
        let mut trail = Trail::default();
        trail.material(&Label { provenance: class, sealed, ..Label::default() });
        Ok(Self {
            namespace: entry.namespace.clone().ok_or(Cause::WrongNamespace)?,
            next: 1,
            phase: Phase::Pending,
            class,
            sealed,
            erased: false,
            fence: 1,
            trail,
            floor: Some(Floor(class, sealed)),
            stopped: None,
            approval: None,
            ancestors,
            children: BTreeSet::new(),
            account: Account::of(agent),
        })
    }

    /// The least label of anything that the run passes on from its end.
    pub fn outcome(&self) -> Floor {
        Floor(self.class, self.sealed)
    }

    /// The ancestors of the children of this run, which is `id`.
    pub fn lineage(&self, id: RunId) -> Vec<RunId> {
        [&self.ancestors[..], &[id]].concat()
    }

    /// Why the run waits for a person, if it does.
    pub fn asks(&self) -> Option<Reason> {
        let reason = self.stopped.map_or(Reason::UnknownOutcome, |(reason, _)| reason);
        (self.phase == Phase::Waiting && !reason.takes().is_empty()).then_some(reason)
    }

    /// Takes in the next entry. After an error the history must be discarded.
    pub fn follow(&mut self, entry: &Entry, policy: Option<&InForce>) -> Result<Needs, Cause> {
        require(entry.namespace.as_ref() == Some(&self.namespace), Cause::WrongNamespace)?;
        require(entry.seq == Some(self.next), Cause::OutOfSequence { expected: self.next })?;
        self.phase = self.phase_after(entry).ok_or(Cause::NotAllowed)?;
        if let Some(fence) = entry.fence {
            require(fence >= self.fence, Cause::LeaseLost)?;
            self.fence = fence;
        }
        let rules = cited(&entry.event, policy)?;
        let consent = rules.map(|rules| self.decide_again(entry, rules)).transpose()?.flatten();
        match &entry.event {
            Event::Spawned(spawn) => self.spawn(spawn, entry)?,
            Event::Joined { child, .. } | Event::Abandoned { child } => {
                require(self.children.remove(child), Cause::NotAllowed)?;
            }
            Event::Stopped(stop) => self.stop(stop)?,
            Event::Answered { answer, .. } if matches!(self.stopped, Some((Reason::Approval, _))) => {
                self.approval = self.approval.take().and_then(|asked| asked.answered(*answer));
            }
            Event::Erased { .. } => self.erased = true,
            _ => {}
        }
        if let Some(label) = entry.event.label() {
            self.trail.material(label);
            self.class = self.class.max(label.class());
            self.sealed |= label.sealed;
        }
        self.next += 1;
        Ok(Needs { charge: self.account.follow(entry, rules)?, consent })
    }

    /// Only nodes write under a fence, so the fence also says who the writer is.
    fn phase_after(&self, entry: &Entry) -> Option<Phase> {
        use Phase::{Cancelled, Failed, Held, Pending, Queued, Running, Succeeded, Waiting};

        let by_node = entry.fence.is_some();
        let wakes = matches!((self.phase, self.stopped), (Held | Waiting, Some((_, true))));
        let node_may_write = by_node && (wakes || matches!(self.phase, Pending | Running | Queued));
        match &entry.event {
            Event::Inference { .. }
            | Event::Tool { .. }
            | Event::Analysis { .. }
            | Event::Result { .. }
            | Event::Spawned(_)
            | Event::Joined { .. }
            | Event::Abandoned { .. }
            | Event::Progress { .. } => node_may_write.then_some(Running),
            Event::Stopped(stop) => match stop.phase {
                Cancelled => !by_node && !self.phase.is_finished(),
                Held | Queued | Waiting | Succeeded | Failed => node_may_write,
                Pending | Running => false,
            }
            .then_some(stop.phase),
            Event::Resumed { .. } => (!by_node && matches!(self.phase, Held | Queued)).then_some(Pending),
            Event::Answered { answer, .. } => (!by_node && self.takes(*answer)).then_some(Pending),
            Event::Erased { .. } => {
                (!by_node && self.phase.is_finished() && !self.erased).then_some(self.phase)
            }
            Event::Submitted { .. } | Event::Call(_) | Event::Served(_) | Event::Consent { .. } => None,
            Event::Enrolled { .. } | Event::Policy { .. } | Event::Rotated { .. } | Event::Recovered(_) => {
                None
            }
        }
    }

    pub fn takes(&self, answer: Answer) -> bool {
        let has_family = self.approval.as_ref().is_some_and(|asked| asked.family.is_some());
        let fits = |reason: Reason| answer == Answer::Expired || reason.takes().contains(&answer);
        self.asks().is_some_and(fits) && (answer != Answer::Always || has_family)
    }

    /// Gives the standing consent that the decision relies on.
    fn decide_again(&mut self, entry: &Entry, rules: &Rules) -> Result<Option<Consent>, Cause> {
        match &entry.event {
            Event::Inference { label, facts, placement, .. } => {
                require(place(rules, label, facts) == *placement, Cause::DoesNotFollow)?;
                self.trail.inference(rules, label, facts.form, placement).map_err(|_| Cause::ClassFell)?;
            }
            Event::Tool { label, facts, permission, .. } => {
                require(permit(rules, label, facts) == *permission, Cause::DoesNotFollow)?;
                self.trail.tool(label).map_err(|_| Cause::ClassFell)?;
                self.approval =
                    Approval::after_tool(self.approval.take(), entry, (facts, *permission), rules)?;
                if facts.standing && *permission == Permission::Allowed {
                    return Ok(facts.family(rules));
                }
            }
            Event::Analysis { label, analyzer, .. } => may_analyse(rules, label, analyzer)?,
            Event::Stopped(stop) => may_show(rules, stop)?,
            _ => {}
        }
        Ok(None)
    }

    fn spawn(&mut self, spawn: &Spawn, entry: &Entry) -> Result<(), Cause> {
        require(self.ancestors.len() < MAX_DEPTH, Cause::TooDeep)?;
        require(self.children.len() < MAX_OPEN_CHILDREN, Cause::TooManyChildren)?;
        require(entry.payload.is_some() && !spawn.child.is_call(), Cause::NotAllowed)?;
        require(self.children.insert(spawn.child), Cause::NotAllowed)?;
        self.floor.map_or(Ok(()), |floor| floor.check(&spawn.label))?;
        self.trail.tool(&spawn.label).map_err(|_| Cause::ClassFell)
    }

    fn stop(&mut self, stop: &Stop) -> Result<(), Cause> {
        require(stop.class >= self.class, Cause::ClassFell)?;
        require(stop.detail.is_none_or(|seq| seq <= self.next), Cause::NotAllowed)?;
        if stop.reason == Some(Reason::Approval) {
            let shows_the_call = self.approval.as_ref().is_some_and(|asked| stop.detail == Some(asked.seq));
            require(shows_the_call, Cause::NotAllowed)?;
        }
        let wakes = |reason: Reason| {
            reason == Reason::Children || (stop.until.is_some() && reason.takes().is_empty())
        };
        self.stopped = stop.reason.map(|reason| (reason, wakes(reason)));
        self.class = stop.class;
        // A stop gives the lease up.
        self.fence = self.fence.saturating_add(1);
        Ok(())
    }
}

/// The rules that the event cites, if it cites any. They must be those in force.
fn cited<'a>(event: &Event, policy: Option<&'a InForce>) -> Result<Option<&'a Rules>, Cause> {
    let Some(digest) = event.policy() else { return Ok(None) };
    let policy = policy.filter(|policy| policy.digest == digest).ok_or(Cause::SupersededPolicy)?;
    policy.rules.as_deref().ok_or(Cause::DoesNotFollow).map(Some)
}

fn may_show(rules: &Rules, Stop { class, status, exposed, .. }: &Stop) -> Result<(), Cause> {
    require(status.zip(*exposed).is_none_or(|(one, other)| one == other), Cause::SupersededPolicy)?;
    require(status.is_none() || *class <= rules.status_max_class, Cause::DoesNotFollow)?;
    require(exposed.is_none() || *class <= rules.exposed_max_class, Cause::DoesNotFollow)
}

fn may_analyse(rules: &Rules, label: &Label, analyzer: &str) -> Result<(), Cause> {
    let cleared = rules.analyzers.get(analyzer).is_some_and(|clearance| label.class() <= *clearance);
    require(cleared, Cause::DoesNotFollow)
}

pub(crate) fn require(holds: bool, otherwise: Cause) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
