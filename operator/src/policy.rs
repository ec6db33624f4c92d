//! Policy status. Ready means that the ledger clears no step under an earlier generation.

use std::sync::Arc;

use aedile_crds::{Policy, PolicySpec};
use aedile_policies::catalog::SHARED_POOL;

use crate::{
    Error,
    catalog::References,
    cluster::Observed,
    context::Context,
    reconcile::repeat,
    snapshot::Snapshot,
    status::{Outcome, State, reason, report_all},
};

pub async fn control(context: Arc<Context>) {
    let mut triggers = Snapshot::triggers(&context);
    triggers.push(context.cluster.policies.changes());
    repeat("policy", &context.metrics, triggers, || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let Some(snapshot) = Snapshot::take(context) else { return Ok(()) };
    report_all(context, context.cluster.policies.all(), |policy| outcome(policy, &snapshot)).await
}

pub fn outcome(policy: &Observed<Policy>, snapshot: &Snapshot) -> Option<Outcome> {
    snapshot.publication.outcome(policy, |spec| {
        // One organisation's trouble must not keep the Runs of the others waiting for this Policy.
        let unresolved = References::of_policy(spec).unresolved(&snapshot.inventory);
        Some(unresolved.unwrap_or_else(|| in_force(policy.name(), spec, snapshot).initialized()))
    })
}

fn in_force(name: &str, spec: &PolicySpec, snapshot: &Snapshot) -> Outcome {
    let compiled = &snapshot.publication.compiled;
    let selected = || compiled.selected[name].iter().map(|namespace| &compiled.catalog.namespaces[namespace]);
    let mut diverged = snapshot.publication.receipt.iter().flat_map(|receipt| &receipt.diverged);
    if let Some(org) = diverged.find(|org| selected().any(|namespace| namespace.org == **org)) {
        return Outcome::new(
            State::Stalled,
            "LogDiverged",
            aedile_ledger::Error::Diverged(org.clone()).to_string(),
        );
    }
    let shapes_pools = !spec.folders.is_empty() || spec.runtime.is_some();
    let pools =
        selected().map(|namespace| &namespace.pool).filter(|pool| shapes_pools || *pool == SHARED_POOL);
    let mut obstacles = pools.filter_map(|pool| snapshot.pool_obstacle(pool));
    obstacles.next().cloned().unwrap_or_else(|| {
        let message = match compiled.selected[name].len() {
            0 => "in force, but it selects no namespace".to_owned(),
            1 => "in force in 1 namespace".to_owned(),
            count => format!("in force in {count} namespaces"),
        };
        Outcome::new(State::Ready, reason::ACCEPTED, message)
    })
}

#[cfg(test)]
mod tests {
    use crate::fixtures::{World, object};

    const FOLDERS: &str = "{namespaceSelector: {}, folders: [{name: f, volume: {persistentVolumeClaim: {claimName: docs}}}], \
        classification: {rules: [{class: restricted, termsFrom: {secretKeyRef: {name: names, key: terms}}}]}}";

    #[test]
    fn it_is_ready_only_once_the_ledger_has_its_generation() {
        let mut world = World::working();
        let accepted = world.snapshot();
        let mut edited = object("base", "{namespaceSelector: {}}");
        edited.metadata.generation = Some(2);
        assert_eq!(super::outcome(&edited, &accepted), None);

        world.put_policy(edited);
        world.ledger_is_up = false;
        assert_eq!(world.policy("base").reason, "LedgerUnavailable");
        world.ledger_is_up = true;
        assert_eq!(world.policy("base").reason, "Accepted");
    }

    #[test]
    fn an_outage_leaves_a_ready_policy_ready() {
        let mut world = World::working();
        world.ledger_is_up = false;
        assert_eq!(super::outcome(&world.sources.policies[0], &world.snapshot()), None);
    }

    #[test]
    fn a_missing_reference_is_named_and_heals() {
        let mut world = World::working();
        world.put_policy(object("files", FOLDERS));
        world.inventory.secrets.insert("names".into(), ["other".into()].into());
        assert_eq!(
            world.policy("files").message,
            "spec.classification.rules[0].termsFrom: Secret \"names\" has no key \"terms\"; spec.folders[0].volume: \
             PersistentVolumeClaim \"docs\" does not exist in the namespace where aedile is installed"
        );
        assert_eq!(world.policy("base").reason, "Accepted", "it has no part in that pool");

        world.inventory.secrets.insert("names".into(), ["terms".into()].into());
        world.inventory.claims.insert("docs".into(), vec!["ReadWriteOnce".into()]);
        assert_eq!(world.policy("files").reason, "RollingOut");
        world.start_pods();
        assert_eq!(world.policy("files").message, "in force in 2 namespaces");
    }
}
