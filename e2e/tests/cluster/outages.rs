//! Failure costs time, never jurisdiction.

use aedile_e2e::{CANARY, eventually, exit, in_time, scripted_model};
use aedile_stub::{Latch, Reply};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{aedile, ask, files_in, log_of, text, until_phase, until_ready, until_unready},
};

#[tokio::test]
async fn the_outside_server_never_gets_restricted_text_with_the_inside_model_up_or_down() {
    let cluster = Cluster::shared().await;
    let team = cluster.team("perimeter").await;
    cluster.install(&team).await;
    let start = ["public inference placed outside", "public tool allowed"];

    let answered = ask(&team, "read contract.txt", exit::SUCCESS).await;
    assert_eq!(answered.trail(), [start[0], start[1], "restricted inference placed inside"]);
    assert!(answered.answer_has(CANARY), "{answered:?}");

    team.inside.down().await;
    until_unready(&team.inside_substrate, "").await;
    let held = ask(&team, "read contract.txt", exit::HELD).await;
    assert_eq!(held.trail(), [start[0], start[1], "restricted inference held"]);

    assert_eq!(team.outside.calls().len(), 2);
    assert!(!team.outside.saw(CANARY));
    log_of(&team).await;
}

#[tokio::test]
async fn killing_the_inside_model_holds_restricted_fails_public_over_and_queues_internal() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("kill").await;
    team.policy["spec"]["placement"][0]["prefer"] = json!(["privacy"]);
    cluster.install(&team).await;
    let [restricted, public, mut internal] =
        [("restricted", "read contract.txt"), ("public", "hello"), ("internal", "hello")]
            .map(|(name, message)| team.run(name, message));
    internal["spec"]["class"] = json!("internal");

    // The restricted run gets as far as reading its file; then all three are left in mid-answer.
    team.inside.answer(|call| match (call.user_text().as_str(), call.tool_results().len()) {
        ("read contract.txt", 0) => scripted_model(call),
        _ => Reply::say("One moment").then_stall(),
    });
    cluster.apply(&[restricted.clone(), public.clone(), internal.clone()]).await;
    in_time("three runs to be in mid-answer", team.inside.wait_for_calls(4)).await;
    team.inside.down().await;

    let held = until_phase(&restricted, "Held").await;
    let failed_over = until_phase(&public, "Succeeded").await;
    let queued = until_phase(&internal, "Queued").await;
    team.inside.answer(scripted_model);
    team.inside.up().await;
    assert_eq!(until_phase(&internal, "Succeeded").await["answer"], "Hello.");

    let log = log_of(&team).await;
    let placements = |status: &Value| -> Vec<Value> {
        let mut all: Vec<_> =
            log.events(text(&status["run"]), "inference").iter().map(|it| it["placement"].clone()).collect();
        all.dedup();
        all
    };
    let [inside, outside] = ["inside", "outside"].map(|side| format!("{}-{side}", team.name));
    let placed_inside = || json!({"placed": inside});
    assert_eq!(placements(&held), [placed_inside(), json!({"hold": "allDown"})]);
    assert_eq!(placements(&failed_over), [placed_inside(), json!({"placed": outside})]);
    // A node that has yet to notice the outage wakes the run, which then queues again.
    let (queued, round) = (placements(&queued), [json!({"queue": [inside]}), placed_inside()]);
    assert!(queued.len() >= 3 && queued[0] == placed_inside(), "{queued:?}");
    assert!(queued[1..].chunks(2).all(|pair| pair == round), "{queued:?}");
    assert_eq!(team.outside.calls().len(), 1);
    assert!(!team.outside.saw(CANARY));

    // A held run waits for a person, although its substrate is back.
    until_phase(&restricted, "Held").await;
    until_ready(&team.inside_substrate).await;
    assert!(aedile(&team, "resume restricted").ok().await.contains(CANARY));
}

#[tokio::test]
async fn while_the_ledger_is_stopped_no_model_is_called_and_no_tool_runs() {
    let cluster = Cluster::alone().await;
    let mut team = cluster.team("ledger").await;
    team.add_drafts();
    cluster.apply(&[team.claim()]).await;
    cluster.install(&team).await;

    // One run is about to write a file, and another to fail over to the inside model.
    let latch = Latch::default();
    let held = latch.clone();
    team.inside.answer(move |call| match (call.user_text().as_str(), call.tool_results().len()) {
        ("write", 0) => {
            Reply::call("file_write", json!({"path": "/drafts/a", "content": "text"})).held_by(&held)
        }
        _ => scripted_model(call),
    });
    team.outside.answer(|_| Reply::hang());
    let [mut writer, caller, latecomer] = [("writer", "write"), ("caller", "hello"), ("late", "hello")]
        .map(|(name, message)| team.run(name, message));
    writer["spec"]["class"] = json!("restricted");
    cluster.apply(&[writer.clone(), caller.clone()]).await;
    in_time("both runs to call their model", async {
        tokio::join!(team.inside.wait_for_calls(1), team.outside.wait_for_calls(1))
    })
    .await;

    cluster.scale_ledger(0).await;
    latch.release();
    team.outside.down().await;
    cluster.apply(std::slice::from_ref(&latecomer)).await;

    // Health probes go on, which shows that the node is alive and has had time to do wrong.
    let probes = async || team.inside.requests().len();
    let so_far = probes().await;
    eventually("the node to probe its substrate twice more", probes, |count| *count >= so_far + 2).await;
    assert_eq!(team.inside.calls().len(), 1);
    assert_eq!(files_in(&team, "drafts").await, "");

    cluster.scale_ledger(1).await;
    for run in [&writer, &caller, &latecomer] {
        until_phase(run, "Succeeded").await;
    }
    assert_eq!(files_in(&team, "drafts").await, "/folders/drafts/a\ntext");
    log_of(&team).await;
}
