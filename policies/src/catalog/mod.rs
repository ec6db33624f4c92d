//! From resources to the catalog that the ledger hands to nodes.
//!
//! The operator and the file loader both call [`compile`], so nothing downstream can tell a cluster
//! from embedded mode.

mod check;
pub mod config_maps;
pub mod packages;
mod pool;
mod servers;
mod skills;
mod tools;
mod workflows;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aedile_crds::{AgentSpec, LabelSelector, ORG_LABEL, PolicySpec, SubstrateSpec, WorkflowSpec};
pub use check::{Problem, ProblemKind, Subject};
pub use pool::{Pool, SHARED_POOL, model_pool};
use serde::{Deserialize, Serialize};
pub use servers::{ServerReports, ServerTools, may_name, server_key};
pub use skills::SkillText;
pub use tools::{BUILT_IN_TOOLS, FILE_TOOLS};

use crate::{EffectivePolicy, combine};

type Labels = BTreeMap<String, String>;

/// What was applied, by name.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    pub namespaces: BTreeMap<String, Labels>,
    pub substrates: BTreeMap<String, SubstrateSpec>,
    pub policies: BTreeMap<String, PolicySource>,
    /// By namespace and name. There may be thousands, so every catalog shares these specs.
    pub agents: BTreeMap<(String, String), Arc<AgentSpec>>,
    pub workflows: BTreeMap<(String, String), WorkflowSpec>,
    pub config_maps: config_maps::ConfigMaps,
    /// Policies without which nothing may run.
    pub required_policies: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct PolicySource {
    /// The error says, with no material, why it cannot be read or is badly signed.
    pub spec: Result<PolicySpec, String>,
    /// The selector of a spec that is an error, if that much could be read.
    pub selector: Option<LabelSelector>,
    /// The namespaces that it selected when it was last valid.
    pub last_selected: BTreeSet<String>,
}

impl From<PolicySpec> for PolicySource {
    fn from(spec: PolicySpec) -> Self {
        Self { spec: Ok(spec), selector: None, last_selected: BTreeSet::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The namespaces that have an agent, a workflow or a policy.
    pub namespaces: BTreeMap<String, NamespaceCatalog>,
    pub substrates: BTreeMap<String, SubstrateSpec>,
    /// The pools that claim runs. Each managed substrate has a [`model_pool`] besides.
    pub pools: BTreeMap<String, Pool>,
    /// Those that a policy lists, by the name of their ConfigMap.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skills: BTreeMap<String, SkillText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamespaceCatalog {
    pub org: String,
    pub pool: String,
    /// The error says why every run here is held.
    pub policy: Result<EffectivePolicy, String>,
    pub agents: BTreeMap<String, Arc<AgentSpec>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workflows: BTreeMap<String, WorkflowSpec>,
    /// By the name of their ConfigMap. The error says why it cannot run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, Result<packages::Archive, String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Compiled {
    pub catalog: Catalog,
    pub problems: Vec<Problem>,
    /// The namespaces that each policy governs, or holds if it is invalid.
    pub selected: BTreeMap<String, BTreeSet<String>>,
}

pub fn compile(resources: &Resources) -> Compiled {
    let mut compiler = Compiler { resources, policies: BTreeMap::new(), done: Compiled::default() };
    compiler.admit_substrates();
    compiler.admit_policies();
    let in_use = resources.agents.keys().chain(resources.workflows.keys()).map(|(namespace, _)| namespace);
    for namespace in resources.namespaces.keys().chain(in_use).collect::<BTreeSet<_>>() {
        compiler.namespace(namespace);
    }
    let mut done = compiler.done;
    done.catalog.pools.entry(SHARED_POOL.to_owned()).or_default();
    done.problems.sort();
    done.problems.dedup();
    done
}

/// One namespace's objects, by name.
fn own<'a, T>(all: &'a BTreeMap<(String, String), T>, namespace: &str) -> BTreeMap<&'a str, &'a T> {
    let from = all.range((namespace.to_owned(), String::new())..);
    from.take_while(|((owner, _), _)| owner == namespace)
        .map(|((_, name), spec)| (name.as_str(), spec))
        .collect()
}

struct Compiler<'a> {
    resources: &'a Resources,
    /// The valid ones.
    policies: BTreeMap<&'a str, &'a PolicySpec>,
    done: Compiled,
}

impl Compiler<'_> {
    fn admit_substrates(&mut self) {
        for (name, spec) in &self.resources.substrates {
            let problems = check::substrate(name, spec);
            if self.report(problems) {
                self.done.catalog.substrates.insert(name.clone(), spec.clone());
            }
        }
    }

    fn admit_policies(&mut self) {
        for (name, source) in &self.resources.policies {
            self.done.selected.insert(name.clone(), BTreeSet::new());
            let problems = check::policy(name, &source.spec, &self.done.catalog.substrates);
            if let (true, Ok(spec)) = (self.report(problems), &source.spec) {
                self.policies.insert(name, spec);
                let problems =
                    skills::admit(name, spec, &self.resources.config_maps, &mut self.done.catalog.skills);
                self.report(problems);
            }
        }
    }

    /// Whether the subject of these problems is valid all the same.
    fn report(&mut self, problems: Vec<Problem>) -> bool {
        let valid = problems.iter().all(|problem| problem.kind != ProblemKind::Invalid);
        self.done.problems.extend(problems);
        valid
    }

    fn namespace(&mut self, name: &str) {
        let resources = self.resources;
        let mut labels = resources.namespaces.get(name).cloned().unwrap_or_default();
        // The API server sets this one on every namespace; manifests on disk lack it.
        labels.insert("kubernetes.io/metadata.name".to_owned(), name.to_owned());
        let selecting: Vec<&str> = (resources.policies.iter())
            .filter(|(policy, source)| self.selects(policy, source, name, &labels))
            .map(|(policy, _)| policy.as_str())
            .collect();
        let (own_agents, own_workflows) = (own(&resources.agents, name), own(&resources.workflows, name));
        if selecting.is_empty() && own_agents.is_empty() && own_workflows.is_empty() {
            return;
        }
        for policy in &selecting {
            self.done.selected.entry((*policy).to_owned()).or_default().insert(name.to_owned());
        }

        let mut policy = self.effective(name, &selecting);
        if let Ok(policy) = &mut policy {
            // From here on, a skill that cannot be read is one that is not listed.
            let texts = &self.done.catalog.skills;
            policy
                .material
                .skills
                .retain(|name, skill| texts.get(skill.source()).is_some_and(|text| text.name == *name));
        }
        let mut agents = BTreeMap::new();
        for (agent, spec) in own_agents {
            let has_agent = |other: &str| resources.agents.contains_key(&(name.to_owned(), other.to_owned()));
            let problems = check::agent(name, agent, spec, &policy, has_agent, &self.done.catalog.substrates);
            if self.report(problems) {
                agents.insert(agent.to_owned(), spec.clone());
            }
        }
        let (workflows, problems) = workflows::admit(name, &own_workflows, &agents, &policy);
        self.done.problems.extend(problems);
        let org = labels.get(ORG_LABEL).filter(|org| !org.is_empty()).map_or(name, String::as_str).to_owned();
        let pool = pool::assign(&mut self.done.catalog, name, &org, policy.as_ref().ok());
        let mut entry = NamespaceCatalog { org, pool, policy, agents, workflows, packages: BTreeMap::new() };
        self.done.problems.extend(packages::admit(name, &mut entry, &resources.config_maps));
        self.done.catalog.namespaces.insert(name.to_owned(), entry);
    }

    /// An invalid policy never drops out: if there is no telling what it meant, it selects everything.
    fn selects(&self, policy: &str, source: &PolicySource, namespace: &str, labels: &Labels) -> bool {
        if let Some(spec) = self.policies.get(policy) {
            return spec.namespace_selector.matches(labels);
        }
        let selector =
            source.spec.as_ref().map(|spec| &spec.namespace_selector).ok().or(source.selector.as_ref());
        source.last_selected.contains(namespace)
            || selector.map_or(source.last_selected.is_empty(), |selector| selector.matches(labels))
    }

    fn effective(&mut self, namespace: &str, selecting: &[&str]) -> Result<EffectivePolicy, String> {
        let Resources { required_policies, policies, .. } = self.resources;
        if let Some(missing) = required_policies.iter().find(|name| !policies.contains_key(*name)) {
            return Err(format!("the required Policy \"{missing}\" does not exist"));
        }
        let invalid = |name: &str| format!("Policy \"{name}\" is invalid");
        let specs = selecting
            .iter()
            .map(|name| self.policies.get(name).map(|spec| (*name, *spec)).ok_or_else(|| invalid(name)));
        combine(&specs.collect::<Result<Vec<_>, _>>()?, &self.done.catalog.substrates).map_err(|conflict| {
            let message = format!("in namespace \"{namespace}\", {conflict}");
            let subject = Subject::Policy(conflict.policy.clone());
            self.done.problems.push(Problem {
                subject,
                kind: ProblemKind::Invalid,
                path: conflict.field,
                message,
            });
            invalid(&conflict.policy)
        })
    }
}
