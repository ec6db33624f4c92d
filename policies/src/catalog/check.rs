//! What is wrong with each resource: in itself, or in what it refers to.

use std::collections::BTreeMap;

use aedile_crds::{AgentSpec, FolderGrant, Invalid, PolicySpec, RESERVED_SERVERS, SubstrateSpec};

use super::BUILT_IN_TOOLS;
use crate::{
    DenyRules, EffectivePolicy, Rules, agent_has,
    classify::{Classifier, RuleError, RuleSource},
    names_tool,
};

/// Fit for a status or a terminal: it quotes no term, pattern or path of a policy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub subject: Subject,
    pub kind: ProblemKind,
    /// Such as `spec.folders[0].name`.
    pub path: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Substrate(String),
    Policy(String),
    Agent { namespace: String, name: String },
    Workflow { namespace: String, name: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    /// It is left out of the catalog until it is edited; a Policy holds its namespaces.
    Invalid,
    /// It is in force, but refers to something that is absent or not allowed.
    Unresolved,
}

type Substrates = BTreeMap<String, SubstrateSpec>;

pub(super) fn substrate(name: &str, spec: &SubstrateSpec) -> Vec<Problem> {
    Report::on(Subject::Substrate(name.to_owned()), spec.validate()).problems
}

pub(super) fn policy(name: &str, spec: &Result<PolicySpec, String>, substrates: &Substrates) -> Vec<Problem> {
    let subject = Subject::Policy(name.to_owned());
    let spec = match spec {
        Ok(spec) => spec,
        Err(why) => {
            return Report::on(subject, Err(vec![Invalid { path: "spec".into(), message: why.clone() }]))
                .problems;
        }
    };
    let mut report = Report::on(subject, spec.validate());
    for (index, rule) in spec.classification.rules.iter().enumerate() {
        let source = RuleSource { id: index.to_string(), rule: rule.clone(), extra_terms: Vec::new() };
        if let Err(RuleError { field, index: item, problem, .. }) = Classifier::new(&[source]) {
            let path = format!("spec.classification.rules[{index}].{field}[{item}]");
            report.add(ProblemKind::Invalid, path, problem.to_owned());
        }
    }
    for (index, rule) in spec.tools.deny.iter().enumerate() {
        if let Err(error) = DenyRules::new(&BTreeMap::from([(index.to_string(), rule.clone())])) {
            report.add(ProblemKind::Invalid, format!("spec.tools.deny[{index}].argument"), error.to_string());
        }
    }
    for (index, rule) in spec.placement.iter().enumerate() {
        report.substrates(&format!("spec.placement[{index}].allow"), &rule.allow, substrates);
    }
    report.problems
}

pub(super) fn agent(
    namespace: &str,
    name: &str,
    spec: &AgentSpec,
    policy: &Result<EffectivePolicy, String>,
    has_agent: impl Fn(&str) -> bool,
    substrates: &Substrates,
) -> Vec<Problem> {
    let subject = Subject::Agent { namespace: namespace.to_owned(), name: name.to_owned() };
    let mut report = Report::on(subject, spec.validate());
    report.substrates(
        "spec.model.substrates",
        spec.model.substrates.as_deref().unwrap_or_default(),
        substrates,
    );
    if let Some(policy) = report.policy(namespace, policy) {
        report.tools(spec, policy, has_agent, |index| format!("spec.tools[{index}]"));
        report.folders(&spec.folders, &policy.rules);
    }
    report.problems
}

pub(super) struct Report {
    subject: Subject,
    pub problems: Vec<Problem>,
}

impl Report {
    pub fn on(subject: Subject, validation: Result<(), Vec<Invalid>>) -> Self {
        let mut report = Self { subject, problems: Vec::new() };
        for Invalid { path, message } in validation.err().unwrap_or_default() {
            report.add(ProblemKind::Invalid, path, message);
        }
        report
    }

    pub fn add(&mut self, kind: ProblemKind, path: String, message: String) {
        self.problems.push(Problem { subject: self.subject.clone(), kind, path, message });
    }

    pub fn unresolved(&mut self, path: String, message: String) {
        self.add(ProblemKind::Unresolved, path, message);
    }

    fn substrates(&mut self, path: &str, names: &[String], substrates: &Substrates) {
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !substrates.contains_key(*name)) {
            self.unresolved(
                format!("{path}[{index}]"),
                format!("Substrate \"{name}\" does not exist or is invalid"),
            );
        }
    }

    /// The namespace's policy, if it has one that is valid.
    pub fn policy<'p>(
        &mut self,
        namespace: &str,
        policy: &'p Result<EffectivePolicy, String>,
    ) -> Option<&'p EffectivePolicy> {
        let why = match policy {
            Ok(policy) if !policy.rules.policies.is_empty() => return Some(policy),
            Ok(_) => format!("no Policy selects namespace \"{namespace}\""),
            Err(why) => why.clone(),
        };
        self.unresolved("metadata.namespace".into(), why);
        None
    }

    pub fn tools(
        &mut self,
        spec: &AgentSpec,
        policy: &EffectivePolicy,
        has_agent: impl Fn(&str) -> bool,
        path: impl Fn(usize) -> String,
    ) {
        let rules = &policy.rules;
        let not_allowed =
            |tool: &str| format!("tool \"{tool}\" is not in tools.allow of this namespace's policies");
        for (index, pattern) in spec.tools.iter().enumerate() {
            let mut named =
                BUILT_IN_TOOLS.iter().filter(|tool| names_tool(&spec.tools[index..=index], tool)).peekable();
            let exact = !pattern.contains('*');
            let message = match pattern.split_once("__") {
                Some(("agent", name)) if exact && !has_agent(name) => {
                    format!("there is no Agent \"{name}\" in this namespace")
                }
                Some(("python", _)) if spec.packages.is_empty() => "the agent has no packages".to_owned(),
                Some((server, _))
                    if !(server.contains('*')
                        || RESERVED_SERVERS.contains(&server)
                        || rules.servers.contains_key(server)) =>
                {
                    format!("no Policy of this namespace has an MCP server \"{server}\"")
                }
                Some(_) if exact && !rules.tools.allows(pattern) => not_allowed(pattern),
                Some(_) => continue,
                None if named.peek().is_none() => {
                    format!("there is no tool \"{pattern}\"; the tools are {}", BUILT_IN_TOOLS.join(", "))
                }
                None if !named.any(|tool| rules.tools.allows(tool)) => not_allowed(pattern),
                None if exact && !agent_has(spec, pattern) => {
                    format!("tool \"{pattern}\" comes with `memory: true` or `skills`")
                }
                None if pattern == "web_search" && policy.material.search.is_none() => {
                    "no Policy of this namespace has `search`".to_owned()
                }
                None => continue,
            };
            self.unresolved(path(index), message);
        }
        for (field, tool) in [("memory", "memory_search"), ("skills", "skill_load")] {
            if agent_has(spec, tool) && !rules.tools.allows(tool) {
                self.unresolved(format!("spec.{field}"), not_allowed(tool));
            }
        }
        for (index, pattern) in spec.skills.iter().enumerate() {
            if !policy.material.skills.keys().any(|skill| names_tool(&spec.skills[index..=index], skill)) {
                self.unresolved(format!("spec.skills[{index}]"), format!("there is no skill \"{pattern}\""));
            }
        }
    }

    pub fn folders(&mut self, grants: &[FolderGrant], rules: &Rules) {
        for (index, grant) in grants.iter().enumerate() {
            let name = &grant.name;
            match rules.folders.get(name) {
                None => self.unresolved(
                    format!("spec.folders[{index}].name"),
                    format!("no Policy of this namespace has a folder \"{name}\""),
                ),
                Some(folder) if grant.write && !folder.writable => self.unresolved(
                    format!("spec.folders[{index}].write"),
                    format!("folder \"{name}\" is not writable in this namespace's policies"),
                ),
                Some(_) => {}
            }
        }
    }
}
