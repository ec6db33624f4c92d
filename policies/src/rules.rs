//! All that a decision needs to know of a namespace's policies, and no material.
//!
//! The ledger records these, so that an auditor can make every decision again.

use std::collections::BTreeMap;

use aedile_crds::{Class, OnUnavailable, Preference};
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
    pub limits: Limits,
    pub status_max_class: Class,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    pub quality: u64,
    /// A million tokens in and a million out, in millionths, so that every verifier ranks alike.
    pub cost: u64,
}

/// Patterns of tool names, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolRules {
    /// One list for each policy that has one. A tool must be on all of them, and there must be one.
    pub allow: Vec<Vec<String>>,
    pub ask: Vec<String>,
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

/// Caps on each run's budget, and on the runs of a namespace.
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
            limits: Limits::default(),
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
        !self.allow.is_empty() && self.allow.iter().all(|list| names_tool(list, tool))
    }
}

/// Whether any of `patterns` matches the name of `tool`.
pub fn names_tool(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(tool))
}
