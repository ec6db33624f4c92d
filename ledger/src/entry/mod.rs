//! The stored format. `docs/ledger-format.md` specifies it; old logs must stay readable.
//!
//! An [`Entry`] holds the facts of a decision and never any material. It is serialised once, into a
//! [`Record`], and from then on is hashed, signed, stored and verified as those bytes. Material goes
//! in the record's [`Payload`], of which the entry holds only a salted digest.

mod call;
mod children;
mod ids;
mod payloads;
mod reason;
mod record;

use aedile_crds::{Class, Consent, Phase, StepStatus};
use aedile_policies::{Label, Permission, Placement, PlacementFacts, Rules, ToolFacts};
use serde::{Deserialize, Serialize};

pub use call::{Call, Served};
pub use children::{MAX_DEPTH, MAX_OPEN_CHILDREN, Spawn};
pub use ids::{RunId, StepId};
pub use payloads::{Asked, Submitted, Task, Turn};
pub use reason::{Failure, Reason};
pub use record::{MAX_ENTRY_BYTES, MAX_PAYLOAD_BYTES, Payload, Record, Salt};

use crate::{Checkpoint, Digest, PublicKey};

/// The version of the format that this release writes and reads.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub v: u32,
    /// Milliseconds since 1970 by the writer's clock. Order comes from position, never from this.
    pub time: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// The entry's number in its run. `submitted` is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<u32>,
    /// The lease that a node wrote this under. Absent from what the ledger writes itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fence: Option<u32>,
    /// [`Payload::digest`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Digest>,
    pub event: Event,
}

impl Entry {
    /// An entry made now that belongs to no namespace or run.
    pub fn new(event: Event) -> Self {
        let time = jiff::Timestamp::now().as_millisecond();
        Self { v: VERSION, time, namespace: None, run: None, seq: None, fence: None, payload: None, event }
    }

    /// Entry `seq` of a run, made now by the node that holds `lease`.
    pub fn of_run(namespace: &str, lease: crate::api::Lease, seq: u32, event: Event) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            run: Some(lease.run),
            seq: Some(seq),
            fence: Some(lease.fence),
            ..Self::new(event)
        }
    }

    /// An entry of a run, made now by the ledger.
    pub(crate) fn by_ledger(namespace: &str, StepId { run, seq }: StepId, event: Event) -> Self {
        Self { fence: None, ..Self::of_run(namespace, crate::api::Lease { run, fence: 0 }, seq, event) }
    }

    /// The `call` or `analysis` (number 0) or the `served` (number 1) of the gateway call `id`.
    pub fn of_call(namespace: &str, id: RunId, event: Event) -> Self {
        let seq = u32::from(matches!(event, Event::Served(_)));
        Self::of_run(namespace, crate::api::Lease { run: id, fence: 0 }, seq, event)
    }

    pub fn step(&self) -> Option<StepId> {
        Some(StepId { run: self.run?, seq: self.seq? })
    }
}

/// What happened. Nodes write those from `inference` to `stopped`; the ledger writes the rest, and the
/// `stopped` of a cancellation. Each `policy` field is the leaf hash of a `policy` entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Event {
    /// `key` may sign batches in this log from here on.
    Enrolled { node: String, key: PublicKey, pool: String, identity: String },
    /// The namespace's effective policy from here on. Without rules it is invalid or gone, and clears nothing.
    Policy {
        rules: Option<Box<Rules>>,
        /// A keyed digest of the part that is material: paths, patterns, terms and addresses.
        material: Digest,
    },
    /// A run was accepted. The payload is a [`Submitted`].
    Submitted {
        /// An agent's name, or `workflow/NAME`.
        agent: String,
        by: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        class: Option<Class>,
        /// Present if it does not start from nothing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<Box<Origin>>,
    },
    /// Where a model call may go.
    Inference { policy: Digest, label: Label, facts: PlacementFacts, placement: Placement },
    /// Whether a tool call may run.
    Tool { policy: Digest, label: Label, facts: ToolFacts, permission: Permission },
    /// Text with this label goes to a second classifier.
    Analysis { policy: Digest, label: Label, analyzer: String },
    /// What a cleared step returned.
    Result {
        label: Label,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
    },
    /// The run started a child.
    Spawned(Box<Spawn>),
    /// The run took in the outcome of a child that has ended. The label is at least the outcome's.
    Joined { child: RunId, label: Label },
    /// The run will not use a child's outcome. The ledger cancels the child, unless it has ended.
    Abandoned { child: RunId },
    /// A workflow's step changed its state. The label is of what decided that, and of the payload.
    Progress { step: StepStatus, label: Label },
    /// Where a request to the gateway may go.
    Call(Box<Call>),
    /// What came of that.
    Served(Served),
    /// The run ended or was parked. Its node no longer holds it.
    Stopped(Stop),
    /// A Held or Queued run may be claimed again.
    Resumed { by: String },
    /// A Waiting run's request was settled. `by` is empty if it expired. A text is the payload's `text`.
    Answered { by: String, answer: Answer },
    /// A person gave an agent of the namespace a standing consent, or took it back.
    Consent { agent: String, family: Consent, granted: bool, by: String },
    /// A finished run's payloads were destroyed, for `by` or because its retention was over.
    Erased {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<String>,
    },
    /// The ledger signs with `key` from here on. The key before it signs this entry.
    Rotated { key: PublicKey },
    /// The first entry of a log that replaces one which had diverged from its anchor.
    Recovered(Box<Recovery>),
}

impl Event {
    /// Every [`kind`](Self::kind).
    pub const KINDS: [&str; 20] = [
        "enrolled",
        "policy",
        "submitted",
        "inference",
        "tool",
        "analysis",
        "result",
        "spawned",
        "joined",
        "abandoned",
        "progress",
        "call",
        "served",
        "stopped",
        "resumed",
        "answered",
        "consent",
        "erased",
        "rotated",
        "recovered",
    ];

    /// The event's name in the stored format.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Enrolled { .. } => "enrolled",
            Self::Policy { .. } => "policy",
            Self::Submitted { .. } => "submitted",
            Self::Inference { .. } => "inference",
            Self::Tool { .. } => "tool",
            Self::Analysis { .. } => "analysis",
            Self::Result { .. } => "result",
            Self::Spawned(_) => "spawned",
            Self::Joined { .. } => "joined",
            Self::Abandoned { .. } => "abandoned",
            Self::Progress { .. } => "progress",
            Self::Call(_) => "call",
            Self::Served(_) => "served",
            Self::Stopped(_) => "stopped",
            Self::Resumed { .. } => "resumed",
            Self::Answered { .. } => "answered",
            Self::Consent { .. } => "consent",
            Self::Erased { .. } => "erased",
            Self::Rotated { .. } => "rotated",
            Self::Recovered(_) => "recovered",
        }
    }

    /// The policy that this event lets material cross under, or refuses it under.
    pub fn policy(&self) -> Option<Digest> {
        match self {
            Self::Inference { policy, .. } | Self::Tool { policy, .. } | Self::Analysis { policy, .. } => {
                Some(*policy)
            }
            Self::Call(call) => Some(call.policy),
            Self::Stopped(stop) => stop.status.or(stop.exposed),
            _ => None,
        }
    }

    /// The class of its label, its stop or its submission.
    pub fn class(&self) -> Option<Class> {
        match self {
            Self::Submitted { class, .. } => self.label().map(Label::class).max(*class),
            Self::Stopped(stop) => Some(stop.class),
            _ => self.label().map(Label::class),
        }
    }

    pub fn label(&self) -> Option<&Label> {
        match self {
            Self::Inference { label, .. }
            | Self::Tool { label, .. }
            | Self::Analysis { label, .. }
            | Self::Result { label, .. }
            | Self::Joined { label, .. }
            | Self::Progress { label, .. } => Some(label),
            Self::Submitted { origin, .. } => origin.as_ref().map(|origin| &origin.label),
            Self::Spawned(spawn) => Some(&spawn.label),
            Self::Call(call) => Some(&call.label),
            _ => None,
        }
    }
}

/// The run that a run comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// Of the parent's input, or of the earlier turns. The run's class starts no lower.
    pub label: Label,
    /// The `spawned` entry of a child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<StepId>,
    /// The turn before, in a chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// Any phase but Pending and Running.
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The run's class. It may not be lower than that of any label in the run.
    pub class: Class,
    /// The `seq` of this or an earlier entry, whose payload's `text` is the answer or the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<u32>,
    /// For Queued: the run goes on when one of these substrates is Ready, or its policy changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaits: Vec<String>,
    /// Milliseconds since 1970. A request to a person expires then, and any other parked run goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<i64>,
    /// Present if the answer may go to a Run's status: the policy whose `statusMaxClass` allows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Digest>,
    /// Present if the answer may go to an app: the policy whose `exposedMaxClass` allows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposed: Option<Digest>,
    /// Who cancelled the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl Stop {
    pub fn new(phase: Phase, class: Class) -> Self {
        Self {
            phase,
            reason: None,
            class,
            detail: None,
            awaits: Vec::new(),
            until: None,
            status: None,
            exposed: None,
            by: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    pub by: String,
    /// The anchored checkpoint that the old log did not extend.
    pub lost: Checkpoint,
    /// A checkpoint of what the database had of the old log, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<Checkpoint>,
}

/// Tokens sent and generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

/// What settles a Waiting run's request. [`Reason::takes`] says which fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// A side effect that was cleared but has no result did happen.
    Done,
    /// It did not.
    Redo,
    Approve,
    /// Approve, and give the agent a standing consent for the tool's family.
    Always,
    Refuse,
    /// The answer to a question.
    Text,
    /// Nobody answered by the deadline.
    Expired,
}
