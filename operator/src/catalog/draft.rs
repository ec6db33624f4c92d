//! From the cluster's objects to a catalog, with what only a cluster can object to.

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::{Agent, Invalid, LabelSelector, Policy, PolicySpec, Substrate, Workflow};
use aedile_policies::{
    catalog::{
        Compiled, PolicySource, Problem, ProblemKind, Resources, Subject, compile, config_maps::ConfigMaps,
    },
    signature,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;

use super::{History, References};
use crate::{
    Config,
    cluster::{Kind, Observed},
    status::{Outcome, State, reason},
};

const BAD_SIGNATURE: &str = "BadSignature";

/// A kind that goes into the catalog.
pub trait Named: Kind {
    fn subject(object: &Observed<Self>) -> Subject;
}

impl Named for Substrate {
    fn subject(object: &Observed<Self>) -> Subject {
        Subject::Substrate(object.name().to_owned())
    }
}

impl Named for Policy {
    fn subject(object: &Observed<Self>) -> Subject {
        Subject::Policy(object.name().to_owned())
    }
}

impl Named for Agent {
    fn subject(object: &Observed<Self>) -> Subject {
        Subject::Agent { namespace: object.namespace().to_owned(), name: object.name().to_owned() }
    }
}

impl Named for Workflow {
    fn subject(object: &Observed<Self>) -> Subject {
        Subject::Workflow { namespace: object.namespace().to_owned(), name: object.name().to_owned() }
    }
}

#[derive(Default)]
pub struct Sources {
    pub config_maps: ConfigMaps,
    pub namespaces: Vec<Arc<Namespace>>,
    pub substrates: Vec<Arc<Observed<Substrate>>>,
    pub policies: Vec<Arc<Observed<Policy>>>,
    pub agents: Vec<Arc<Observed<Agent>>>,
    pub workflows: Vec<Arc<Observed<Workflow>>>,
}

/// A catalog that the ledger has yet to see.
#[derive(Default)]
pub struct Draft {
    pub compiled: Compiled,
    /// The history once this catalog is in force.
    pub history: History,
    pub(super) versions: BTreeMap<Subject, (String, i64)>,
    pub(super) objections: BTreeMap<Subject, Outcome>,
}

impl Draft {
    pub fn of(sources: &Sources, history: &History, config: &Config) -> Self {
        let mut draft = Self { history: history.clone(), ..Self::default() };
        let mut resources =
            Resources { required_policies: config.required_policies.clone(), ..Resources::default() };
        resources.config_maps = sources.config_maps.clone();
        for namespace in &sources.namespaces {
            resources.namespaces.insert(namespace.name_any(), namespace.labels().clone());
        }
        for substrate in &sources.substrates {
            let admitted = draft
                .admit(substrate, |spec| References::of_substrate(spec).permitted(config).map_err(invalid));
            resources.substrates.extend(admitted.ok().map(|spec| (substrate.name().to_owned(), spec)));
        }
        for agent in &sources.agents {
            let key = (agent.namespace().to_owned(), agent.name().to_owned());
            resources.agents.extend(draft.admit(agent, |_| Ok(())).ok().map(|spec| (key, spec)));
        }
        for workflow in &sources.workflows {
            let key = (workflow.namespace().to_owned(), workflow.name().to_owned());
            resources.workflows.extend(draft.admit(workflow, |_| Ok(())).ok().map(|spec| (key, spec)));
        }
        for policy in &sources.policies {
            let source = draft.admit_policy(policy, &resources, config);
            resources.policies.insert(policy.name().to_owned(), source);
        }
        draft.compiled = compile(&resources);
        for problems in draft.compiled.problems.chunk_by(|one, next| one.subject == next.subject) {
            draft.objections.entry(problems[0].subject.clone()).or_insert_with(|| objection(problems));
        }
        draft.remember_selectors(&resources);
        draft
    }

    /// The spec, if it can be read and passes `check`; otherwise why not.
    fn admit<K: Named>(
        &mut self,
        object: &Observed<K>,
        check: impl FnOnce(&K::Spec) -> Result<(), Outcome>,
    ) -> Result<K::Spec, String> {
        self.versions.insert(K::subject(object), (object.uid().to_owned(), object.generation()));
        let readable = object.spec.as_ref().map_err(|unreadable| invalid(unreadable.fault.clone()));
        readable.and_then(|spec| check(spec).map(|()| spec.clone())).map_err(|objection| {
            let why = objection.message.clone();
            self.objections.insert(K::subject(object), objection);
            why
        })
    }

    fn admit_policy(
        &mut self,
        policy: &Observed<Policy>,
        resources: &Resources,
        config: &Config,
    ) -> PolicySource {
        let mut memory = self.history.remove(policy.name()).unwrap_or_default();
        let spec = self.admit(policy, |spec| {
            if !config.trusted_policy_keys.is_empty() {
                let signed_at = signing_time(policy, spec, memory.signed_at, config);
                memory.signed_at =
                    Some(signed_at.map_err(|why| Outcome::new(State::Stalled, BAD_SIGNATURE, why))?);
            }
            References::of_policy(spec).permitted(config).map_err(invalid)
        });
        let selector = match &policy.spec {
            Ok(spec) => Some(spec.namespace_selector.clone()),
            Err(unreadable) => LabelSelector::deserialize(&unreadable.spec["namespaceSelector"]).ok(),
        };
        let last_selected = (resources.namespaces.iter())
            .filter(|(_, labels)| memory.selector.as_ref().is_some_and(|selector| selector.matches(labels)))
            .map(|(name, _)| name.clone())
            .collect();
        self.history.insert(policy.name().to_owned(), memory);
        PolicySource { spec, selector, last_selected }
    }

    fn remember_selectors(&mut self, resources: &Resources) {
        self.history.retain(|name, memory| {
            let objection = self.objections.get(&Subject::Policy(name.clone()));
            let is_valid = objection.is_none_or(|objection| objection.state != State::Stalled);
            let source = resources.policies.get(name);
            if let Some(spec) = source.and_then(|source| source.spec.as_ref().ok()).filter(|_| is_valid) {
                memory.selector = Some(spec.namespace_selector.clone());
            }
            // A signed name is kept after its object has gone, or deleting it would let an older version in.
            memory.signed_at.is_some() || (source.is_some() && memory.selector.is_some())
        });
    }
}

fn signing_time(
    policy: &Observed<Policy>,
    spec: &PolicySpec,
    newest: Option<Timestamp>,
    config: &Config,
) -> Result<Timestamp, String> {
    let signed_at =
        signature::verify(policy.name(), &json!(spec), policy.annotations(), &config.trusted_policy_keys)
            .map_err(|error| error.to_string())?;
    match newest {
        Some(newest) if signed_at < newest => Err(format!(
            "this version was signed at {signed_at}, before one that was in force ({newest}); to go back to it, sign it again"
        )),
        _ => Ok(signed_at),
    }
}

fn invalid(fault: Invalid) -> Outcome {
    Outcome::new(State::Stalled, reason::INVALID, fault.to_string())
}

/// One subject's problems, which come sorted with the invalidating ones first.
fn objection(problems: &[Problem]) -> Outcome {
    let lines: Vec<_> =
        problems.iter().map(|problem| format!("{}: {}", problem.path, problem.message)).collect();
    match problems[0].kind {
        ProblemKind::Invalid => Outcome::new(State::Stalled, reason::INVALID, lines.join("; ")),
        ProblemKind::Unresolved => Outcome::new(State::Blocked, reason::UNRESOLVED, lines.join("; ")),
    }
}
