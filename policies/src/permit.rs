//! Whether a tool call may run.

use serde::{Deserialize, Serialize};

use crate::{Label, Rules, names_tool};

/// What the gate knew of a tool call, apart from the label of its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolFacts {
    /// Absent if the agent has no such tool: a name that a model made up is material.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The arguments do not fit the tool, or lead out of the agent's folders.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub malformed: bool,
    /// The id of a deny rule that matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied_by: Option<String>,
    /// Absent if the call only reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<Write>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub folder: String,
    /// The agent's grant of the folder includes writing.
    pub granted: bool,
    /// The agent has the `write` consent.
    pub consented: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Permission {
    Allowed,
    /// Only with a person's approval.
    Ask,
    Refused(Refusal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
    #[error("the agent has no such tool")]
    NotGranted,
    #[error("the policy does not allow this tool")]
    NotAllowed,
    #[error("the arguments do not fit the tool")]
    Malformed,
    #[error("a deny rule of the policy covers this call")]
    Denied,
    #[error("the folder is read-only for this agent")]
    ReadOnly,
    #[error("the folder is not cleared for material of this class")]
    AboveClearance,
}

/// Decides a tool call. The ledger and `verify` call this again on what was recorded.
pub fn permit(rules: &Rules, label: &Label, facts: &ToolFacts) -> Permission {
    let Some(tool) = &facts.tool else { return Permission::Refused(Refusal::NotGranted) };
    if !rules.tools.allows(tool) {
        return Permission::Refused(Refusal::NotAllowed);
    }
    if facts.malformed {
        return Permission::Refused(Refusal::Malformed);
    }
    if facts.denied_by.is_some() {
        return Permission::Refused(Refusal::Denied);
    }
    if let Some(write) = &facts.write {
        match rules.folders.get(&write.folder).filter(|folder| folder.writable && write.granted) {
            None => return Permission::Refused(Refusal::ReadOnly),
            Some(folder) if folder.clearance < label.class() => {
                return Permission::Refused(Refusal::AboveClearance);
            }
            Some(_) => {}
        }
    }
    let unconsented = facts.write.as_ref().is_some_and(|write| !write.consented);
    if unconsented || names_tool(&rules.tools.ask, tool) { Permission::Ask } else { Permission::Allowed }
}
