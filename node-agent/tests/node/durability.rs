//! Nothing happens unrecorded, and nothing that was recorded is lost or done twice.

use std::{fs, time::Duration};

use aedile_crds::Phase;
use aedile_ledger::{Entry, Event, Reason, UserApi, entry::Answer};
use aedile_stub::{Latch, Reply};
use serde_json::json;

use crate::world::{World, read, script, write};

const SHORT_LEASE: Duration = Duration::from_secs(1);

fn is_inference(entry: &Entry) -> bool {
    matches!(entry.event, Event::Inference { .. })
}

fn is_tool(entry: &Entry) -> bool {
    matches!(entry.event, Event::Tool { .. })
}

/// In a run of one model call and one tool call, the entries are: submitted, inference, result, tool, result.
fn is_tool_result(entry: &Entry) -> bool {
    entry.seq == Some(4)
}

#[tokio::test]
async fn without_the_ledger_no_model_is_called_and_no_tool_runs() {
    let world = World::new().await;
    world.all_answer(script(&[write("/tenders/out.txt", "Hello")]));
    let worker = world.start().await;
    worker.link.cut_at(is_inference);
    let run = world.submit("Write.", None).await;
    worker.link.until_stuck().await;
    assert!(world.outside.calls().is_empty());

    worker.link.cut_at(is_tool);
    worker.link.mend();
    worker.link.until_stuck().await;
    assert!(world.outside.calls().len() == 1 && !world.path("/tenders/out.txt").exists());

    worker.link.mend();
    assert_eq!(world.stopped(run).await.phase, Phase::Succeeded);
    assert!(world.path("/tenders/out.txt").exists());
    world.assert_verifies().await;
}

#[tokio::test]
async fn another_node_takes_over_and_reads_again_what_was_cut_short() {
    let world = World::with_lease(SHORT_LEASE).await;
    world.file("/matters/contract.txt", "4,200 EUR");
    world.all_answer(script(&[read("contract.txt")]));
    let first = world.start().await;
    first.link.cut_at(is_tool_result);
    let run = world.submit("What is the fee?", None).await;
    first.link.until_stuck().await;

    let _second = world.start().await;
    assert!(world.stopped(run).await.answer.unwrap().contains("4,200"));
    first.link.mend();
    first.node.shutdown().await;
    let decisions = ["public outside", "file_read Allowed", "file_read Allowed", "restricted inside"];
    assert_eq!(world.decisions(run).await, decisions);
    assert_eq!((world.outside.calls().len(), world.inside.calls().len()), (1, 1));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_write_with_no_recorded_result_waits_for_a_person() {
    for (answer, written_again) in [(Answer::Done, false), (Answer::Redo, true)] {
        let world = World::with_lease(SHORT_LEASE).await;
        world.all_answer(script(&[write("/tenders/out.txt", "Hello")]));
        let first = world.start().await;
        first.link.cut_at(is_tool_result);
        let run = world.submit("Write.", None).await;
        first.link.until_stuck().await;
        fs::remove_file(world.path("/tenders/out.txt")).unwrap();

        let _second = world.start().await;
        let waiting = world.stopped(run).await;
        assert_eq!((waiting.phase, waiting.reason), (Phase::Waiting, Some(Reason::UnknownOutcome)));
        assert!(!world.path("/tenders/out.txt").exists());
        world.ledger.answer(run, answer, "test").await.unwrap();
        assert_eq!(world.stopped(run).await.phase, Phase::Succeeded);
        assert_eq!(world.path("/tenders/out.txt").exists(), written_again);
        world.assert_verifies().await;
    }
}

#[tokio::test]
async fn a_node_that_drains_records_the_step_in_flight_and_begins_no_other() {
    let world = World::new().await;
    let latch = Latch::default();
    world.outside.queue([Reply::call("file_list", json!({"dir": "/tenders"})).held_by(&latch)]);
    let first = world.start().await;
    let run = world.submit("List.", None).await;
    world.outside.wait_for_calls(1).await;
    tokio::join!(first.node.shutdown(), async { latch.release() });
    assert_eq!(world.decisions(run).await, ["public outside"]);

    let _second = world.start().await;
    assert_eq!(world.stopped(run).await.phase, Phase::Succeeded);
    assert_eq!(world.decisions(run).await, ["public outside", "file_list Allowed", "public outside"]);
}
