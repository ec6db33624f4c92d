//! Causes are closed sets, so that no server's or user's text can reach an entry or a status.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Answer;

/// Why a run stopped without an answer. It displays as its name, which suits a Kubernetes reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    NoPermittedSubstrate,
    SubstratesDown,
    PolicyInvalid,
    SecretMissing,
    AnalyzerDown,
    Sealed,
    BriefRejected,
    UnknownOutcome,
    BudgetSteps,
    BudgetToolCalls,
    BudgetWallClock,
    SubstrateError,
    ContextOverflow,
    InvalidResponse,
    FolderUnavailable,
    JournalUnreadable,
    OrganisationChanged,
    Recovered,
    Approval,
    PlanApproval,
    Question,
    Refused,
    Unanswered,
    Children,
    ParentEnded,
    Abandoned,
    Delay,
    Quota,
    BudgetTokens,
    InvalidInput,
    InvalidOutput,
    InvalidPlan,
    NotAccepted,
    InvalidWorkflow,
    StepFailed,
    TimedOut,
    ToolFailed,
    ToolUnavailable,
    PackageRefused,
    Nondeterministic,
}

impl Reason {
    /// The reason in words.
    pub fn message(self) -> &'static str {
        match self {
            Self::NoPermittedSubstrate => "no substrate that can take this step is permitted for its class",
            Self::SubstratesDown => "every substrate permitted for this step is unavailable",
            Self::PolicyInvalid => "the namespace's policy is missing or invalid",
            Self::SecretMissing => "a Secret that the policy names cannot be read",
            Self::AnalyzerDown => "the policy's analyzer did not answer, so the text could not be classified",
            Self::Sealed => {
                "no permitted substrate is available, and sealed material is never redacted or briefed"
            }
            Self::BriefRejected => {
                "the brief quoted its source or held a finding above the class it would cross at"
            }
            Self::UnknownOutcome => {
                "a step with a side effect was cleared but has no result; check it, then answer `done` or `redo`"
            }
            Self::BudgetSteps => "the budget of model calls is spent",
            Self::BudgetToolCalls => "the budget of tool calls is spent",
            Self::BudgetWallClock => "the budget of time is spent",
            Self::SubstrateError => "the substrate refused the request",
            Self::ContextOverflow => {
                "the conversation no longer fits the context window of a permitted substrate"
            }
            Self::InvalidResponse => "the substrate's response could not be understood",
            Self::FolderUnavailable => "a folder that the agent needs is not granted or cannot be opened",
            Self::JournalUnreadable => "the run's stored entries cannot be read; run `aedile verify`",
            Self::OrganisationChanged => "the run's namespace moved to another organisation",
            Self::Recovered => {
                "the ledger was restored from before the run's end, so what the run did since is unknown"
            }
            Self::Approval => "a tool call needs a person's approval",
            Self::PlanApproval => "the plan needs a person's approval",
            Self::Question => "a question needs a person's answer",
            Self::Refused => "a person refused",
            Self::Unanswered => "nobody answered by the deadline",
            Self::Children => "every run that it started and waits for has stopped",
            Self::ParentEnded => "the run that started it has ended",
            Self::Abandoned => "the run that started it no longer waits for it",
            Self::Delay => "it waits before it tries again",
            Self::Quota => "the organisation's quota has no room for the next step",
            Self::BudgetTokens => "the budget of tokens is spent",
            Self::InvalidInput => "the inputs do not fit their schema",
            Self::InvalidOutput => "the answer does not fit its schema",
            Self::InvalidPlan => "the model made no plan that can be carried out",
            Self::NotAccepted => "the critic did not accept the answer after two new plans",
            Self::InvalidWorkflow => "the workflow, or one of its expressions, cannot be evaluated",
            Self::StepFailed => "one of its steps failed",
            Self::TimedOut => "a step took longer than its timeout",
            Self::ToolFailed => "the tool call failed or was refused",
            Self::ToolUnavailable => "a tool that it needs cannot be reached",
            Self::PackageRefused => "its package is missing, altered or not trusted",
            Self::Nondeterministic => {
                "after a restart, its code asked for something other than it had before"
            }
        }
    }

    /// The answers that a person can give to a run that is Waiting for this reason.
    pub fn takes(self) -> &'static [Answer] {
        match self {
            Self::UnknownOutcome => &[Answer::Done, Answer::Redo],
            Self::Approval => &[Answer::Approve, Answer::Always, Answer::Refuse],
            Self::PlanApproval => &[Answer::Approve, Answer::Refuse],
            Self::Question => &[Answer::Text, Answer::Refuse],
            _ => &[],
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Failure {
    /// Whether the model may have done the work all the same.
    pub(crate) fn is_charged(self) -> bool {
        matches!(self, Self::InvalidResponse | Self::Abandoned)
    }
}

/// How a cleared step failed. The destination's own words are in the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Failure {
    Unreachable,
    Timeout,
    Overloaded,
    Rejected,
    ContextOverflow,
    InvalidResponse,
    ToolError,
    /// The gateway's caller hung up.
    Abandoned,
}
