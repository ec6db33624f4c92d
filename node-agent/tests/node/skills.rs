//! Skills through the gate.

use aedile_crds::Class;
use serde_json::{Value, json};

use crate::world::{IBAN, World, script};

/// The policy lists all but `denied`, and the agent all but `others`.
async fn with_skills() -> World {
    let mut world = World::new().await;
    for (name, pins) in [
        ("tone", ""),
        ("triage", "pins: internal"),
        ("imported", "pins: public"),
        ("denied", ""),
        ("others", ""),
    ] {
        let text = format!("---\nname: {name}\ndescription: About {name}.\n{pins}\n---\nCanary {name}.");
        let files = [("SKILL.md".into(), text.into()), ("banks.md".into(), IBAN.into())];
        world.config_maps.skills.insert(name.into(), files.into());
    }
    let trusted = |name| json!({"name": name, "trusted": true});
    world.policy["skills"] =
        json!([trusted("tone"), trusted("triage"), trusted("others"), {"name": "imported"}]);
    world.policy["tools"]["allow"] = json!(["*"]);
    world.agent["skills"] = json!(["t*", "imported", "denied"]);
    world
}

async fn load(world: &World, arguments: Value) -> (Class, String) {
    world.all_answer(script(&[("skill_load", arguments)]));
    let run = world.ask("Go.").await;
    (run.class, run.answer.unwrap())
}

#[tokio::test]
async fn loading_a_skill_raises_the_run_to_its_pin_before_any_model_sees_it() {
    let world = with_skills().await;
    let _worker = world.start().await;
    for (name, class) in
        [("tone", Class::Public), ("triage", Class::Internal), ("imported", Class::Restricted)]
    {
        let body = format!("Canary {name}.\n\n[This skill's files: banks.md]");
        assert_eq!(load(&world, json!({"name": name})).await, (class, body));
    }
    assert!(
        !world.outside.saw("Canary triage")
            && !world.outside.saw("Canary imported")
            && !world.eu.saw("Canary imported")
    );
    assert!(world.outside.saw("- imported\n- tone: About tone.\n- triage: About triage."));
    let file = load(&world, json!({"name": "tone", "file": "references/banks.md"})).await;
    assert_eq!(file, (Class::Confidential, IBAN.to_owned()));
    assert!(!world.public_record().await.contains("Canary"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_denied_skill_looks_like_a_missing_one() {
    let world = with_skills().await;
    let _worker = world.start().await;
    let missing = load(&world, json!({"name": "absent"})).await;
    assert!(!world.outside.saw("denied") && !world.outside.saw("others"));
    for name in ["denied", "others"] {
        assert_eq!(load(&world, json!({"name": name})).await, missing);
    }
}
