//! Causes are closed sets, so that no server's or user's text can reach an entry or a status.

use std::fmt;

use serde::{Deserialize, Serialize};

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
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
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
}
