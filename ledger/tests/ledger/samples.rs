//! A catalog and events like those of a real installation. The benchmark uses them too.

use aedile_crds::Class;
use aedile_ledger::api::{Enrolment, Submission};
use aedile_ledger::entry::{Call, Salt, Served, Spawn, Usage};
use aedile_ledger::{Digest, Event, RunId, SecretKey};
use aedile_policies::catalog::{Catalog, Resources, compile};
use aedile_policies::{Caps, Health, Label, Permission, Placement, PlacementFacts, ToolFacts};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub fn spec<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("a valid spec")
}

/// Each namespace is its own organisation and has the agent `reviewer`. Public text goes `outside`.
pub fn resources(namespaces: &[&str]) -> Resources {
    let substrate = |class: &str, quality: u32| {
        let endpoint = json!({"baseUrl": "http://127.0.0.1:1/v1", "model": "m"});
        spec(json!({"jurisdiction": "eu", "maxClass": class, "quality": quality, "openai": endpoint}))
    };
    let policy: aedile_crds::PolicySpec = spec(json!({
        "namespaceSelector": {},
        "classification": {"default": "public", "rules": [{"class": "restricted", "terms": ["Project Nightjar"]}]},
        "placement": [
            {"class": "public", "allow": ["inside", "outside"], "prefer": ["quality"]},
            {"class": "restricted", "allow": ["inside"], "onUnavailable": "queue"},
        ],
        "tools": {"allow": ["file_read"]},
    }));
    let agent = || spec(json!({"mission": "You answer questions about contracts.", "tools": ["file_read"]}));
    Resources {
        substrates: [
            ("inside".into(), substrate("restricted", 40)),
            ("outside".into(), substrate("public", 95)),
        ]
        .into(),
        policies: [("base".into(), policy.into())].into(),
        agents: namespaces.iter().map(|name| ((name.to_string(), "reviewer".into()), agent())).collect(),
        ..Resources::default()
    }
}

pub fn catalog(resources: &Resources) -> Catalog {
    compile(resources).catalog
}

pub fn enrolment(key: &SecretKey, pool: &str) -> Enrolment {
    let identity = format!("system:serviceaccount:aedile-system:aedile-pool-{pool}");
    Enrolment { node: "node".into(), key: key.public(), pool: pool.into(), identity, address: None }
}

pub fn submission(namespace: &str) -> Submission {
    Submission {
        namespace: namespace.into(),
        agent: "reviewer".into(),
        message: "What is the monthly fee?".into(),
        by: "system:serviceaccount:legal:intake".into(),
        ..Submission::default()
    }
}

pub fn label(class: Class) -> Label {
    let mut label = Label::from_source("default", Class::Public);
    if class > Class::Public {
        label.add_source("folder:contracts", class, false);
    }
    label
}

/// A model call placed at `substrate` while both are up.
pub fn inference(policy: Digest, class: Class, substrate: &str) -> Event {
    let health = [("inside".into(), Health::Up(3)), ("outside".into(), Health::Up(41))].into();
    let facts = PlacementFacts { needs_tools: true, tokens: 1400, health, ..PlacementFacts::default() };
    Event::Inference { policy, label: label(class), facts, placement: Placement::Placed(substrate.into()) }
}

pub fn tool(policy: Digest, class: Class) -> Event {
    let facts = ToolFacts { tool: Some("file_read".into()), ..ToolFacts::default() };
    Event::Tool { policy, label: label(class), facts, permission: Permission::Allowed }
}

pub fn result(class: Class) -> Event {
    Event::Result { label: label(class), usage: Some(Usage { input: 1400, output: 60 }), failure: None }
}

/// The run's entry `seq`, which starts the agent `reviewer`.
pub fn spawn(parent: RunId, seq: u32, class: Class, budget: Caps) -> Spawn {
    let (key, target) = (format!("fees[{seq}]"), Some("reviewer".into()));
    Spawn { child: parent.child(seq), key, target, label: label(class), budget }
}

/// A request through the gateway that reserves 1,000 tokens in and 400 out.
pub fn call(policy: Digest, class: Class, substrate: &str) -> Call {
    let Event::Inference { label, facts, placement, .. } = inference(policy, class, substrate) else {
        unreachable!()
    };
    let (request, reserved) = (Salt::generate().digest(b"{}"), Usage { input: 1000, output: 400 });
    Call { by: "key/intake".into(), policy, request, label, original: None, facts, placement, reserved }
}

pub fn served(call: &Call, usage: Option<Usage>) -> Served {
    let substrate = call.placement.destination().unwrap_or_default().to_owned();
    Served { by: call.by.clone(), substrate, reserved: call.reserved, usage, failure: None }
}
