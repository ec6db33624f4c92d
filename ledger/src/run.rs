//! A run's row: its history, its lease and its place in the queue. Every transition is pure.

use aedile_crds::Phase;
use aedile_policies::Permission;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Cause, Lease, RunObject, RunView};
use crate::entry::{Stop, Usage};
use crate::history::{History, InForce, require};
use crate::{Digest, Entry, Event, PublicKey, RunId};

/// What every parked run awaits besides its substrates. No substrate has this name.
pub(crate) const POLICY_CHANGE: &str = "";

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
    pub fn submitted(entry: &Entry, org: &str) -> Result<Self, Cause> {
        let (Event::Submitted { agent, by, .. }, Some(id)) = (&entry.event, entry.run) else {
            return Err(Cause::NotAllowed);
        };
        Ok(Self {
            id,
            org: org.to_owned(),
            agent: agent.clone(),
            by: by.clone(),
            object: None,
            key: None,
            history: History::begin(entry)?,
            fence: 0,
            holder: None,
            claimable: true,
            stop: None,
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
    pub fn follow(&mut self, entry: &Entry, policy: Option<&InForce>) -> Result<(), Cause> {
        self.history.follow(entry, policy)?;
        match &entry.event {
            Event::Inference { placement, .. } => self.steps += u32::from(placement.destination().is_some()),
            Event::Tool { permission: Permission::Allowed, .. } => self.tool_calls += 1,
            Event::Tool { .. } => self.refusals += 1,
            Event::Result { usage: Some(usage), .. } => {
                self.usage.input = self.usage.input.saturating_add(usage.input);
                self.usage.output = self.usage.output.saturating_add(usage.output);
            }
            Event::Stopped(stop) => {
                self.stop = Some(stop.clone());
                self.holder = None;
                self.claimable = false;
            }
            Event::Resumed { .. } | Event::Answered { .. } => {
                self.stop = None;
                self.claimable = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// What would make a parked run claimable. Nothing, for any other run.
    pub fn awaited(&self) -> Vec<String> {
        match &self.stop {
            Some(stop) if stop.phase == Phase::Queued && !self.claimable => {
                stop.awaits.iter().cloned().chain([POLICY_CHANGE.to_owned()]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Without the answer, which is in a payload.
    pub fn view(&self) -> RunView {
        let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default();
        RunView {
            run: self.id,
            org: self.org.clone(),
            namespace: self.namespace().to_owned(),
            agent: self.agent.clone(),
            by: self.by.clone(),
            object: self.object.clone(),
            phase: self.phase(),
            class: self.history.class,
            reason: self.stop.as_ref().and_then(|stop| stop.reason),
            awaits: self.stop.as_ref().map(|stop| stop.awaits.clone()).unwrap_or_default(),
            steps: self.steps,
            tool_calls: self.tool_calls,
            refusals: self.refusals,
            usage: self.usage,
            entries: self.history.next,
            revision: self.revision,
            submitted: time(self.submitted),
            updated: time(self.updated),
            erased: self.history.erased,
            answer: None,
            detail: None,
        }
    }
}
