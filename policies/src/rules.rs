//! All that a decision needs to know of a namespace's policies, and no material.
//!
//! The ledger records these, so that an auditor can make every decision again.

use std::{collections::BTreeMap, time::Duration};

use aedile_crds::{AgentSpec, Autonomy, Class, OnUnavailable, Preference};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rules {
    /// The names of the policies that were combined.
    pub policies: Vec<String>,
    /// Where text that a caller types starts.
    pub default_class: Class,
    /// Only the classes that some policy has a rule for; see [`Rules::rule_for`].
    pub placement: BTreeMap<Class, PlacementRule>,
    /// The substrates that a placement rule allows and that exist.
    pub substrates: BTreeMap<String, SubstrateFacts>,
    pub tools: ToolRules,
    pub folders: BTreeMap<String, FolderRule>,
    /// The clearance of each second classifier, by the name of its policy.
    pub analyzers: BTreeMap<String, Class>,
    /// The clearance of each host rule and of the search engine, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts: BTreeMap<String, Class>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, ServerRule>,
    pub limits: Limits,
    pub status_max_class: Class,
    #[serde(default = "internal")]
    pub exposed_max_class: Class,
    /// How long after a run's end its payloads are erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementRule {
    pub allow: Vec<String>,
    pub prefer: Vec<Preference>,
    pub on_unavailable: OnUnavailable,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief_class: Option<Class>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SubstrateFacts {
    pub jurisdiction: String,
    pub max_class: Class,
    pub tools: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_embeddings: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    pub quality: u64,
    /// A million tokens in and a million out, in millionths, so that every verifier ranks alike.
    pub cost: u64,
    /// The part of `cost` that is for the tokens sent.
    #[serde(default)]
    pub input_cost: u64,
}

/// Patterns of tool names, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolRules {
    /// One list for each policy that has one. A tool must be on all of them, and there must be one.
    pub allow: Vec<Vec<String>>,
    pub ask: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask_timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServerRule {
    /// The highest class that may be sent to it.
    pub clearance: Class,
    /// The class of its answers.
    pub class: Class,
    /// One list for each policy that names the server. A tool only reads if it is on all of them.
    pub read_only: Vec<Vec<String>>,
}

/// The two classes differ only where two policies disagree about one folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FolderRule {
    /// The class of what is read from it.
    pub class: Class,
    /// The highest class that may be written to it.
    pub clearance: Class,
    pub writable: bool,
}

/// Caps on the budget of an agent's run and of a workflow's, and the organisation's quotas.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall_clock_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrent_runs: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Caps::is_empty")]
    pub workflow: Caps,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_autonomy: Option<Autonomy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens_per_day: Option<u64>,
    /// In millionths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_per_day: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests_per_minute: Option<u32>,
}

/// The most that a run may spend. What is absent has no cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Caps {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall_clock_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
}

impl Caps {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The lower of each cap.
    #[must_use]
    pub fn within(self, other: Self) -> Self {
        fn lower<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        Self {
            steps: lower(self.steps, other.steps),
            tool_calls: lower(self.tool_calls, other.tool_calls),
            wall_clock_ms: lower(self.wall_clock_ms, other.wall_clock_ms),
            tokens: lower(self.tokens, other.tokens),
        }
    }
}

impl From<aedile_crds::Budget> for Caps {
    fn from(aedile_crds::Budget { steps, tool_calls, wall_clock, tokens }: aedile_crds::Budget) -> Self {
        Self { steps, tool_calls, wall_clock_ms: wall_clock.map(crate::combine::milliseconds), tokens }
    }
}

impl Limits {
    /// The caps on an agent's run.
    pub fn agent(&self) -> Caps {
        let Self { steps, tool_calls, wall_clock_ms, tokens, .. } = *self;
        Caps { steps, tool_calls, wall_clock_ms, tokens }
    }
}

fn internal() -> Class {
    Class::Internal
}

impl Default for Rules {
    /// The rules of a namespace that no policy selects: nothing is allowed.
    fn default() -> Self {
        Self {
            policies: Vec::new(),
            default_class: Class::Internal,
            placement: BTreeMap::new(),
            substrates: BTreeMap::new(),
            tools: ToolRules::default(),
            folders: BTreeMap::new(),
            analyzers: BTreeMap::new(),
            hosts: BTreeMap::new(),
            servers: BTreeMap::new(),
            limits: Limits::default(),
            exposed_max_class: internal(),
            status_max_class: Class::Internal,
            retention_ms: None,
        }
    }
}

impl Rules {
    /// The rule for `class`, or else for the next higher class that has one, and that class.
    pub fn rule_for(&self, class: Class) -> Option<(Class, &PlacementRule)> {
        self.placement.range(class..).next().map(|(class, rule)| (*class, rule))
    }
}

impl ToolRules {
    pub fn allows(&self, tool: &str) -> bool {
        on_every_list(&self.allow, tool)
    }

    /// How long a request waits for a person.
    pub fn ask_timeout(&self) -> Duration {
        self.ask_timeout_ms.map_or(Duration::from_secs(24 * 3600), Duration::from_millis)
    }
}

/// Whether there is a list of patterns, and `text` matches one on each.
pub(crate) fn on_every_list(lists: &[Vec<String>], text: &str) -> bool {
    !lists.is_empty() && lists.iter().all(|list| names_tool(list, text))
}

/// Whether the agent is granted `tool`. The policy must allow it too.
pub fn agent_has(agent: &AgentSpec, tool: &str) -> bool {
    match tool {
        "memory_search" | "memory_write" => agent.memory,
        "skill_load" => !agent.skills.is_empty(),
        _ => names_tool(&agent.tools, tool),
    }
}

/// Whether any of `patterns` matches the name of `tool`.
pub fn names_tool(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(tool))
}
