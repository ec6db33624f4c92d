//! Whether a Run may be submitted yet. This is what lets resources be applied in any order: a run
//! that started too early would be held, and need a person.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aedile_crds::{AgentSpec, Class, Policy, RunSpec, Substrate, Target};
use aedile_policies::Rules;

use crate::{
    catalog::{Named, Standing},
    cluster::{Kind, Observed},
    context::Context,
    snapshot::Snapshot,
    status::{INITIALIZED, Outcome, READY, STALLED, State, reason},
};

/// An error of `None` means that another controller is about to catch up, so there is nothing to report.
type Verdict = Result<(), Option<Outcome>>;

pub struct Readiness {
    snapshot: Snapshot,
    policies: BTreeMap<String, Arc<Observed<Policy>>>,
    substrates: BTreeMap<String, Arc<Observed<Substrate>>>,
    /// Whether the catalog has every Policy and Substrate as it is now. A Run that was applied
    /// after a stricter Policy must not start under the old one.
    is_current: bool,
}

impl Readiness {
    pub fn take(context: &Context) -> Option<Self> {
        Some(Self::new(
            Snapshot::take(context)?,
            context.cluster.policies.all(),
            context.cluster.substrates.all(),
        ))
    }

    pub fn new(
        snapshot: Snapshot,
        policies: Vec<Arc<Observed<Policy>>>,
        substrates: Vec<Arc<Observed<Substrate>>>,
    ) -> Self {
        let publication = &snapshot.publication;
        let is_current = policies.iter().all(|policy| publication.covers(policy))
            && substrates.iter().all(|substrate| publication.covers(substrate));
        Self { snapshot, policies: by_name(policies), substrates: by_name(substrates), is_current }
    }

    pub fn standing<K: Named>(&self, object: &Observed<K>) -> Standing {
        self.snapshot.publication.standing(object)
    }

    /// `standing` is None for an Agent or Workflow that does not exist.
    pub fn check(
        &self,
        namespace: &str,
        run: &RunSpec,
        standing: impl Fn(Target) -> Option<Standing>,
    ) -> Verdict {
        let namespaces = &self.snapshot.publication.compiled.catalog.namespaces;
        let (mut pending, mut seen, mut agents) = (vec![run.target()], BTreeSet::new(), Vec::new());
        while let Some(target) = pending.pop() {
            self.check_target(target, standing(target))?;
            let entry = namespaces.get(namespace).ok_or(None)?;
            match target {
                Target::Agent(name) => agents.push(entry.agents.get(name).ok_or(None)?),
                Target::Workflow(name) => {
                    let targets = entry.workflows.get(name).ok_or(None)?.targets();
                    pending.extend(targets.filter(|target| seen.insert(*target)));
                }
            }
        }
        let entry = &namespaces[namespace];
        let policy = entry.policy.as_ref().map_err(|_| None)?;
        for name in &policy.rules.policies {
            let policy = self.policies.get(name).ok_or(None)?;
            if !policy.is(INITIALIZED) {
                return waiting_for("PolicyNotReady", policy);
            }
        }
        if let Some(obstacle) = self.snapshot.pool_obstacle(&entry.pool) {
            return waiting("PoolNotReady", obstacle.message.clone());
        }
        agents.into_iter().try_for_each(|agent| self.check_substrates(&policy.rules, agent, run))
    }

    fn check_target(&self, target: Target, standing: Option<Standing>) -> Verdict {
        let (kind, name) = (target.kind(), target.name());
        let Some(standing) = standing else {
            let message =
                format!("spec.{}: {kind} {name:?} does not exist in this namespace", kind.to_lowercase());
            return Err(Some(Outcome::new(State::Blocked, reason::UNRESOLVED, message)));
        };
        if let Err(why) = &self.snapshot.publication.receipt {
            return waiting(reason::LEDGER_UNAVAILABLE, why.clone());
        }
        match standing {
            Standing::InForce if self.is_current => Ok(()),
            Standing::InForce | Standing::Unknown => Err(None),
            Standing::Objected(why) => {
                waiting(&format!("{kind}NotReady"), format!("{kind} {name:?}: {}", why.message))
            }
        }
    }

    fn check_substrates(&self, rules: &Rules, agent: &AgentSpec, run: &RunSpec) -> Verdict {
        let start = run.class.map_or(rules.default_class, |class| class.max(rules.default_class));
        let folders = agent.folders.iter().filter_map(|grant| rules.folders.get(&grant.name));
        let reach = folders.map(|folder| folder.class).fold(start, Class::max);
        for class in [start, reach] {
            let allowed = self.allowed(rules, agent, class);
            if allowed.iter().any(|substrate| substrate.is(INITIALIZED)) {
                continue;
            }
            // The first step needs a substrate. A later one may not come, so it waits only for one
            // that is on its way. With none allowed at all, the gate decides, and records why.
            let has_failed = |substrate: &Observed<Substrate>| {
                substrate.is(STALLED)
                    || substrate.condition(READY).is_some_and(|ready| ready.reason == reason::DOWN)
            };
            if let Some(substrate) =
                allowed.into_iter().find(|substrate| class == start || !has_failed(substrate))
            {
                return waiting_for("SubstrateNotReady", substrate);
            }
        }
        Ok(())
    }

    fn allowed(&self, rules: &Rules, agent: &AgentSpec, class: Class) -> Vec<&Observed<Substrate>> {
        let listed = rules.rule_for(class).into_iter().flat_map(|(_, rule)| &rule.allow);
        listed
            .filter(|name| rules.substrates.get(*name).is_some_and(|facts| facts.max_class >= class))
            .filter(|name| agent.model.substrates.as_ref().is_none_or(|chosen| chosen.contains(name)))
            .filter_map(|name| self.substrates.get(name).map(Arc::as_ref))
            .collect()
    }
}

fn by_name<K: Kind>(objects: Vec<Arc<Observed<K>>>) -> BTreeMap<String, Arc<Observed<K>>> {
    objects.into_iter().map(|object| (object.name().to_owned(), object)).collect()
}

fn waiting(reason: &str, message: String) -> Verdict {
    // What it waits for reports its own faults, so a thousand Runs raise no thousand warnings.
    Err(Some(Outcome::new(State::Progressing, reason, message)))
}

fn waiting_for<K: Kind>(reason: &str, object: &Observed<K>) -> Verdict {
    let ready = object.condition(READY).ok_or(None)?;
    waiting(reason, format!("{} {:?}: {}", K::kind(&()), object.name(), ready.message))
}
