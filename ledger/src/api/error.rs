use aedile_crds::{Phase, Target};
use serde::{Deserialize, Serialize};

use super::{Meter, Quota};
use crate::{Reason, RunId, StepId};

/// Every way that a call can fail. No variant holds material.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{what} is {size} bytes, and the limit is {limit}; shorten or split it")]
    TooLarge { what: String, size: usize, limit: usize },
    /// From the HTTP layer.
    #[error("not authenticated: {0}")]
    Unauthenticated(String),
    /// From the HTTP layer.
    #[error("forbidden: {0}")]
    Forbidden(String),
    #[error("the namespace {namespace:?} has no Agent, and no Policy selects it")]
    UnknownNamespace { namespace: String },
    /// `agent` is an agent's name, or `workflow/NAME`.
    #[error("there is no {} in the namespace {namespace:?}; it has {}", named(agent), listed(known))]
    UnknownAgent { namespace: String, agent: String, known: Vec<String> },
    #[error("there is no run {0}")]
    UnknownRun(RunId),
    #[error("there is no log for the organisation {0:?}")]
    UnknownOrganisation(String),
    #[error("no policy entry has that digest")]
    UnknownPolicy,
    #[error("this node is not enrolled; enrol it again")]
    UnknownNode,
    #[error("the run is {phase:?}, so it cannot be {action}")]
    WrongPhase { phase: Phase, action: String },
    #[error("the request {0} is not open: it was answered, it expired, or its run has ended")]
    Settled(StepId),
    #[error("the idempotency key was used for a different request, which started run {0}")]
    KeyReused(RunId),
    /// Nothing of the batch was stored. Sign the entries of the runs that are not named again.
    #[error("the batch was refused: {}", listed(.0))]
    Refused(Vec<Refusal>),
    #[error("{pending} runs of this organisation are waiting for a node; try again later")]
    Backlog { pending: u64 },
    #[error(
        "the log of {0:?} is behind or differs from its last checkpoint, so it takes no entries; \
         restore a database that matches the checkpoint, or run `aedile ledger recover`"
    )]
    Diverged(String),
    /// The call may or may not have taken effect. It is safe to repeat an append, and a submission with a key.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(String),
    /// The database is damaged, from a newer release, or another key's. Repeating the call will not help.
    #[error("the ledger's database cannot be used: {0}")]
    Unusable(String),
}

impl Error {
    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Backlog { .. } | Self::Unavailable(_))
    }

    /// For when the database is unusable for one change or process, but need not be for the caller's next.
    pub(crate) fn into_retryable(self) -> Self {
        match self {
            Self::Unusable(cause) => Self::Unavailable(cause),
            other => other,
        }
    }

    pub(crate) fn check_size(what: &str, size: usize, limit: usize) -> Result<(), Self> {
        if size > limit { Err(Self::TooLarge { what: what.to_owned(), size, limit }) } else { Ok(()) }
    }
}

fn named(target: &str) -> String {
    let target = Target::parse(target);
    format!("{} {:?}", target.kind().to_lowercase(), target.name())
}

fn listed(items: &[impl ToString]) -> String {
    if items.is_empty() {
        return "none".to_owned();
    }
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// The first entry of a run that kept a batch out of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{run}:{seq} ({cause})")]
pub struct Refusal {
    pub run: RunId,
    pub seq: u32,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The run was cancelled, stopped or claimed again. Drop it.
    #[error("the node does not hold the run under this fence")]
    LeaseLost,
    #[error("the run's next entry is number {expected}")]
    OutOfSequence { expected: u32 },
    /// Fetch the catalog and decide again.
    #[error("it does not cite the policy in force")]
    SupersededPolicy,
    /// The namespace now belongs to another pool, or to none. Drop the run; the next claim releases it.
    #[error("the run's namespace is not served by the node's pool")]
    WrongPool,
    #[error("it names another namespace or organisation than its run")]
    WrongNamespace,
    #[error("its decision does not follow from its facts and the policy it cites")]
    DoesNotFollow,
    #[error("it lowers the run's class")]
    ClassFell,
    #[error("its writer may not record this event at this point of a run")]
    NotAllowed,
    /// Fail the run with the meter's [`Reason`].
    #[error("{}", Reason::from(*.0).message())]
    OverBudget(Meter),
    /// Stop the run as Queued for [`Reason::Quota`] until then, in milliseconds since 1970.
    #[error("the organisation's {quota} is spent")]
    OverQuota { quota: Quota, until: i64 },
    /// Waiting would not help. Hold the run for [`Reason::Quota`].
    #[error(
        "this call alone needs more than the organisation's {0}; raise that in the Policy's limits, \
         or send less and lower the call's limit on tokens"
    )]
    BeyondQuota(Quota),
    #[error("nobody approved this very call, or the approval was used")]
    NotApproved,
    /// It was revoked. Decide again without it.
    #[error("the agent has no such standing consent")]
    NoConsent,
    #[error("runs would be nested more than {} deep", crate::entry::MAX_DEPTH)]
    TooDeep,
    #[error("the run would wait for more than {} children at once", crate::entry::MAX_OPEN_CHILDREN)]
    TooManyChildren,
}
