//! Stepping the engine through what was recorded.

use std::collections::BTreeMap;

use aedile_gate::{Replay, replay};
use aedile_ledger::{Event, Payload, RunId, UserApi, api::Logged};
use aedile_stub::Reply;
use serde_json::json;

use crate::world::{IBAN, World, read, script, yaml};

async fn replayed(world: &World, run: RunId, change: impl FnOnce(&mut Vec<Logged>)) -> Replay {
    let policy = world.ledger.in_force("legal").await.unwrap();
    let Event::Policy { rules: Some(rules), .. } = policy.entry.event else { panic!() };
    let mut entries = world.ledger.entries(run, 0, true).await.unwrap();
    change(&mut entries);
    replay(&entries, &BTreeMap::from([(policy.leaf, *rules)]))
}

pub async fn assert_replays(world: &World, run: RunId) {
    assert_eq!(replayed(world, run, |_| {}).await, Replay::Identical);
}

#[tokio::test]
async fn runs_with_refusals_failures_and_redaction_replay_identically() {
    let mut world = World::new().await;
    world.place("{class: confidential, allow: [], onUnavailable: redact}");
    world.file("/tenders/notice.txt", format!("Pay {IBAN}"));
    world.outside.queue([Reply::status(500)]);
    world.all_answer(script(&[("made_up", json!({})), read("/tenders/notice.txt")]));
    let _worker = world.start().await;
    let run = world.ask("Read.").await;
    assert!(run.answer.unwrap().contains(IBAN));
    let calls = world.outside.calls().len() + world.eu.calls().len();
    assert_replays(&world, run.run).await;
    assert_eq!(world.outside.calls().len() + world.eu.calls().len(), calls);
}

#[tokio::test]
async fn a_workflow_diverges_where_another_outcome_would_have_led_elsewhere() {
    let steps =
        "[{name: a, agent: clerk, message: One}, {name: b, agent: clerk, message: '${steps.a.output}'}]";
    let mut world = World::new().await;
    world.workflows = yaml(&format!("main: {{steps: {steps}, output: '${{steps.b.output}}'}}"));
    world.all_answer(|request| Reply::say(request.user_text()));
    let _worker = world.start().await;
    let run = world.stopped(world.launch(json!({})).await).await.run;
    assert_replays(&world, run).await;
    for (nth, expected) in
        [(0, "the step would be given something else"), (1, "the workflow has no such output")]
    {
        let change = |entries: &mut Vec<Logged>| {
            let mut joins =
                entries.iter_mut().filter(|logged| matches!(logged.entry.event, Event::Joined { .. }));
            let (joined, payload) = (
                joins.nth(nth).unwrap(),
                Payload::new(&json!({"phase": "Succeeded", "text": "Two"})).unwrap(),
            );
            (joined.entry.payload, joined.payload) = (Some(payload.digest()), Some(payload));
        };
        assert!(
            matches!(replayed(&world, run, change).await, Replay::Diverged { why, .. } if why == expected)
        );
    }
}

#[tokio::test]
async fn a_record_that_the_engine_would_not_have_made_diverges_where_it_does() {
    let world = World::new().await;
    world.file("/matters/contract.txt", "4,200 EUR");
    world.all_answer(script(&[read("contract.txt")]));
    let _worker = world.start().await;
    let run = world.ask("What is the fee?").await.run;

    let with_payload = |seq: usize, mut payload: serde_json::Value| {
        payload["milliseconds"] = json!(1);
        move |entries: &mut Vec<Logged>| {
            let payload = Payload::new(&payload).unwrap();
            (entries[seq].entry.payload, entries[seq].payload) = (Some(payload.digest()), Some(payload));
        }
    };
    let other_tool = json!({"text": "", "toolCalls": [{"id": "1", "name": "file_list", "arguments": {}}]});
    for (seq, payload, diverges_at) in [
        (2, json!({"text": "No tool is needed."}), 3),
        (2, other_tool, 3),
        (4, json!({"text": "A contract that is a good deal longer than the real one", "isError": false}), 5),
    ] {
        let outcome = replayed(&world, run, with_payload(seq, payload)).await;
        assert!(matches!(outcome, Replay::Diverged { seq, .. } if seq == diverges_at), "{outcome:?}");
    }
    assert!(matches!(
        replayed(&world, run, |entries| drop(entries.remove(4))).await,
        Replay::Diverged { seq: 4, .. }
    ));
    assert!(matches!(
        replayed(&world, run, |entries| entries[2].payload = None).await,
        Replay::Incomplete { seq: 2, .. }
    ));
    assert!(matches!(
        replayed(&world, run, |entries| entries.truncate(5)).await,
        Replay::Incomplete { seq: 5, .. }
    ));
}
