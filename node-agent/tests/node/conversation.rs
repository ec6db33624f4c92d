//! What keeps a small model on course: schemas, repairs, and staying within its window and its budget.

use std::collections::HashSet;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, UserApi, api::Submission, entry::Answer};
use aedile_stub::{Reply, Request};
use serde_json::json;

use crate::{
    replay::assert_replays,
    world::{IBAN, World, read, script, yaml},
};

/// Every step goes to `inside`, which speaks OpenAI's format.
async fn inside_only() -> World {
    let mut world = World::new().await;
    world.agent["model"] = yaml("substrates: [inside]");
    world
}

fn is_compaction(request: &Request) -> bool {
    request.system().contains("write the notes")
}

#[tokio::test]
async fn an_answer_is_sent_back_until_it_fits_and_constrained_where_that_is_possible() {
    for constrains in [false, true] {
        let mut world = inside_only().await;
        let schema =
            json!({"type": "object", "required": ["fee"], "properties": {"fee": {"type": "number"}}});
        world.agent["output"] = json!({"schema": schema});
        if constrains {
            world.substrates["inside"]["capabilities"] = json!(["tools", "jsonSchema"]);
        }
        let replies = [
            "It is 4,200.",
            r#"{"fee": "4,200"}"#,
            "<think>A number.</think>\n```json\n{\"fee\": 4200}\n```",
        ];
        world.inside.queue(replies.map(Reply::say));
        let _worker = world.start().await;
        let run = world.ask("Fee?").await;
        assert_eq!(run.answer.unwrap(), r#"{"fee": 4200}"#);
        assert_replays(&world, run.run).await;

        let calls = world.inside.calls();
        assert!(calls[0].system().contains("\"fee\"") && calls[0].json()["response_format"].is_null());
        assert!(calls[2].user_text().contains("at /fee"));
        assert_eq!(calls[2].json()["response_format"]["json_schema"]["schema"] == schema, constrains);

        let failed = world.ask("Fee?").await;
        assert_eq!(
            (failed.phase, failed.reason, failed.steps),
            (Phase::Failed, Some(Reason::InvalidOutput), 3)
        );
    }
}

#[tokio::test]
async fn arguments_that_do_not_fit_are_written_again_under_the_tools_schema_once() {
    let mut world = inside_only().await;
    world.substrates["inside"]["capabilities"] = json!(["tools", "jsonSchema"]);
    world.file("/matters/a.txt", "4,200");
    let wrong = Reply::call("file_read", json!({"file": "a.txt"}));
    let arguments = |path| Reply::say(json!({"path": path}).to_string());
    world.inside.queue([wrong.clone(), arguments("a.txt"), wrong, arguments("/elsewhere/a.txt")]);
    let _worker = world.start().await;
    assert_eq!(world.ask("Fee?").await.answer.unwrap(), "ok");

    let calls = world.inside.calls();
    let constrained: Vec<_> = calls.iter().map(|call| !call.json()["response_format"].is_null()).collect();
    assert_eq!(constrained, [false, true, false, true, false]);
    assert_eq!(calls[1].json()["response_format"]["json_schema"]["schema"]["required"], json!(["path"]));
    assert!(calls[2].tool_results()[1].contains("4,200"));
}

#[tokio::test]
async fn a_result_of_five_megabytes_is_cut_until_it_fits_and_no_request_is_sent_twice() {
    let mut world = inside_only().await;
    world.others["verbose"] = yaml("{mission: Talk., model: {substrates: [eu]}}");
    (world.agent["tools"], world.policy["tools"]) = (json!(["agent__verbose"]), yaml("allow: ['*']"));
    world.eu.answer(|_| Reply::say(format!("{} {IBAN}", ("語".repeat(10_000) + " ").repeat(170))));
    let overflow = json!({"error": {"type": "exceed_context_size_error", "message": "request exceeds the available context size"}});
    let model = script(&[("agent__verbose", json!({"message": "Talk."}))]);
    world.inside.answer(move |request| match request.body.len() {
        8000.. => Reply::status(400).body(overflow.to_string()),
        _ => model(request),
    });
    world.place("{class: confidential, allow: [inside, eu]}");
    world.substrates["eu"]["maxClass"] = json!("confidential");
    let _worker = world.start().await;
    let run = world.ask("Listen.").await;

    let answer = run.answer.unwrap();
    assert!(answer.starts_with('語') && answer.ends_with("Ask for a smaller part.]"), "{answer}");
    assert_eq!(run.class, Class::Confidential);
    let sent: Vec<_> = world.inside.calls().into_iter().map(|call| call.body).collect();
    assert!((3..10).contains(&sent.len()) && sent.iter().all(|body| body.len() < 64 << 10));
    assert_eq!(sent.iter().collect::<HashSet<_>>().len(), sent.len());
    assert_replays(&world, run.run).await;
}

#[tokio::test]
async fn a_long_run_is_compacted_before_it_overflows_and_keeps_its_class() {
    let mut world = World::new().await;
    (world.agent["tools"], world.substrates["inside"]["contextWindow"]) = (json!(["file_read"]), json!(3000));
    world.file("/tenders/secret.txt", format!("Pay {IBAN}"));
    world.file("/tenders/long.txt", "Nothing of note.\n".repeat(100));
    world.outside.queue([Reply::call("file_read", read("/tenders/secret.txt").1)]);
    world.inside.answer(|request| match request.contains("Notes on the work so far") {
        _ if is_compaction(request) => Reply::say("Somebody is to be paid."),
        false => Reply::call("file_read", read("/tenders/long.txt").1),
        true => Reply::say("Done."),
    });
    let _worker = world.start().await;
    let run = world.ask("Read on.").await;
    assert_eq!(run.answer.unwrap(), "Done.");

    let calls = world.inside.calls();
    let [.., compaction, last] = calls.as_slice() else { panic!() };
    assert!(is_compaction(compaction) && compaction.contains(IBAN));
    assert!(last.contains("Somebody is to be paid.") && last.contains("Read on.") && !last.contains(IBAN));
    assert_eq!(last.tool_results().len(), 1);
    assert!(
        world
            .decisions(run.run)
            .await
            .ends_with(&["confidential inside".into(), "confidential inside".into()])
    );
    assert_replays(&world, run.run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_summary_rises_with_the_class_of_a_file_that_it_stands_for() {
    let mut world = World::new().await;
    (world.agent["tools"], world.policy["tools"]) = (json!(["file_read", "ask_user"]), yaml("allow: ['*']"));
    world.agent["model"] = yaml("substrates: [inside, eu]");
    for name in ["inside", "eu"] {
        world.substrates[name]["contextWindow"] = json!(3000);
    }
    world.file("/tenders/offer.txt", "4,200");
    world.file("/tenders/long.txt", "Nothing of note.\n".repeat(100));
    world.eu.queue([Reply::call("file_read", read("/tenders/offer.txt").1)]);
    world.eu.answer(|request| match request.contains("Notes on the work so far") {
        _ if is_compaction(request) => Reply::say("The offer is 4,200."),
        false => Reply::call("file_read", read("/tenders/long.txt").1),
        true => Reply::call("ask_user", json!({"questions": [{"question": "Go on?"}]})),
    });
    let _worker = world.start().await;
    let run = world.ask("Read on.").await;
    assert_eq!((run.reason, run.class), (Some(Reason::Question), Class::Public));

    world.classify("{class: confidential, paths: [/tenders/offer.txt]}");
    world.publish().await;
    assert_eq!(world.settle(run.run, Answer::Refuse).await.phase, Phase::Succeeded);
    assert_eq!(world.decisions(run.run).await.last().unwrap(), "confidential inside");
}

#[tokio::test]
async fn the_results_of_one_reply_fit_the_window_together() {
    let mut world = inside_only().await;
    (world.agent["tools"], world.substrates["inside"]["contextWindow"]) = (json!(["file_read"]), json!(3000));
    world.file("/tenders/long.txt", "Nothing of note.\n".repeat(400));
    let and_read = |reply: Reply, _| reply.and_call("file_read", read("/tenders/long.txt").1);
    world.inside.queue([(0..6).fold(Reply::say(""), and_read)]);
    let _worker = world.start().await;
    assert_eq!(world.ask("Read all.").await.phase, Phase::Succeeded);
    let results = world.inside.calls()[1].tool_results();
    assert_eq!(results.iter().filter(|result| result.contains("Nothing of note.")).count(), 6);
}

#[tokio::test]
async fn a_budget_of_tokens_limits_each_reply_and_ends_the_run() {
    let mut world = inside_only().await;
    (world.agent["tools"], world.agent["budget"]) = (json!(["file_list"]), yaml("tokens: 1000"));
    let call = json!({"id": "a", "function": {"name": "file_list", "arguments": "{}"}});
    let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
    let reply = json!({"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 190}});
    world.inside.answer(move |_| Reply::json(&reply));
    let _worker = world.start().await;
    let run = world.ask("Go on.").await;
    assert_eq!((run.reason, run.spent.tokens), (Some(Reason::BudgetTokens), 980));
    let limits: Vec<_> =
        world.inside.calls().iter().map(|call| call.json()["max_tokens"].as_u64().unwrap()).collect();
    assert!(matches!(limits[..], [900..1000, 400..510]), "{limits:?}");
}

#[tokio::test]
async fn a_higher_tier_has_a_larger_budget_unless_the_policy_caps_the_tier() {
    for (limits, steps) in [("{budget: {steps: 33}}", 33), ("{maxAutonomy: assisted}", 30)] {
        let mut world = inside_only().await;
        (world.agent["autonomy"], world.policy["limits"]) = (json!("supervised"), yaml(limits));
        world.inside.answer(|_| Reply::call("made_up", json!({})));
        let _worker = world.start().await;
        assert_eq!(world.ask("Go on.").await.steps, steps);
    }
}

#[tokio::test]
async fn a_later_turn_has_the_earlier_ones_and_their_class() {
    let world = World::new().await;
    world.file("/matters/a.txt", "4,200");
    world.all_answer(script(&[read("a.txt")]));
    let _worker = world.start().await;
    let first = world.ask("Fee?").await;
    world.all_answer(|_| Reply::say("50,400"));
    let [namespace, agent, message, by] = ["legal", "clerk", "And a year?", "test"].map(String::from);
    let turn = Submission { namespace, agent, message, by, continues: Some(first.run), ..Default::default() };
    let second = world.stopped(world.ledger.submit(turn).await.unwrap().run).await;

    assert_eq!(world.decisions(second.run).await, ["restricted inside"]);
    let said = world.inside.calls().pop().unwrap().json()["messages"].clone();
    assert_eq!(
        [&said[1]["content"], &said[2]["content"], &said[3]["content"]],
        ["Fee?", &first.answer.unwrap(), "And a year?"]
    );
}
