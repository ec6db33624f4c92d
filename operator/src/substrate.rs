//! Substrate status. Node-agents do the probing; the operator never calls a substrate.

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::{Substrate, SubstrateSpec};
use aedile_ledger::api::Health;
use aedile_policies::catalog::model_pool;

use crate::{
    Error,
    catalog::References,
    cluster::Observed,
    context::Context,
    reconcile::{repeat, trigger},
    snapshot::Snapshot,
    status::{Outcome, READY, State, reason, report_all},
};

pub async fn control(context: Arc<Context>) {
    let mut triggers = Snapshot::triggers(&context);
    triggers.extend([context.cluster.substrates.changes(), trigger(&context.health)]);
    repeat("substrate", &context.metrics, triggers, || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let Some(snapshot) = Snapshot::take(context) else { return Ok(()) };
    let health = context.health.borrow().clone();
    report_all(context, context.cluster.substrates.all(), |substrate| {
        outcome(substrate, &snapshot, health.as_ref())
    })
    .await
}

/// `health` is `None` while the ledger does not answer.
pub fn outcome(
    substrate: &Observed<Substrate>,
    snapshot: &Snapshot,
    health: Option<&BTreeMap<String, Health>>,
) -> Option<Outcome> {
    let name = substrate.name();
    snapshot.publication.outcome(substrate, |spec| {
        let obstacle = (References::of_substrate(spec).unresolved(&snapshot.inventory))
            .or_else(|| snapshot.pool_obstacle(&model_pool(name)).cloned());
        match (obstacle, health) {
            (Some(obstacle), _) => Some(obstacle),
            (None, Some(health)) => Some(probed(name, spec, snapshot, health.get(name))),
            (None, None) if substrate.condition(READY).is_some() => None,
            (None, None) => {
                Some(Outcome::new(State::Blocked, reason::LEDGER_UNAVAILABLE, "its health cannot be read"))
            }
        }
    })
}

fn probed(name: &str, spec: &SubstrateSpec, snapshot: &Snapshot, health: Option<&Health>) -> Outcome {
    let mut pools = snapshot.publication.compiled.catalog.pools.values();
    match health {
        _ if spec.server().is_none() && !pools.any(|pool| pool.substrates.contains(name)) => {
            Outcome::new(State::Ready, "Unused", "no Policy allows it in any namespace, so nothing probes it")
        }
        Some(Health::Ready) => Outcome::new(State::Ready, "Healthy", "it answers probes").initialized(),
        Some(Health::Loading) => Outcome::new(State::Progressing, reason::LOADING, "the model is loading"),
        Some(Health::Down { reason }) => {
            Outcome::new(State::Blocked, reason::DOWN, format!("probes fail: {reason}"))
        }
        None => Outcome::new(State::Progressing, "Probing", "no node-agent has reported on it yet"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{World, object};

    #[test]
    fn it_follows_what_nodes_report() {
        let mut world = World::working();
        let down = Health::Down { reason: "Unreachable".into() };
        for (health, state, message) in [
            (Health::Loading, State::Progressing, "the model is loading"),
            (down, State::Blocked, "probes fail: Unreachable"),
            (Health::Ready, State::Ready, "it answers probes"),
        ] {
            world.health.insert("inside".into(), health);
            let outcome = world.substrate("inside");
            assert_eq!((outcome.state, outcome.message.as_str()), (state, message));
        }
    }

    #[test]
    fn a_report_about_the_previous_model_does_not_make_it_ready() {
        let mut world = World::working();
        world.put_substrate(object(
            "inside",
            "{jurisdiction: eu, maxClass: restricted, llamaServer: {model: {repo: a/b, file: new}}}",
        ));
        assert_eq!(world.substrate("inside").reason, "RollingOut");
    }

    #[test]
    fn one_that_no_policy_allows_needs_only_its_references() {
        let mut world = World::working();
        let spec = "{jurisdiction: us, maxClass: public, anthropic: {baseUrl: 'https://a', model: m, apiKeySecretRef: {name: s, key: k}}}";
        world.put_substrate(object("spare", spec));
        assert!(
            world
                .substrate("spare")
                .message
                .starts_with("spec.anthropic.apiKeySecretRef: Secret \"s\" does not exist")
        );
        world.inventory.secrets.insert("s".into(), ["k".into()].into());
        assert_eq!(world.substrate("spare").reason, "Unused");
    }
}
