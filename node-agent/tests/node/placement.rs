//! Where steps go as the class rises, servers fail and the policy changes.

use std::time::Duration;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Event, Reason, UserApi};
use aedile_stub::{Latch, Reply};
use serde_json::json;

use crate::world::{IBAN, World, read, script, yaml};

const FEE: &str = "Monthly fee: 4,200 EUR";

async fn reading_a_contract() -> World {
    let world = World::new().await;
    world.file("/matters/contract.txt", FEE);
    world.all_answer(script(&[read("contract.txt")]));
    world
}

#[tokio::test]
async fn reading_a_file_raises_the_class_and_moves_the_run_inside() {
    let world = reading_a_contract().await;
    let _worker = world.start().await;
    let run = world.ask("What is the fee?").await;
    assert_eq!((run.phase, run.class), (Phase::Succeeded, Class::Restricted));
    assert!(run.answer.unwrap().contains(FEE));
    assert_eq!(world.decisions(run.run).await, ["public outside", "file_read Allowed", "restricted inside"]);
    assert!(!world.outside.saw(FEE) && !world.eu.saw(FEE));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_restricted_step_is_held_until_its_substrate_is_back_and_no_step_is_repeated() {
    let world = reading_a_contract().await;
    world.inside.down().await;
    let _worker = world.start().await;
    let held = world.ask("What is the fee?").await;
    assert_eq!((held.phase, held.reason), (Phase::Held, Some(Reason::SubstratesDown)));
    assert!(held.detail.unwrap().starts_with("inside: the server cannot be reached"));

    world.inside.up().await;
    let mut run = world.resume(held.run).await;
    while run.phase == Phase::Held {
        tokio::time::sleep(Duration::from_millis(200)).await;
        run = world.resume(held.run).await;
    }
    assert!(run.answer.unwrap().contains(FEE));
    assert_eq!((world.outside.calls().len(), run.tool_calls), (1, 1));
    assert!(!world.outside.saw(FEE) && !world.eu.saw(FEE));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_caller_and_a_mission_can_raise_the_class() {
    let mut world = World::new().await;
    let _worker = world.start().await;
    let raised = world.stopped(world.submit("Hello", Some(Class::Internal)).await).await;
    assert_eq!(world.decisions(raised.run).await, ["internal eu"]);

    world.agent["mission"] = json!(format!("Pay into {IBAN}."));
    world.publish().await;
    assert_eq!(world.decisions(world.ask("Hello").await.run).await, ["confidential inside"]);
}

#[tokio::test]
async fn a_failure_passes_the_step_on_but_never_out_of_the_permitted_set() {
    let world = World::new().await;
    world.eu.answer(|_| Reply::status(500));
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Hello", Some(Class::Internal)).await).await;
    assert_eq!(run.phase, Phase::Succeeded);
    assert_eq!(world.decisions(run.run).await, ["internal eu", "internal inside"]);

    world.inside.answer(|_| Reply::status(500));
    let run = world.stopped(world.submit("Hello", Some(Class::Internal)).await).await;
    assert_eq!((run.phase, run.reason), (Phase::Held, Some(Reason::SubstratesDown)));
    assert!(world.inside.calls().len() <= 1 + 3);
    assert!(world.outside.calls().is_empty());
}

#[tokio::test]
async fn the_only_substrate_is_asked_again_no_sooner_than_it_said() {
    let world = World::new().await;
    world.inside.queue([Reply::status(429).header("retry-after", "1"), Reply::say("Done.")]);
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Hello", Some(Class::Restricted)).await).await;
    assert_eq!(run.answer.as_deref(), Some("Done."));
    let entries = world.ledger.entries(run.run, 0, false).await.unwrap();
    let placed = entries.iter().filter(|logged| matches!(logged.entry.event, Event::Inference { .. }));
    let times: Vec<_> = placed.map(|logged| logged.entry.time).collect();
    assert!(times.len() == 2 && times[1] - times[0] >= 1000, "{times:?}");
}

#[tokio::test]
async fn a_request_that_every_substrate_refuses_fails_with_the_servers_words() {
    let world = World::new().await;
    world.inside.answer(|_| Reply::status(400).body(r#"{"error":{"message":"no such model"}}"#));
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Hello", Some(Class::Restricted)).await).await;
    assert_eq!((run.phase, run.reason), (Phase::Failed, Some(Reason::SubstrateError)));
    assert!(run.detail.unwrap().contains("no such model"));
    assert_eq!(world.inside.calls().len(), 1);
}

#[tokio::test]
async fn a_call_cut_short_is_never_run_or_sent_back_and_is_retried_a_bounded_number_of_times() {
    for finish in ["tool_calls", "length"] {
        let world = World::new().await;
        let call = json!({"index": 0, "id": "a", "function": {"name": "file_write", "arguments": "{\"path\": \"cut"}});
        let chunk =
            json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": finish}]});
        world.inside.answer(move |_| Reply::sse(format!("data: {chunk}\n\ndata: [DONE]\n\n")));
        let _worker = world.start().await;
        let run = world.stopped(world.submit("Write.", Some(Class::Restricted)).await).await;
        assert_eq!((run.phase, run.reason), (Phase::Failed, Some(Reason::InvalidResponse)));
        assert!(run.detail.as_ref().unwrap().contains("truncated"), "{:?}", run.detail);
        assert_eq!(world.decisions(run.run).await, ["restricted inside"; 3]);
        assert!(world.inside.calls().iter().all(|call| call.body == world.inside.calls()[0].body));
    }
}

#[tokio::test]
async fn a_queued_run_finishes_by_itself() {
    let mut world = World::new().await;
    world.place("{class: internal, allow: [eu], onUnavailable: queue}");
    world.eu.down().await;
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Hello", Some(Class::Internal)).await).await;
    assert_eq!((run.phase, run.awaits), (Phase::Queued, vec!["eu".to_owned()]));
    world.eu.up().await;
    world.until(run.run, |phase| phase == Phase::Succeeded).await;
    assert_eq!(world.decisions(run.run).await, ["internal Queue([eu])", "internal eu"]);
}

/// Starts a run that reads a public file, and stops it at the model's next reply.
async fn paused_after_reading(world: &World, text: &str) -> (aedile_ledger::RunId, Latch) {
    let latch = Latch::default();
    world.file("/tenders/notice.txt", text);
    world.outside.queue([
        Reply::call("file_read", json!({"path": "/tenders/notice.txt"})),
        Reply::call("file_list", json!({"dir": "/tenders"})).held_by(&latch),
    ]);
    let run = world.submit("Read the notice.", None).await;
    world.outside.wait_for_calls(2).await;
    (run, latch)
}

#[tokio::test]
async fn text_already_in_a_run_is_classified_again_under_new_rules() {
    for rule in ["{class: restricted, terms: [Osprey]}", "{class: restricted, paths: ['/tenders/notice.*']}"]
    {
        let mut world = World::new().await;
        let _worker = world.start().await;
        let (run, latch) = paused_after_reading(&world, "Osprey is for sale.").await;
        world.classify(rule);
        world.publish().await;
        latch.release();
        assert_eq!(world.stopped(run).await.class, Class::Restricted);
        assert_eq!(world.decisions(run).await.last().unwrap(), "restricted inside");
        world.assert_verifies().await;
    }
}

#[tokio::test]
async fn looser_rules_do_not_lower_a_run() {
    let mut world = World::new().await;
    world.place("{class: confidential, allow: [], onUnavailable: hold}");
    let _worker = world.start().await;
    let held = world.ask(&format!("Pay {IBAN}")).await;
    assert_eq!((held.phase, held.reason), (Phase::Held, Some(Reason::NoPermittedSubstrate)));

    world.policy["classification"]["rules"] = json!([]);
    world.place("{class: confidential, allow: [], onUnavailable: redact}");
    world.publish().await;
    let run = world.resume(held.run).await;
    assert_eq!((run.phase, run.class), (Phase::Held, Class::Confidential));
    assert!(!world.outside.saw(IBAN));
}

#[tokio::test]
async fn a_policy_that_cannot_be_applied_in_full_holds_the_run() {
    let mut world = World::new().await;
    world.classify("{class: restricted, termsFrom: {secretKeyRef: {name: clients, key: terms}}}");
    let _worker = world.start().await;
    let held = world.ask("Call Globex.").await;
    assert_eq!(held.reason, Some(Reason::SecretMissing));

    world.file("secrets/clients/terms", "\u{feff}Globex\r\n\r\nInitech\r\n");
    assert_eq!(world.decisions(world.resume(held.run).await.run).await, ["restricted inside"]);

    world.classify("{class: restricted, patterns: ['(']}");
    world.publish().await;
    assert_eq!(world.ask("Hello").await.reason, Some(Reason::PolicyInvalid));
    assert!(world.outside.calls().is_empty());
}

#[tokio::test]
async fn rotated_terms_take_effect_without_a_restart() {
    let mut world = World::new().await;
    world.classify("{class: restricted, termsFrom: {secretKeyRef: {name: clients, key: terms}}}");
    world.file("secrets/clients/terms", "Globex\n");
    let _worker = world.start().await;
    assert_eq!(world.ask("Call Initech.").await.class, Class::Public);
    world.file("secrets/clients/terms", "Globex\nInitech\n");
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(world.ask("Call Initech.").await.class, Class::Restricted);
}

#[tokio::test(flavor = "multi_thread")]
async fn tightening_under_load_leaves_no_step_cleared_under_the_old_policy() {
    let mut world = World::new().await;
    world.file("/tenders/notice.txt", "For sale.");
    world.all_answer(script(&vec![read("/tenders/notice.txt"); 10]));
    let _worker = world.start().await;
    let mut runs = Vec::new();
    for _ in 0..30 {
        runs.push(world.submit("Read.", None).await);
    }
    let latch = Latch::default();
    world.outside.queue([Reply::call("file_list", json!({"dir": "/tenders"})).held_by(&latch)]);
    runs.push(world.submit("Read.", None).await);
    world.outside.wait_for_calls(60).await;
    world.place("{class: public, allow: [inside]}");
    world.publish().await;
    let tightened = world.ledger.in_force("legal").await.unwrap();
    latch.release();

    let mut after = 0;
    for run in runs {
        assert_eq!(world.stopped(run).await.phase, Phase::Succeeded);
        for logged in world.ledger.entries(run, 0, false).await.unwrap() {
            if let (true, Event::Inference { policy, placement, .. }) =
                (logged.position > tightened.position, logged.entry.event)
            {
                assert_eq!((policy, placement.destination()), (tightened.leaf, Some("inside")));
                after += 1;
            }
        }
    }
    assert!(after > 0);
    world.assert_verifies().await;
}

#[tokio::test]
async fn the_answer_is_cleared_for_status_only_up_to_its_limit() {
    let mut world = World::new().await;
    world.policy["statusMaxClass"] = yaml("public");
    world.outside.queue([Reply::say("Hello."), Reply::say(format!("Pay {IBAN}."))]);
    let _worker = world.start().await;
    for cleared in [true, false] {
        let Some(Event::Stopped(stop)) = world.events(world.ask("Hello").await.run).await.pop() else {
            panic!()
        };
        assert_eq!(stop.status.is_some(), cleared);
    }
}

#[tokio::test]
async fn calls_that_wait_for_a_slot_are_placed_again_if_the_policy_changes() {
    let mut world = World::new().await;
    let latch = Latch::default();
    world.substrates["outside"]["maxConcurrent"] = json!(1);
    world.outside.queue([Reply::say("First.").held_by(&latch)]);
    let _worker = world.start().await;
    let first = world.submit("Hello", None).await;
    world.outside.wait_for_calls(1).await;
    let second = world.submit("Hello", None).await;
    while world.decisions(second).await.is_empty() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    world.place("{class: public, allow: [inside]}");
    world.publish().await;
    // Once this has run, the node has the new catalog.
    world.ask("Hello").await;
    latch.release();
    assert_eq!(
        (world.stopped(first).await.phase, world.stopped(second).await.phase),
        (Phase::Succeeded, Phase::Succeeded)
    );
    assert_eq!(world.decisions(second).await, ["public outside", "public inside"]);
    assert_eq!(world.outside.calls().len(), 1);
}

#[tokio::test]
async fn an_expired_key_holds_the_run_and_waiting_costs_it_no_time() {
    let mut world = World::new().await;
    world.agent["budget"] = yaml("{wallClock: 2s}");
    world.inside.queue([Reply::status(429).header("retry-after", "3"), Reply::status(401)]);
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Hello", Some(Class::Restricted)).await).await;
    assert_eq!((run.phase, run.reason), (Phase::Held, Some(Reason::SubstratesDown)));
    assert_eq!(world.inside.calls().len(), 2);
}

#[tokio::test]
async fn an_answer_that_stops_at_the_token_limit_never_passes_for_a_whole_one() {
    let world = World::new().await;
    let _worker = world.start().await;
    for (text, answer) in
        [("The fee is", Some("The fee is\n\n[The answer was cut off at the token limit.]")), ("", None)]
    {
        let chunk = json!({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": "length"}]});
        world.inside.answer(move |_| Reply::sse(format!("data: {chunk}\n\ndata: [DONE]\n\n")));
        let run = world.stopped(world.submit("Fee?", Some(Class::Restricted)).await).await;
        assert_eq!(run.answer.as_deref(), answer);
        assert!(answer.is_some() || run.detail.unwrap().contains("maxTokens"));
    }
}
