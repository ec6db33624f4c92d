//! What waits for a person, and what a person has consented to.

use aedile_crds::{Class, Consent};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::entry::{Answer, Asked};
use crate::{Reason, RunId, StepId};

/// A Waiting run's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The entry that stopped the run.
    pub id: StepId,
    /// The run that a caller started: this one, or its first ancestor.
    pub root: RunId,
    pub namespace: String,
    pub agent: String,
    /// Who started the run.
    pub by: String,
    pub class: Class,
    /// `Approval`, `PlanApproval`, `Question` or `UnknownOutcome`.
    pub reason: Reason,
    /// The tool that is to be approved.
    pub tool: Option<String>,
    /// What `always` would consent to. If absent, that answer is refused.
    pub family: Option<Consent>,
    pub since: Timestamp,
    pub deadline: Option<Timestamp>,
    /// Only with `payloads`.
    pub asked: Option<Asked>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RequestFilter {
    /// Every namespace, if absent.
    pub namespace: Option<String>,
    /// Only those of this run and its descendants.
    pub run: Option<RunId>,
    /// Only those of runs newer than this one: the last of the previous page.
    pub after: Option<RunId>,
    /// At most, and by default, [`MAX_PAGE`](super::MAX_PAGE).
    pub limit: Option<u32>,
}

/// It has no `Debug`, because the text is material.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    /// Any but [`Answer::Expired`].
    pub answer: Answer,
    /// The answer to a question, with [`Answer::Text`] and no other.
    pub text: Option<String>,
    /// The [`Request::id`] that the person saw. If absent, the one request that the run or a descendant has.
    pub request: Option<StepId>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self { answer, text: None, request: None }
    }
}

/// A family of tools that an agent may use without asking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub namespace: String,
    pub agent: String,
    pub family: Consent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Granted {
    #[serde(flatten)]
    pub consent: Standing,
    pub by: String,
    pub since: Timestamp,
}
