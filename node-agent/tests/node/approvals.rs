//! Calls and questions that wait for a person.

use std::fs;

use aedile_crds::{Class, Consent, Phase};
use aedile_ledger::{
    Reason, UserApi,
    api::{Reply as Word, Standing},
    entry::Answer,
};
use aedile_stub::Reply;
use serde_json::json;

use crate::{
    replay::assert_replays,
    world::{IBAN, World, script, write, yaml},
};

async fn without_consent() -> World {
    let mut world = World::new().await;
    world.agent["consents"] = json!([]);
    world
}

#[tokio::test]
async fn an_approval_outlives_its_node_and_covers_one_call_once() {
    let world = without_consent().await;
    world.all_answer(script(&[write("/tenders/a.txt", "One"), write("/tenders/a.txt", "One")]));
    let first = world.start().await;
    let run = world.submit("Write twice.", None).await;
    let asked = world.request(run).await;
    assert_eq!(
        asked.asked.clone().unwrap().arguments,
        Some(json!({"path": "/tenders/a.txt", "content": "One"}))
    );
    first.node.shutdown().await;

    let approval = Word { request: Some(asked.id), ..Answer::Approve.into() };
    world.ledger.reply(run, approval.clone(), "ada").await.unwrap();
    let _second = world.start().await;
    assert_ne!(world.request(run).await.id, asked.id);
    fs::remove_file(world.path("/tenders/a.txt")).unwrap();
    world.ledger.reply(run, approval, "ada").await.unwrap();

    assert!(world.settle(run, Answer::Refuse).await.answer.unwrap().contains("a person refused"));
    assert!(!world.path("/tenders/a.txt").exists());
    let decisions = [
        "public outside",
        "file_write Ask",
        "file_write Allowed",
        "public outside",
        "file_write Ask",
        "public outside",
    ];
    assert_eq!(world.decisions(run).await, decisions);
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn an_approved_call_passes_the_gate_again() {
    let mut world = without_consent().await;
    world.all_answer(script(&[write("/tenders/a.txt", "Osprey")]));
    let _worker = world.start().await;
    let run = world.ask("Write.").await.run;
    world.classify("{class: internal, terms: [Osprey]}");
    world.publish().await;
    assert_eq!(world.settle(run, Answer::Approve).await.phase, Phase::Succeeded);
    assert_eq!(world.decisions(run).await[2..], ["file_write Refused(AboveClearance)", "internal eu"]);
    assert!(!world.path("/tenders/a.txt").exists());
}

#[tokio::test]
async fn a_standing_consent_spares_the_question_until_it_is_revoked_or_the_policy_asks() {
    let mut world = without_consent().await;
    world.all_answer(script(&[write("/tenders/a.txt", "One"), write("/tenders/b.txt", "Two")]));
    let _worker = world.start().await;
    let run = world.ask("Write.").await.run;
    assert_eq!(world.settle(run, Answer::Always).await.phase, Phase::Succeeded);
    assert_eq!(world.ask("Again.").await.tool_calls, 2);

    world.policy["tools"]["ask"] = json!(["file_write"]);
    world.publish().await;
    assert_eq!(world.request(world.submit("Again.", None).await).await.family, None);

    world.policy["tools"]["ask"] = json!([]);
    world.publish().await;
    let consent = Standing { namespace: "legal".into(), agent: "clerk".into(), family: Consent::Write };
    assert!(world.ledger.revoke(consent, "ada").await.unwrap());
    assert_eq!(world.ask("Again.").await.reason, Some(Reason::Approval));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_request_that_nobody_answers_is_refused_at_its_deadline() {
    let mut world = without_consent().await;
    world.policy["tools"]["askTimeout"] = json!("200ms");
    world.all_answer(script(&[write("/tenders/a.txt", "One")]));
    let _worker = world.start().await;
    let ended = world.until(world.submit("Write.", None).await, Phase::is_finished).await;
    assert!(ended.answer.unwrap().contains("nobody answered"));
    assert!(!world.path("/tenders/a.txt").exists());
}

#[tokio::test]
async fn a_persons_answer_is_classified_before_a_model_sees_it() {
    let mut world = World::new().await;
    (world.agent["tools"], world.policy["tools"]) = (json!(["ask_user"]), yaml("allow: [ask_user]"));
    let open = json!({"questions": [{"question": "Which account?"}], "context": "To pay."});
    let choice = json!({"questions": [{"question": "Now?", "options": ["yes", "no"]}]});
    let calls = [("ask_user", json!({"questions": "Which?"})), ("ask_user", open), ("ask_user", choice)];
    world.all_answer(script(&calls));
    let _worker = world.start().await;
    let run = world.submit("Pay.", None).await;
    let say = async |text: &str| {
        world.ledger.reply(run, Word { text: Some(text.into()), ..Answer::Text.into() }, "ada").await
    };

    assert_eq!(world.request(run).await.asked.unwrap().text, "To pay.\nWhich account?");
    assert!(world.outside.calls()[1].tool_results()[0].contains("at /questions"));
    say(IBAN).await.unwrap();
    assert_eq!(world.request(run).await.asked.unwrap().choices, ["yes", "no"]);
    assert!(say("perhaps").await.is_err());
    say("no").await.unwrap();

    let ended = world.stopped(run).await;
    assert_eq!((ended.answer.as_deref(), ended.class), (Some("no"), Class::Confidential));
    assert!(world.inside.saw(IBAN) && !world.outside.saw(IBAN) && !world.eu.saw(IBAN));
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn reads_before_a_call_that_asks_are_not_made_again() {
    let world = without_consent().await;
    world.file("/tenders/a.txt", "first");
    let read = json!({"path": "/tenders/a.txt"});
    let calls = Reply::call("file_read", read.clone()).and_call("file_read", read.clone());
    world.outside.queue([calls
        .and_call("file_write", write("/tenders/a.txt", "second").1)
        .and_call("file_read", read)]);
    let _worker = world.start().await;
    let run = world.ask("Go.").await.run;
    assert_eq!(world.settle(run, Answer::Approve).await.tool_calls, 4);
    let results = world.outside.calls()[1].tool_results();
    assert!(results[0].contains("first") && results[1].contains("first") && results[3].contains("second"));
    assert_replays(&world, run).await;
}
