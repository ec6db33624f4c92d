//! An approval covers one call, once.

use aedile_crds::Consent;
use aedile_policies::{Permission, Rules, ToolFacts, names_tool};
use serde::{Deserialize, Serialize};

use super::require;
use crate::api::Cause;
use crate::entry::Answer;
use crate::{Digest, Entry};

/// The last tool call that needed a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub seq: u32,
    pub tool: Option<String>,
    /// The standing consent that would cover it.
    pub family: Option<Consent>,
    /// The digest of the payload that the person is shown.
    call: Option<Digest>,
    given: bool,
}

impl Approval {
    /// What is outstanding after a `tool` entry, if `before` was.
    pub(super) fn after_tool(
        before: Option<Self>,
        entry: &Entry,
        (facts, permission): (&ToolFacts, Permission),
        rules: &Rules,
    ) -> Result<Option<Self>, Cause> {
        match permission {
            Permission::Ask => {
                let always_asks = facts.tool.as_ref().is_some_and(|tool| names_tool(&rules.tools.ask, tool));
                Ok(Some(Self {
                    seq: entry.seq.unwrap_or_default(),
                    tool: facts.tool.clone(),
                    family: facts.family(rules).filter(|_| !always_asks),
                    call: entry.payload,
                    given: false,
                }))
            }
            _ if !facts.approved => Ok(before),
            Permission::Refused(_) => Ok(None),
            Permission::Allowed => {
                let covers =
                    |asked: Self| asked.given && asked.call == entry.payload && asked.tool == facts.tool;
                require(entry.payload.is_some() && before.is_some_and(covers), Cause::NotApproved)
                    .map(|()| None)
            }
        }
    }

    pub(super) fn answered(self, answer: Answer) -> Option<Self> {
        matches!(answer, Answer::Approve | Answer::Always).then_some(Self { given: true, ..self })
    }
}
