use std::sync::Arc;

use aedile_crds::Policy;
use aedile_policies::signature::sign;
use ed25519_dalek::SigningKey;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    cluster::Observed,
    fixtures::{World, from_json, object, yaml},
};

const LEGAL: &str = "{namespaceSelector: {matchLabels: {aedile.dev/org: legal}}}";
const NOWHERE: &str = "{namespaceSelector: {matchLabels: {aedile.dev/org: nobody}}}";

/// Makes a pass, and returns the namespaces in which every run is held.
fn held(world: &mut World) -> Vec<String> {
    let draft = world.draft();
    world.history = draft.history;
    let namespaces = draft.compiled.catalog.namespaces.into_iter();
    namespaces.filter(|(_, namespace)| namespace.policy.is_err()).map(|(name, _)| name).collect()
}

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

fn signed(spec: &str, second: i64) -> Observed<Policy> {
    let mut policy = object("strict", spec);
    policy.metadata.annotations =
        Some(sign("strict", &yaml(spec), Timestamp::from_second(second).unwrap(), &key()).unwrap());
    policy
}

fn signing_world() -> World {
    let mut world = World::applied();
    world.sources.policies.clear();
    world.config.trusted_policy_keys = vec![(&key()).into()];
    world.put_policy(signed(LEGAL, 200));
    assert_eq!(held(&mut world), [""; 0]);
    world
}

#[test]
fn an_unreadable_policy_holds_what_it_selects_and_quotes_no_value() {
    let cases = [
        ("tools: {denny: []}", "spec.tools.denny: unknown key"),
        (
            "classification: {rules: [{class: restricted, terms: Heron}]}",
            "spec.classification.rules[0].terms: the value is not one that this field takes",
        ),
        (
            "folders: [{name: f, volume: {hostPath: {path: /srv}}}]",
            "spec.folders[0].volume: hostPath works only in embedded mode; on a cluster, use a claim",
        ),
        (
            "folders: [{name: f, volume: {persistentVolumeClaim: {claimName: data-aedile-ledger-0}}}]",
            "spec.folders[0].volume: that claim holds the ledger",
        ),
    ];
    for (fields, message) in cases {
        let mut world = World::applied();
        world.put_policy(object(
            "bad",
            &format!("{{namespaceSelector: {{matchLabels: {{aedile.dev/org: legal}}}}, {fields}}}"),
        ));
        assert_eq!(held(&mut world), ["legal"]);
        assert_eq!(world.policy("bad").message, message);
    }
}

#[test]
fn a_catalog_holds_no_second_copy_of_an_agent() {
    let mut world = World::applied();
    world.sources.agents.push(Arc::new(object("clerk", "{mission: Help.}")));
    let (catalog, cached) = (world.draft().compiled.catalog, world.sources.agents[0].spec.as_ref().unwrap());
    assert!(Arc::ptr_eq(&catalog.namespaces["legal"].agents["clerk"], cached));
}

#[test]
fn a_key_beside_the_spec_is_not_ignored() {
    let mut world = World::applied();
    world.put_policy(from_json(
        json!({"metadata": {"name": "bad"}, "spec": {"namespaceSelector": {}}, "tools": {}}),
    ));
    assert_eq!(held(&mut world), ["legal", "sales"]);
    assert_eq!(world.policy("bad").message, "tools: unknown key");
}

#[test]
fn a_policy_that_turns_invalid_holds_what_it_last_selected() {
    let mut world = World::applied();
    world.put_policy(object("strict", LEGAL));
    assert_eq!(held(&mut world), [""; 0]);
    world.put_policy(object(
        "strict",
        "{namespaceSelector: {matchLabels: {a: b}}, limits: {budget: {steps: 0}}}",
    ));
    assert_eq!(held(&mut world), ["legal"]);
    assert_eq!(held(&mut world), ["legal"], "and goes on doing so");

    world.sources.policies.retain(|policy| policy.name() != "strict");
    assert_eq!(held(&mut world), [""; 0]);
    assert!(!world.history.contains_key("strict"));
}

#[test]
fn a_signed_policy_cannot_be_altered_unsigned_or_taken_back() {
    let mut altered = object("strict", NOWHERE);
    altered.metadata.annotations = signed(LEGAL, 200).metadata.annotations;
    for replacement in [altered, object("strict", NOWHERE), signed(NOWHERE, 100)] {
        let mut world = signing_world();
        // Deleting the object first makes no difference.
        world.sources.policies.clear();
        held(&mut world);
        world.put_policy(replacement);
        assert_eq!(held(&mut world), ["legal"]);
        assert_eq!(world.policy("strict").reason, "BadSignature");
    }
}

#[test]
fn a_newer_signature_replaces_it() {
    let mut world = signing_world();
    world.put_policy(signed(NOWHERE, 300));
    assert_eq!(held(&mut world), [""; 0]);
    world.put_policy(signed(LEGAL, 200));
    assert_eq!(held(&mut world), ["legal"]);
}

#[test]
fn a_missing_required_policy_holds_every_namespace() {
    let mut world = World::applied();
    world.config.required_policies.insert("floor".into());
    assert_eq!(held(&mut world), ["legal", "sales"]);
}

#[test]
fn a_substrate_cannot_be_given_the_releases_keys() {
    let mut world = World::applied();
    let endpoint = "{baseUrl: 'https://a', model: m, apiKeySecretRef: {name: aedile-keys, key: ca.key}}";
    world.put_substrate(object(
        "outside",
        &format!("{{jurisdiction: us, maxClass: public, openai: {endpoint}}}"),
    ));
    assert_eq!(world.substrate("outside").reason, "Invalid");
    assert!(world.draft().compiled.catalog.pools.values().all(|pool| pool.secrets.is_empty()));
}
