//! Publishing, and what each pool is told.

use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::{ORG_LABEL, Phase, PolicySpec};
use aedile_ledger::api::{Cause, MAX_WAIT};
use aedile_ledger::{Error, Event, Reason, UserApi};
use aedile_policies::catalog::Resources;
use serde_json::json;

use crate::fixture::{ORG, World, stop};
use crate::samples::{self, inference, resources, result, spec};
use crate::site::Store;

on_both_stores!(
    a_policy_entry_is_written_only_when_the_policy_changes,
    a_pool_gets_its_own_namespaces_and_runs_only,
    a_node_that_waits_gets_the_next_catalog,
    a_node_that_loses_a_namespace_reports_its_result_and_decides_no_more,
    an_invalid_policy_clears_nothing_but_lets_a_run_be_held,
    runs_outlast_their_namespaces_absence,
    a_namespace_that_changes_organisation_starts_afresh_in_that_log,
);

/// Gives [`ORG`] a folder, and so a pool of its own.
fn with_a_folder(namespaces: &[&str]) -> Resources {
    let policy: PolicySpec = spec(json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ORG}},
        "folders": [{"name": "contracts", "volume": {"configMap": {"name": "contracts"}}}],
    }));
    let mut resources = resources(namespaces);
    resources.policies.insert("folders".into(), policy.into());
    resources
}

async fn a_policy_entry_is_written_only_when_the_policy_changes(store: Store) {
    let world = World::new(store).await;
    let mut resources = resources(&[ORG]);
    assert_eq!((world.publish(&resources).await.version, world.size().await), (1, 1));

    resources.agents.insert((ORG.into(), "second".into()), spec(json!({"mission": "Summarise."})));
    assert_eq!((world.publish(&resources).await.version, world.size().await), (2, 1));

    let policy = resources.policies.get_mut("base").unwrap().spec.as_mut().unwrap();
    policy.classification.rules[0].terms.push("Project Heron".into());
    assert_eq!((world.publish(&resources).await.version, world.size().await), (3, 2));

    resources.substrates.get_mut("inside").unwrap().openai.as_mut().unwrap().model = "another".into();
    assert_eq!((world.publish(&resources).await.version, world.size().await), (4, 3));
}

async fn a_pool_gets_its_own_namespaces_and_runs_only(store: Store) {
    let world = World::new(store).await;
    world.publish(&with_a_folder(&[ORG, "sales"])).await;
    world.submit().await;
    let shared = world.node_in("shared").await;

    let view = shared.api.catalog(None, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!(view.catalog.namespaces.keys().collect::<Vec<_>>(), ["sales"]);
    assert_eq!(view.catalog.pools.keys().collect::<Vec<_>>(), ["shared"]);
    assert_eq!(view.policies["sales"], world.ledger.in_force("sales").await.unwrap().leaf);
    assert!(shared.claim(1, &[]).await.is_empty());

    let model = world.ledger.catalog("model-inside").await.unwrap().catalog;
    assert_eq!(model.substrates.keys().collect::<Vec<_>>(), ["inside"]);
    assert!(model.namespaces.is_empty());
}

async fn a_node_that_waits_gets_the_next_catalog(store: Store) {
    let world = World::new(store).await;
    let (node, next) = (world.node().await, resources(&[ORG, "sales"]));

    assert!(node.api.catalog(Some(1), Duration::ZERO).await.unwrap().is_none());
    let (view, published) = tokio::join!(node.api.catalog(Some(1), MAX_WAIT), world.publish(&next));
    assert_eq!(view.unwrap().unwrap().version, published.version);
}

async fn a_node_that_loses_a_namespace_reports_its_result_and_decides_no_more(store: Store) {
    let world = World::new(store).await;
    let node = world.node_in("shared").await;
    let mut claim = world.start(&node).await;
    let moved = with_a_folder(&[ORG]);
    world.publish(&moved).await;

    node.append(&mut claim, [result(Public)]).await.unwrap();
    assert_eq!(
        node.refusal(&claim, inference(world.policy().await, Public, "outside")).await,
        Cause::WrongPool
    );
    assert!(node.claim(1, &[]).await.is_empty());
    let heir = world.node_in(&samples::catalog(&moved).namespaces[ORG].pool).await;
    assert_eq!(heir.claim(1, &[]).await[0].next, 2);
}

async fn an_invalid_policy_clears_nothing_but_lets_a_run_be_held(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    let mut broken = resources(&[ORG]);
    broken.required_policies.insert("missing".into());
    world.publish(&broken).await;

    let in_force = world.ledger.in_force(ORG).await.unwrap();
    assert!(matches!(in_force.entry.event, Event::Policy { rules: None, .. }));
    assert_eq!(node.refusal(&claim, inference(in_force.leaf, Public, "outside")).await, Cause::DoesNotFollow);
    node.append(&mut claim, [stop(Phase::Held, Public)]).await.unwrap();
    world.verify().await.unwrap();
}

async fn runs_outlast_their_namespaces_absence(store: Store) {
    let world = World::new(store).await;
    let (node, run) = (world.node().await, world.submit().await);

    world.publish(&resources(&[])).await;
    assert!(matches!(world.ledger.in_force(ORG).await, Err(Error::UnknownNamespace { .. })));
    assert!(node.claim(1, &[]).await.is_empty());
    world.publish(&resources(&[ORG])).await;
    assert_eq!(node.claim(1, &[]).await[0].lease.run, run);
    assert_eq!(world.verify().await.unwrap().counts.policies, 3);
}

async fn a_namespace_that_changes_organisation_starts_afresh_in_that_log(store: Store) {
    let world = World::new(store).await;
    let (finished, open) = (world.finish_a_run(&world.node().await).await, world.submit().await);
    let mut moved = resources(&[ORG]);
    moved.namespaces.insert(ORG.into(), [(ORG_LABEL.into(), "group".into())].into());
    world.publish(&moved).await;

    let cancelled = world.ledger.run(open, false).await.unwrap();
    assert_eq!((cancelled.phase, cancelled.reason), (Phase::Cancelled, Some(Reason::OrganisationChanged)));
    assert_eq!(world.phase(finished).await, Phase::Succeeded);
    assert_eq!(world.ledger.submit(samples::submission(ORG)).await.unwrap().org, "group");
    let organisations = world.ledger.organisations().await.unwrap();
    assert_eq!(organisations.iter().map(|org| org.namespaces.clone()).collect::<Vec<_>>(), [[ORG], [ORG]]);
    world.verify().await.unwrap();
}
