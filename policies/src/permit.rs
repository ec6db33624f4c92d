//! Whether a tool call may run.

use aedile_crds::{Class, Consent};
use serde::{Deserialize, Serialize};

use crate::{Label, Rules, names_tool, rules::on_every_list};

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
    /// The folder that the call would change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<Write>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostFacts>,
    /// The MCP server that the call goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// The agent's `consents` has the call's [`family`](Self::family).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub consented: bool,
    /// A person has said `always` to this agent for the call's family, and has not revoked it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub standing: bool,
    /// A person approved this very call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostFacts {
    /// The ids of the host rules that cover it, or [`SEARCH`](crate::SEARCH). None, if it is not listed.
    pub rules: Vec<String>,
    /// The request's method is one that may change something.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes: bool,
}

/// A process in the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    /// It is a single simple command that matches `tools.commands`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub listed: bool,
    /// The folders that it can only read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    /// The folders that it can write too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub folder: String,
    /// The agent's grant of the folder includes writing.
    pub granted: bool,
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
    #[error("the destination is not cleared for material of this class")]
    AboveClearance,
    #[error("the policy does not list this destination")]
    NotListed,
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
    if let Err(refusal) = cleared(rules, label.class(), facts) {
        return Permission::Refused(refusal);
    }
    let covered = match &facts.code {
        Some(code) if facts.server.is_none() => code.listed,
        _ => facts.family(rules).is_none() || facts.consented || facts.standing,
    };
    let asks = !covered || names_tool(&rules.tools.ask, tool);
    if asks && !facts.approved { Permission::Ask } else { Permission::Allowed }
}

/// Whether every destination of the call is cleared for `class`.
fn cleared(rules: &Rules, class: Class, facts: &ToolFacts) -> Result<(), Refusal> {
    let within =
        |clearance: Class, class: Class| (class <= clearance).then_some(()).ok_or(Refusal::AboveClearance);
    let writable =
        |name: &String| rules.folders.get(name).filter(|folder| folder.writable).ok_or(Refusal::ReadOnly);
    if let Some(write) = &facts.write {
        let folder = writable(&write.folder).ok().filter(|_| write.granted).ok_or(Refusal::ReadOnly)?;
        within(folder.clearance, class)?;
    }
    if let Some(host) = &facts.host {
        let clearance = host.rules.iter().map(|id| rules.hosts.get(id).copied()).min().flatten();
        within(clearance.ok_or(Refusal::NotListed)?, class)?;
    }
    if let Some(server) = &facts.server {
        within(rules.servers.get(server).ok_or(Refusal::NotListed)?.clearance, class)?;
    }
    if let Some(code) = &facts.code {
        let of_folder = |name| rules.folders.get(name).map_or(Class::Restricted, |folder| folder.class);
        let readable = code.reads.iter().chain(&code.writes).map(of_folder).fold(class, Class::max);
        code.writes.iter().try_for_each(|name| within(writable(name)?.clearance, readable))?;
    }
    Ok(())
}

impl ToolFacts {
    /// The consent that would cover the call. One that only reads needs none, and none covers code.
    pub fn family(&self, rules: &Rules) -> Option<Consent> {
        let reads_only = |name: &String| {
            let tool = self.tool.as_deref()?.strip_prefix(name.as_str())?.strip_prefix("__")?;
            on_every_list(&rules.servers.get(name)?.read_only, tool).then_some(())
        };
        match self {
            Self { code: Some(_), server: None, .. } => None,
            Self { write: Some(_), .. } => Some(Consent::Write),
            Self { host: Some(HostFacts { changes: true, .. }), .. } => Some(Consent::Network),
            Self { server: Some(name), .. } if reads_only(name).is_none() => Some(Consent::Mcp),
            _ => None,
        }
    }

    /// Whether doing the call twice could differ from doing it once.
    pub fn has_effect(&self, rules: &Rules) -> bool {
        self.family(rules).is_some() || self.code.as_ref().is_some_and(|code| !code.writes.is_empty())
    }
}
