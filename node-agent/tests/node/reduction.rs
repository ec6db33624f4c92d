//! Redaction, briefs and the second classifier.

use std::fs;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, UserApi};
use aedile_stub::{Reply, Request, Stub};
use futures::StreamExt;
use serde_json::json;

use crate::world::{IBAN, World, read, script, yaml};

async fn redacting() -> World {
    let mut world = World::new().await;
    world.place("{class: confidential, allow: [inside], onUnavailable: redact}");
    world.inside.down().await;
    world
}

/// What stands after the last "Pay " in the user's message.
fn payee(request: &Request) -> String {
    request.user_text().rsplit("Pay ").next().unwrap().to_owned()
}

#[tokio::test]
async fn findings_cross_as_placeholders_and_come_back_in_the_answer() {
    let world = redacting().await;
    world.outside.answer(|request| Reply::say(format!("Paid {}.", payee(request))));
    let _worker = world.start().await;
    let run = world.ask(&format!("Pay {IBAN}")).await;
    assert_eq!((run.answer, run.class), (Some(format!("Paid {IBAN}.")), Class::Confidential));
    assert_eq!(world.decisions(run.run).await, ["confidential Redact", "Redacted public outside"]);
    assert!(!world.outside.saw("3704"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn restored_arguments_get_their_class_back_even_where_no_detector_would_see_them() {
    let world = redacting().await;
    world.outside.answer(|request| {
        let content = format!("X{}9", payee(request));
        Reply::call("file_write", json!({"path": "/tenders/out.txt", "content": content}))
            .and_call("file_write", json!({"path": "/matters/out.txt", "content": content}))
    });
    let _worker = world.start().await;
    let run = world.ask(&format!("Pay {IBAN}")).await;
    assert!(!world.path("/tenders/out.txt").exists());
    assert_eq!(fs::read_to_string(world.path("/matters/out.txt")).unwrap(), format!("X{IBAN}9"));
    assert_eq!(run.phase, Phase::Held);
    assert!(!world.outside.saw("3704"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn placeholders_stay_the_same_over_steps_and_nodes() {
    let world = redacting().await;
    world.file("/tenders/accounts.txt", format!("Ours is {IBAN}, theirs is GB82 WEST 1234 5698 7654 32."));
    world.outside.queue([Reply::call("file_read", json!({"path": "/tenders/accounts.txt"})), Reply::hang()]);
    world.outside.answer(|request| Reply::say(request.tool_results().concat()));
    let first = world.start().await;
    let run = world.submit(&format!("Pay {IBAN}"), None).await;
    world.outside.wait_for_calls(2).await;
    first.node.shutdown().await;
    let _second = world.start().await;

    let answer = world.stopped(run).await.answer.unwrap();
    assert!(answer.contains(IBAN) && answer.contains("GB82 WEST 1234 5698 7654 32"), "{answer}");
    let calls = world.outside.calls();
    assert!(calls[2].tool_results()[0].contains(&payee(&calls[0])));
    assert_eq!(calls[1].body, calls[2].body);
    assert!(!world.outside.saw("3704") && !world.outside.saw("WEST"));
}

#[tokio::test]
async fn redaction_lowers_neither_provenance_nor_what_a_model_has_seen() {
    let world = redacting().await;
    world.file("/tenders/long.txt", format!("Heading\nPay {IBAN}\n"));
    world.file("/wiki/page.txt", format!("Pay {IBAN}\n"));
    let _worker = world.start().await;

    world.all_answer(script(&[read("/wiki/page.txt")]));
    let run = world.ask("Read.").await;
    assert_eq!(world.decisions(run.run).await[2..], ["confidential Redact", "Redacted internal eu"]);

    world.all_answer(script(&[("file_read", json!({"path": "/tenders/long.txt", "limit": 1}))]));
    assert_eq!(world.ask("Read.").await.phase, Phase::Held);
    let asked = world.stopped(world.submit(&format!("Pay {IBAN}"), Some(Class::Confidential)).await).await;
    assert_eq!(asked.phase, Phase::Held);
    assert!(!world.outside.saw("3704") && !world.eu.saw("3704"));

    let world = redacting().await;
    world.inside.up().await;
    world.inside.queue([Reply::say("It ends in 013 000.").and_call("file_list", json!({"dir": "/tenders"}))]);
    world.inside.answer(|_| Reply::status(500));
    let _worker = world.start().await;
    assert_eq!(world.ask(&format!("Pay {IBAN}")).await.phase, Phase::Held);
    assert!(world.outside.calls().is_empty() && world.eu.calls().is_empty());
}

#[tokio::test]
async fn sealed_material_is_not_redacted() {
    let mut world = redacting().await;
    world.place("{class: restricted, allow: [inside], onUnavailable: redact}");
    let _worker = world.start().await;
    assert_eq!(world.ask("How is project  heron?").await.reason, Some(Reason::Sealed));
    assert!(world.outside.calls().is_empty());
}

const BID: &str = "Our bid for the harbour works comes to two million and must stay below what the \
    other firm is known to have offered last spring.";

async fn briefing(summary: &str) -> World {
    let mut world = World::new().await;
    world.place("{class: confidential, allow: [inside], onUnavailable: brief, briefClass: internal}");
    world.agent["model"] = yaml("{substrates: [eu]}");
    world.agent["mission"] = json!("Advise the harbour team.");
    world.inside.queue([Reply::say(summary)]);
    world.eu.answer(|_| Reply::say("Bid lower."));
    world
}

#[tokio::test]
async fn a_brief_crosses_in_place_of_the_material() {
    let world = briefing("Someone wants advice on pricing a tender.").await;
    let _worker = world.start().await;
    let run = world.stopped(world.submit(BID, Some(Class::Confidential)).await).await;
    assert_eq!((run.answer.as_deref(), run.class), (Some("Bid lower."), Class::Confidential));
    assert_eq!(world.decisions(run.run).await, ["confidential Brief(inside)", "Brief internal eu"]);
    assert!(world.inside.saw(BID) && world.eu.saw("pricing a tender") && !world.eu.saw("harbour"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_brief_that_quotes_or_holds_a_finding_does_not_cross() {
    for summary in [BID, &format!("Someone wants to pay {IBAN}."), "It concerns Project Heron."] {
        let world = briefing(summary).await;
        let _worker = world.start().await;
        let run = world.stopped(world.submit(BID, Some(Class::Confidential)).await).await;
        assert_eq!((run.phase, run.reason), (Phase::Held, Some(Reason::BriefRejected)), "{summary}");
        assert!(world.eu.calls().is_empty());
    }
}

async fn analyzer(world: &mut World, max_class: &str) -> Stub {
    let stub = Stub::start().await;
    stub.recognise("Zoë Example", "PERSON");
    world.policy["classification"]["analyzer"] =
        json!({"url": stub.url(), "maxClass": max_class, "class": "confidential"});
    stub
}

#[tokio::test]
async fn an_analyzer_raises_the_class_and_its_spans_are_redacted() {
    let mut world = redacting().await;
    let _analyzer = analyzer(&mut world, "restricted").await;
    world.outside.answer(|request| Reply::say(format!("Paid {}.", payee(request))));
    let _worker = world.start().await;
    let run = world.ask("Café bill. Pay Zoë Example").await;
    assert_eq!((run.answer.as_deref(), run.class), (Some("Paid Zoë Example."), Class::Confidential));
    assert!(world.outside.saw("Café bill.") && !world.outside.saw("Example"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn an_analyzer_that_is_down_holds_the_step() {
    let mut world = World::new().await;
    let analyzer = analyzer(&mut world, "restricted").await;
    analyzer.down().await;
    let _worker = world.start().await;
    let held = world.ask("Hello").await;
    assert_eq!((held.phase, held.reason), (Phase::Held, Some(Reason::AnalyzerDown)));
    assert!(world.outside.calls().is_empty());
    analyzer.up().await;
    assert_eq!(world.resume(held.run).await.phase, Phase::Succeeded);
}

#[tokio::test]
async fn an_analyzer_sees_nothing_above_its_clearance_and_that_text_is_not_redacted() {
    let mut world = redacting().await;
    let analyzer = analyzer(&mut world, "internal").await;
    let _worker = world.start().await;
    assert_eq!(world.ask(&format!("Zoë Example has {IBAN}")).await.phase, Phase::Held);
    assert!(!analyzer.saw("3704") && world.outside.calls().is_empty());
}

#[tokio::test]
async fn an_analyzer_checks_a_brief_too() {
    let mut world = briefing("Zoë Example wants advice.").await;
    let _analyzer = analyzer(&mut world, "restricted").await;
    let _worker = world.start().await;
    let run = world.stopped(world.submit(BID, Some(Class::Confidential)).await).await;
    assert_eq!(run.reason, Some(Reason::BriefRejected));
}

#[tokio::test]
async fn a_brief_that_quotes_a_file_across_its_numbered_lines_does_not_cross() {
    let wrapped = BID
        .split(' ')
        .collect::<Vec<_>>()
        .chunks(6)
        .map(|line| line.join(" "))
        .collect::<Vec<_>>()
        .join("\n");
    for call in
        [read("/tenders/bids/ours.txt"), ("file_grep", json!({"pattern": ".", "path": "/tenders/bids"}))]
    {
        let world = briefing(BID).await;
        world.file("/tenders/bids/ours.txt", &wrapped);
        world.eu.answer(script(&[call]));
        let _worker = world.start().await;
        assert_eq!(world.ask("Read our bid.").await.reason, Some(Reason::BriefRejected));
        assert!(!world.eu.saw("two million"));
    }
}

#[tokio::test]
async fn a_brief_that_one_substrate_refuses_goes_to_the_next() {
    let mut world = briefing("Someone wants advice.").await;
    world.place("{class: confidential, allow: [inside], onUnavailable: brief, briefClass: public}");
    world.agent["model"] = yaml("{substrates: [eu, outside]}");
    world.outside.answer(|_| Reply::status(400));
    let _worker = world.start().await;
    let run = world.stopped(world.submit(BID, Some(Class::Confidential)).await).await;
    assert_eq!((run.answer.as_deref(), world.outside.calls().len()), (Some("Bid lower."), 1));
}

#[tokio::test]
async fn a_placeholder_in_the_models_prose_stays_itself_and_does_not_raise_its_calls() {
    let world = redacting().await;
    world.file("/tenders/notice.txt", "For sale.");
    world.outside.answer(|request| match request.tool_results().len() {
        0 => Reply::say(format!("Looking for {}", payee(request)))
            .and_call("file_read", json!({"path": "/tenders/notice.txt"})),
        _ => Reply::say(request.json()["messages"][1]["content"][0]["text"].as_str().unwrap()),
    });
    let _worker = world.start().await;
    assert_eq!(world.ask(&format!("Pay {IBAN}")).await.answer, Some(format!("Looking for {IBAN}")));
    assert!(!world.outside.saw("3704"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_reply_is_restored_as_it_streams() {
    let world = redacting().await;
    world.outside.answer(|request| Reply::say(format!("Paid {} in full [", payee(request))).then_stall());
    world.publish().await;
    let mut live = world.ledger.live(world.submit(&format!("Pay {IBAN}"), None).await).await.unwrap();
    let _worker = world.start().await;
    let mut shown = String::new();
    while !shown.ends_with(" full ") {
        shown += &live.next().await.unwrap().text;
    }
    assert_eq!(shown, format!("Paid {IBAN} in full "));
}

#[tokio::test]
async fn what_an_analyzer_has_seen_is_not_sent_to_it_again() {
    let mut world = World::new().await;
    let analyzer = analyzer(&mut world, "restricted").await;
    world.place("{class: confidential, allow: []}");
    let _worker = world.start().await;
    let held = world.ask("Pay Zoë Example").await;
    world.place("{class: confidential, allow: [], onUnavailable: redact}");
    world.publish().await;
    assert_eq!(world.resume(held.run).await.phase, Phase::Succeeded);
    assert_eq!(analyzer.calls().iter().filter(|call| call.contains("Example")).count(), 1);
    assert!(!world.outside.saw("Example"));
}
