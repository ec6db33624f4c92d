//! The decisions, tested from manifests as people write them.

mod catalog;
mod combining;
mod permission;
mod placement;
mod properties;
mod reach;

use std::collections::BTreeMap;

use aedile_crds::{Class, PolicySpec, SubstrateSpec};
use serde::de::DeserializeOwned;

use crate::{Health, Label, PlacementFacts, Rules, combine};

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(text).unwrap()
}

/// A policy that selects every namespace.
fn policy(fields: &str) -> PolicySpec {
    yaml(&format!("{{namespaceSelector: {{}}, {fields}}}"))
}

fn substrates() -> BTreeMap<String, SubstrateSpec> {
    let remote =
        |fields: &str| yaml(&format!("{{openai: {{baseUrl: 'http://llm.test', model: m}}, {fields}}}"));
    BTreeMap::from([
        (
            "local".into(),
            remote("jurisdiction: on-prem, maxClass: restricted, quality: 40, contextWindow: 1000"),
        ),
        (
            "plain".into(),
            remote("jurisdiction: on-prem, maxClass: restricted, quality: 30, capabilities: []"),
        ),
        (
            "eu".into(),
            remote(
                "jurisdiction: eu, maxClass: internal, quality: 70, cost: {inputPerMillion: 0.4, outputPerMillion: 1.2}",
            ),
        ),
        (
            "frontier".into(),
            remote(
                "jurisdiction: us, maxClass: public, quality: 95, cost: {inputPerMillion: 3, outputPerMillion: 15}",
            ),
        ),
    ])
}

fn combined(specs: &[PolicySpec]) -> Rules {
    let named: Vec<_> = ["a", "b", "c", "d"].into_iter().zip(specs).collect();
    combine(&named, &substrates()).unwrap().rules
}

fn rules(policies: &[&str]) -> Rules {
    combined(&policies.iter().map(|fields| policy(fields)).collect::<Vec<_>>())
}

fn up(names: &[&str]) -> PlacementFacts {
    let health = names.iter().map(|name| ((*name).to_owned(), Health::Up(10))).collect();
    PlacementFacts { health, ..PlacementFacts::default() }
}

fn from(class: Class) -> Label {
    Label::from_source("folder:f", class)
}

fn found(class: Class) -> Label {
    let mut label = Label::default();
    label.add_finding("a#0:iban", class, false);
    label
}
