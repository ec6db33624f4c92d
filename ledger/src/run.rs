//! A run's row: its history, its lease and its place in the queue. Every transition is pure.

use aedile_crds::{Phase, StepState, StepStatus};
use aedile_policies::Permission;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Cause, Lease, Notice, Request, RunObject, RunView};
use crate::entry::{Answer, Stop, Usage};
use crate::history::{History, InForce, Needs, require};
use crate::{Digest, Entry, Error, Event, PublicKey, Reason, RunId, StepId};

/// What every parked run awaits besides its substrates. No substrate has this name.
pub(crate) const POLICY_CHANGE: &str = "";
/// A view shows no more of a workflow's steps than this.
const MOST_STEPS_SHOWN: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: RunId,
    pub org: String,
    pub agent: String,
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<RunObject>,
    /// The digest of its idempotency key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    pub history: History,
    pub fence: u32,
    pub holder: Option<PublicKey>,
    /// Also true of a run whose holder's lease has lapsed, which that holder may write until it is claimed.
    pub claimable: bool,
    /// The entry that stopped the run, until it goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// While it waits for its children, the reason of the one that gave it its phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child_reason: Option<Reason>,
    /// The last request that was settled through it, so that a repeat of the answer is known as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered: Option<(StepId, Answer)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    progress: Vec<StepStatus>,
    /// The size of its journal, with payloads.
    pub bytes: u64,
    steps: u32,
    tool_calls: u32,
    refusals: u32,
    usage: Usage,
    pub revision: u64,
    submitted: i64,
    pub updated: i64,
}

impl Run {
    pub fn submitted(entry: &Entry, org: &str, ancestors: Vec<RunId>) -> Result<Self, Error> {
        let invalid = |cause: Cause| Error::Invalid(cause.to_string());
        let (Event::Submitted { agent, by, .. }, Some(id)) = (&entry.event, entry.run) else {
            return Err(invalid(Cause::NotAllowed));
        };
        Ok(Self {
            id,
            org: org.to_owned(),
            agent: agent.clone(),
            by: by.clone(),
            object: None,
            key: None,
            history: History::begin(entry, ancestors).map_err(invalid)?,
            fence: 0,
            holder: None,
            claimable: true,
            stop: None,
            child_reason: None,
            answered: None,
            progress: Vec::new(),
            bytes: 0,
            steps: 0,
            tool_calls: 0,
            refusals: 0,
            usage: Usage::default(),
            revision: 0,
            submitted: entry.time,
            updated: entry.time,
        })
    }

    pub fn phase(&self) -> Phase {
        self.history.phase
    }

    pub fn namespace(&self) -> &str {
        &self.history.namespace
    }

    pub fn parent(&self) -> Option<RunId> {
        self.history.ancestors.last().copied()
    }

    /// Its first ancestor, or itself.
    pub fn root(&self) -> RunId {
        self.history.ancestors.first().copied().unwrap_or(self.id)
    }

    /// It has stopped, has not ended, and is not in the queue.
    pub fn is_parked(&self) -> bool {
        self.parked().is_some()
    }

    fn parked(&self) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| !stop.phase.is_finished() && !self.claimable)
    }

    pub fn waits_for_children(&self) -> bool {
        self.parked().is_some_and(|stop| stop.reason == Some(Reason::Children))
    }

    /// When it goes on by itself, or its request expires.
    pub fn wake_time(&self) -> Option<i64> {
        self.parked()?.until
    }

    pub fn reason(&self) -> Option<Reason> {
        self.child_reason.filter(|_| self.waits_for_children()).or(self.stop.as_ref()?.reason)
    }

    /// The entry whose payload has its answer, its error or its request.
    pub fn detail(&self) -> Option<StepId> {
        Some(StepId { run: self.id, seq: self.stop.as_ref()?.detail? })
    }

    /// Puts a parked run back in the queue.
    pub fn wake(&mut self) {
        self.stop = None;
        self.release();
    }

    pub fn claim(&mut self, node: PublicKey) -> Lease {
        self.fence += 1;
        self.holder = Some(node);
        self.claimable = false;
        self.stop = None;
        self.history.phase = Phase::Running;
        Lease { run: self.id, fence: self.fence }
    }

    /// Takes a run from its holder and puts it back in the queue.
    pub fn release(&mut self) {
        self.holder = None;
        self.claimable = true;
        self.history.phase = Phase::Pending;
    }

    /// Whether `node` holds the lease that the entry was written under.
    pub fn check_lease(&self, entry: &Entry, node: PublicKey) -> Result<(), Cause> {
        require(self.holder == Some(node) && entry.fence == Some(self.fence), Cause::LeaseLost)
    }

    /// Takes in the next entry. After an error the run must be discarded.
    pub fn follow(&mut self, entry: &Entry, policy: Option<&InForce>) -> Result<Needs, Cause> {
        if let Event::Answered { answer, .. } = entry.event {
            self.answered = self.request().map(|request| (request.id, answer));
        }
        let is_approval = self.history.asks() == Some(Reason::Approval);
        let needs = self.history.follow(entry, policy)?;
        match &entry.event {
            Event::Inference { placement, .. } => self.steps += u32::from(placement.destination().is_some()),
            Event::Tool { permission: Permission::Allowed, .. } => self.tool_calls += 1,
            Event::Tool { permission: Permission::Refused(_), .. } => self.refusals += 1,
            Event::Progress { step, .. } => self.show(step),
            Event::Result { usage: Some(usage), .. } => {
                self.usage.input = self.usage.input.saturating_add(usage.input);
                self.usage.output = self.usage.output.saturating_add(usage.output);
            }
            Event::Stopped(stop) => {
                (self.stop, self.child_reason) = (Some(stop.clone()), None);
                self.holder = None;
                self.claimable = false;
                if stop.phase.is_finished() {
                    let cut_short = self.progress.iter_mut().filter(|step| !step.state.is_finished());
                    cut_short.for_each(|step| step.state = StepState::Cancelled);
                }
            }
            Event::Resumed { .. } => self.wake(),
            Event::Answered { answer, .. } => {
                self.refusals += u32::from(is_approval && matches!(answer, Answer::Refuse | Answer::Expired));
                self.wake();
            }
            _ => {}
        }
        Ok(needs)
    }

    fn show(&mut self, step: &StepStatus) {
        match self.progress.iter().position(|shown| shown.name == step.name) {
            Some(index) => self.progress[index] = step.clone(),
            None if self.progress.len() < MOST_STEPS_SHOWN => self.progress.push(step.clone()),
            None => {}
        }
    }

    /// What would make a parked run claimable. Nothing, for any other run.
    pub fn awaited(&self) -> Vec<String> {
        match self.parked().filter(|stop| !matches!(stop.reason, Some(Reason::Children | Reason::Delay))) {
            Some(stop) if stop.phase == Phase::Queued => {
                stop.awaits.iter().cloned().chain([POLICY_CHANGE.to_owned()]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Without the answer, which is in a payload.
    pub fn view(&self) -> RunView {
        RunView {
            run: self.id,
            org: self.org.clone(),
            namespace: self.namespace().to_owned(),
            agent: self.agent.clone(),
            by: self.by.clone(),
            object: self.object.clone(),
            parent: self.parent(),
            phase: self.phase(),
            class: self.history.class,
            reason: self.reason(),
            awaits: self.stop.as_ref().map(|stop| stop.awaits.clone()).unwrap_or_default(),
            until: self.wake_time().map(timestamp),
            progress: self.progress.clone(),
            spent: self.history.account.spent,
            steps: self.steps,
            tool_calls: self.tool_calls,
            refusals: self.refusals,
            usage: self.usage,
            entries: self.history.next,
            revision: self.revision,
            submitted: timestamp(self.submitted),
            updated: timestamp(self.updated),
            erased: self.history.erased,
            answer: None,
            detail: None,
        }
    }

    /// What it waits for a person to settle, without the material.
    pub fn request(&self) -> Option<Request> {
        let reason = self.history.asks()?;
        let approval = self.history.approval.as_ref().filter(|_| reason == Reason::Approval);
        Some(Request {
            id: StepId { run: self.id, seq: self.history.next - 1 },
            root: self.root(),
            namespace: self.namespace().to_owned(),
            agent: self.agent.clone(),
            by: self.by.clone(),
            class: self.history.class,
            reason,
            tool: approval.and_then(|approval| approval.tool.clone()),
            family: approval.and_then(|approval| approval.family),
            since: timestamp(self.updated),
            deadline: self.wake_time().map(timestamp),
            asked: None,
        })
    }

    /// What a webhook is told of a run that has just come to its phase.
    pub fn notice(&self) -> Option<Notice> {
        let told = match self.phase() {
            Phase::Waiting => self.history.asks().is_some(),
            Phase::Held => !self.waits_for_children(),
            phase => phase.is_finished() && self.parent().is_none(),
        };
        let (run, phase, reason) = (self.id, self.phase(), self.reason());
        told.then(|| Notice { run, namespace: self.namespace().to_owned(), phase, reason })
    }
}

pub(crate) fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}
