use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Budget, Invalid, JsonObject, PackageRef, Status, validation::Checker};

const MAX_MISSION: usize = 262_144;

/// What the agent is for and what it may use. It can narrow what policy allows, never widen it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "aedile.dev", version = "v1alpha1", kind = "Agent", namespaced, status = "Status")]
#[kube(doc = "A mission with the tools, folders and budget to carry it out. An Agent costs no pod.")]
#[kube(derive = "PartialEq", category = "aedile", shortname = "aeagent")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentSpec {
    /// What the agent does. Only agents and apps that can call this one send it to a model.
    #[schemars(length(max = 1024))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The system prompt. It is classified like any other material.
    #[schemars(length(min = 1, max = MAX_MISSION))]
    pub mission: String,
    /// Which substrates the agent uses, and how they sample.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub model: ModelSettings,
    /// The tools offered to the model, by name or by a pattern with `*`. `agent__NAME` calls another Agent.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The policy's folders that the agent may use. Relative paths start in the first.
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<FolderGrant>,
    /// The families of tools that run without asking a person.
    #[schemars(length(max = 8))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consents: Vec<Consent>,
    /// The most that one run may spend. The policy's limits apply too.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub budget: Budget,
    /// How far the agent goes alone: assisted (the default), supervised, bounded or long.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub autonomy: Autonomy,
    /// Whether the agent makes a plan first: never (the default), auto or always.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub planning: Planning,
    /// Gives the agent memory_write and memory_search, over notes that outlast its runs.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub memory: bool,
    /// With memory: spaces that it shares with the namespace's other agents that name them.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_memory: Vec<String>,
    /// The policy's skills that the agent may load with skill_load, by name or by a pattern with `*`.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    /// Python packages. Their tools are granted in `tools`, as python__NAME.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<PackageRef>,
    /// The form of the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// Offers the agent to apps, over MCP and as the gateway's model agent/NAME.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub exposed: bool,
}

/// How far an agent goes without a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Autonomy {
    #[default]
    Assisted,
    Supervised,
    Bounded,
    Long,
}

/// Whether an agent makes a plan first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Planning {
    #[default]
    Never,
    Auto,
    Always,
}

/// The form of an agent's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Output {
    /// A JSON Schema. The answer is JSON that fits it.
    pub schema: JsonObject,
}

/// Which substrates an agent uses, and how they sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelSettings {
    /// Use only these Substrates, of those that the policy allows. Omitted, any of those.
    #[schemars(length(min = 1, max = 256))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub substrates: Option<Vec<String>>,
    /// The sampling temperature, from 0 to 2. Omitted, the substrate's own.
    #[schemars(range(min = 0, max = 2))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
}

/// An agent's access to one of the policy's folders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FolderGrant {
    /// The folder's name in the policy. Tools see it as /NAME.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Whether the agent may write there. The policy must mark the folder writable.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub write: bool,
    /// Grant only this part of the folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_path: Option<String>,
}

/// A family of tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Consent {
    Write,
    Network,
    Mcp,
}

impl Consent {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Network => "network",
            Self::Mcp => "mcp",
        }
    }
}

impl AgentSpec {
    pub fn validate(&self) -> Result<(), Vec<Invalid>> {
        Checker::spec(|at| {
            at.text("mission", &self.mission, MAX_MISSION);
            at.within("model", |at| self.model.check(at));
            at.each("tools", &self.tools, 256, |tool, at| at.filled("", tool));
            FolderGrant::check_all(&self.folders, at);
            at.within("budget", |at| self.budget.check(at));
            at.each("sharedMemory", &self.shared_memory, 16, |space, at| at.label_name("", space));
            at.require("sharedMemory", self.memory || self.shared_memory.is_empty(), "needs `memory: true`");
            at.each("skills", &self.skills, 256, |skill, at| at.filled("", skill));
            at.each("packages", &self.packages, 16, PackageRef::check);
        })
    }
}

impl FolderGrant {
    pub(crate) fn check_all(grants: &[Self], at: &mut Checker) {
        at.unique("folders", "name", grants.iter().map(|grant| &grant.name));
        at.each("folders", grants, 64, |grant, at| {
            at.label_name("name", &grant.name);
            at.optional("subPath", &grant.sub_path, |path, at| at.relative_path("", path));
        });
    }
}

impl ModelSettings {
    fn check(&self, at: &mut Checker) {
        if let Some(names) = &self.substrates {
            at.require("substrates", !names.is_empty(), "name a Substrate, or leave the field out");
            at.each("substrates", names, 256, |name, at| at.object_name("", name));
        }
        let in_range = self.temperature.is_none_or(|value| (0.0..=2.0).contains(&value));
        at.require("temperature", in_range, "must be between 0 and 2");
        at.positive("maxTokens", self.max_tokens);
    }
}
