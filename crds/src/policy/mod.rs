mod classification;
mod limits;
mod placement;
mod reach;

use std::collections::BTreeMap;

pub use classification::*;
use kube::CustomResource;
pub use limits::*;
pub use placement::*;
pub use reach::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Class, ComputeResources, Invalid, LabelSelector, Status, TimeSpan, Toleration, Volume,
    validation::Checker,
};

/// The rules. What a policy omits it has no opinion on; what no policy allows is denied.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "aedile.dev", version = "v1alpha1", kind = "Policy", plural = "policies", status = "Status")]
#[kube(doc = "Rules for the namespaces it selects. Policies on one namespace combine to the strictest.")]
#[kube(derive = "PartialEq", category = "aedile", shortname = "aepol")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySpec {
    /// The namespaces that the policy governs. `{}` selects them all.
    pub namespace_selector: LabelSelector,
    /// The folders that agents may be granted.
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Folder>,
    /// Settings of the pods that run these namespaces' agents and mount the folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Runtime>,
    /// How material gets its class.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub classification: Classification,
    /// Where each class may be sent. A class with no rule uses the rule of the next higher class.
    #[schemars(length(max = 4), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["class"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<PlacementRule>,
    /// Which tools agents may call.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub tools: ToolRules,
    /// The MCP servers whose tools agents may be granted.
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<McpServer>,
    /// The hosts that http_fetch and web_read may call.
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["host"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Host>,
    /// The search engine behind web_search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    /// The skills that agents may load. An empty list allows none.
    #[schemars(length(max = 256), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<Skill>>,
    /// Which Python packages may run.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub packages: PackageRules,
    /// A webhook that is told when a run waits, is held or ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// Ceilings that no agent can raise.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub limits: Limits,
    /// The highest class of answer that is copied into a Run's status. The default is internal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status_max_class: Option<Class>,
    /// The highest class of answer that an app gets from an exposed agent or workflow. The default is internal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposed_max_class: Option<Class>,
    /// How long after its end a run's payloads are kept, such as 30d. Its entries stay. Omitted, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<TimeSpan>,
}

/// A folder that agents may be granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.writable) && self.writable && has(self.volume.configMap))",
    "message": "a ConfigMap cannot be writable",
}]))]
pub struct Folder {
    /// The folder's name. Tools see it as /NAME.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The class of all that is read from it, and the highest that may be written to it.
    #[serde(default = "restricted")]
    pub class: Class,
    /// Whether agents may be granted write access.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub writable: bool,
    /// Where the files are.
    pub volume: Volume,
    /// Use only this part of the volume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_path: Option<String>,
}

fn restricted() -> Class {
    Class::Restricted
}

/// Settings of a runtime pool's pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Runtime {
    /// The labels of the nodes that the pool runs on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Group ids that give the pods access to the folders' files.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supplemental_groups: Vec<u32>,
    /// The node-agent's image, in place of the chart's. Its entrypoint must be aedile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The node-agent's CPU and memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ComputeResources>,
    /// The taints that the pods tolerate.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}

/// Which tools agents may call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolRules {
    /// The tools allowed, by name or by a pattern with `*`. An empty list allows none.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<String>>,
    /// Calls that are refused although the tool is allowed.
    #[schemars(length(max = 1024))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<DenyRule>,
    /// Tools that need a person's approval although they only read.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<String>,
    /// Shell commands that run without asking, as patterns with `*`. Only a single simple command can match.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commands: Option<Vec<String>>,
    /// How long an approval or a question waits for a person before it is refused. The default is 24h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask_timeout: Option<TimeSpan>,
}

/// Calls that are refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DenyRule {
    /// The tool, by name or by a pattern with `*`.
    pub tool: String,
    /// A glob over each resolved path that the call touches, such as `/matters/hr/**`, or a pattern with `*`
    /// over its URL or command. Omitted, any call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
}

/// Which Python packages may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PackageRules {
    /// Ed25519 public keys, of which one must have signed each package. Omitted, no signature is needed.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_keys: Option<Vec<String>>,
}

impl PolicySpec {
    /// Checks all but patterns and globs, which are checked by compiling them.
    pub fn validate(&self) -> Result<(), Vec<Invalid>> {
        Checker::spec(|at| {
            at.within("namespaceSelector", |at| self.namespace_selector.check(at));
            at.unique("folders", "name", self.folders.iter().map(|folder| &folder.name));
            at.each("folders", &self.folders, 64, Folder::check);
            at.within("classification", |at| self.classification.check(at));
            at.unique("placement", "class", self.placement.iter().map(|rule| rule.class));
            at.each("placement", &self.placement, 4, PlacementRule::check);
            at.within("tools", |at| self.tools.check(at));
            at.unique("mcpServers", "name", self.mcp_servers.iter().map(|server| &server.name));
            at.each("mcpServers", &self.mcp_servers, 256, McpServer::check);
            at.unique("hosts", "host", self.hosts.iter().map(|host| host.host.to_lowercase()));
            at.each("hosts", &self.hosts, 256, Host::check);
            at.optional("search", &self.search, Search::check);
            let skills = self.skills.as_deref().unwrap_or_default();
            at.unique("skills", "name", skills.iter().map(|skill| &skill.name));
            at.each("skills", skills, 256, Skill::check);
            at.optional("webhook", &self.webhook, Webhook::check);
            at.within("limits", |at| self.limits.check(at));
        })
    }
}

impl Folder {
    fn check(&self, at: &mut Checker) {
        at.label_name("name", &self.name);
        at.within("volume", |at| self.volume.check(at));
        at.require(
            "writable",
            !self.writable || self.volume.config_map.is_none(),
            "a ConfigMap cannot be writable",
        );
        at.optional("subPath", &self.sub_path, |path, at| at.relative_path("", path));
    }
}

impl ToolRules {
    fn check(&self, at: &mut Checker) {
        at.each("allow", self.allow.as_deref().unwrap_or_default(), 256, |tool, at| at.filled("", tool));
        at.each("ask", &self.ask, 256, |tool, at| at.filled("", tool));
        let commands = self.commands.as_deref().unwrap_or_default();
        at.each("commands", commands, 256, |command, at| at.filled("", command));
        at.span("askTimeout", self.ask_timeout);
        at.each("deny", &self.deny, 1024, |rule, at| {
            at.filled("tool", &rule.tool);
            at.optional("argument", &rule.argument, |glob, at| at.filled("", glob));
        });
    }
}
