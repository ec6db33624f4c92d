//! Runs that stop short of an answer, and the ways to continue them.

use aedile_stub::Reply;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::process::Child;

use crate::desk::{Desk, Ended, assert_says};

/// A run whose first model call has arrived and will never be answered.
async fn stuck(desk: &Desk) -> Child {
    desk.outside.queue([Reply::hang()]);
    let child = desk.start_run("Hello --json");
    desk.outside.wait_for_calls(1).await;
    child
}

async fn signal(child: Child, signal: Signal) -> Ended {
    kill_process(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    Ended::of(child).await
}

#[tokio::test]
async fn a_held_run_names_the_command_that_continues_it() {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.inside.down().await;
    let held = desk.run("Fee?").await.exited(6);
    assert_says(&held.stderr, &["held: every permitted substrate is down", "Held"]);

    desk.inside.up().await;
    let (_, suggested) = held.stderr.split_once("To continue:  aedile ").unwrap();
    let resumed = Ended::of(desk.bare(suggested).spawn().unwrap()).await.exited(0);
    assert_eq!(resumed.stdout, "4,200 EUR\n");
    assert_eq!(desk.outside.calls().len(), 1);
}

#[tokio::test]
async fn a_timeout_leaves_a_queued_run_to_be_resumed() {
    let mut desk = Desk::new().await;
    desk.policy["placement"][1]["onUnavailable"] = json!("queue");
    desk.inside.down().await;
    desk.run("Hello --class restricted --timeout 300ms --json").await.json(4);
    desk.inside.up().await;
    assert_eq!(desk.aedile(&format!("resume {}", desk.latest_run().await)).await.exited(0).stdout, "ok\n");
}

#[tokio::test]
async fn ctrl_c_cancels_the_run() {
    let desk = Desk::new().await;
    assert_eq!(signal(stuck(&desk).await, Signal::INT).await.json(5)["phase"], "Cancelled");
    let again = desk.aedile(&format!("resume {}", desk.latest_run().await)).await.exited(5);
    assert_says(&again.stderr, &["Cancelled"]);
    assert_eq!(desk.outside.calls().len(), 1);
}

#[tokio::test]
async fn a_termination_request_leaves_the_run_to_be_resumed() {
    let desk = Desk::new().await;
    signal(stuck(&desk).await, Signal::TERM).await.json(4);
    desk.aedile(&format!("resume {}", desk.latest_run().await)).await.exited(0);
}

#[tokio::test]
async fn another_command_can_cancel_it() {
    let desk = Desk::new().await;
    let child = stuck(&desk).await;
    let cancelled = desk.aedile(&format!("cancel {}", desk.latest_run().await)).await.exited(0);
    assert_says(&cancelled.stdout, &["is Cancelled"]);
    Ended::of(child).await.json(5);
}

#[tokio::test]
async fn resume_does_not_wait_for_a_killed_commands_lease() {
    let desk = Desk::new().await;
    signal(stuck(&desk).await, Signal::KILL).await;
    // With a lease that never ends, only knowing of the death can free the run.
    assert_eq!(desk.database().execute("UPDATE nodes SET expires = $1", [i64::MAX]), Ok(1));
    assert_eq!(desk.aedile(&format!("resume {}", desk.latest_run().await)).await.exited(0).stdout, "ok\n");
}

#[tokio::test]
async fn a_killed_commands_run_is_taken_over_and_only_by_a_command_that_drives() {
    let desk = Desk::new().await;
    signal(stuck(&desk).await, Signal::KILL).await;
    let run = desk.latest_run().await;
    for reading in [format!("why {run}"), format!("logs {run}"), "verify".into(), "audit".into()] {
        desk.aedile(&reading).await.exited(0);
    }
    assert_says(&desk.aedile("status").await.exited(3).stdout, &["1 run left by its command", "resume RUN"]);
    assert_eq!(desk.outside.calls().len(), 1);

    assert_eq!(desk.aedile(&format!("resume {run}")).await.exited(0).stdout, "ok\n");
    assert_eq!(std::fs::read_dir(desk.path("state/nodes")).unwrap().count(), 0);
    desk.aedile("verify").await.exited(0);
}
