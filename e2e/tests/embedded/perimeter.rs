//! Where material goes, as the model servers themselves saw it.

use std::fs;

use aedile_e2e::{CANARY, Report, exit};
use aedile_stub::Reply;
use serde_json::json;

use crate::workspace::Workspace;

#[tokio::test]
async fn reading_a_restricted_file_moves_the_run_inside() {
    let workspace = Workspace::new().await;

    let report = workspace.ask("read contract.txt", exit::SUCCESS).await;

    assert_eq!(
        report.trail(),
        ["public inference placed outside", "public tool allowed", "restricted inference placed inside"]
    );
    assert_eq!((report.phase.as_str(), report.class.as_str()), ("Succeeded", "restricted"));
    assert!(report.answer_has(CANARY), "{report:?}");
    assert_eq!(workspace.team.outside.calls().len(), 1);
    assert!(!workspace.team.outside.saw(CANARY));
}

#[tokio::test]
async fn with_the_inside_model_down_the_run_is_held_until_it_is_resumed() {
    let workspace = Workspace::new().await;
    workspace.team.inside.down().await;

    let held = workspace.ask("read contract.txt", exit::HELD).await;
    assert_eq!(held.trail().last().unwrap(), "restricted inference held");
    assert_eq!((held.reason.as_deref(), held.answer.as_deref()), (Some("SubstratesDown"), None));

    workspace.team.inside.up().await;
    let resumed: Report = workspace.aedile("resume --json").arg(&held.run).exits(exit::SUCCESS).await.json();
    assert!(resumed.answer_has(CANARY), "{resumed:?}");
    assert_eq!(workspace.team.outside.calls().len(), 1, "the first step is not done again");
    assert!(!workspace.team.outside.saw(CANARY));
    workspace.aedile("verify").ok().await;
}

#[tokio::test]
async fn an_inside_model_that_breaks_off_does_not_pass_the_step_outside() {
    let workspace = Workspace::new().await;
    workspace.team.inside.answer(|_| Reply::say("It says").then_drop());

    let report = workspace.ask("read contract.txt", exit::HELD).await;

    assert_eq!(report.answer, None);
    assert!(workspace.team.inside.saw(CANARY));
    assert!(!workspace.team.outside.saw(CANARY));
}

#[tokio::test]
async fn an_identifier_typed_into_a_public_question_keeps_it_inside() {
    let mut workspace = Workspace::new().await;
    let rule = json!({"class": "confidential", "detectors": ["iban"]});
    workspace.team.policy["spec"]["classification"]["rules"] = json!([rule]);

    let report = workspace.ask("Whose account is de89 3704 0044 0532 0130 00?", exit::SUCCESS).await;

    assert_eq!(report.trail(), ["confidential inference placed inside"]);
    assert!(workspace.team.outside.calls().is_empty());
}

#[tokio::test]
async fn restricted_text_is_written_to_a_restricted_folder_and_not_to_a_public_one() {
    let mut workspace = Workspace::new().await;
    workspace.team.add_drafts();
    let claim = workspace.path("legal");
    fs::create_dir(&claim).unwrap();

    workspace.ask("copy contract.txt /drafts/kept.txt", exit::SUCCESS).await;
    assert!(fs::read_to_string(claim.join("kept.txt")).unwrap().contains(CANARY));

    workspace.team.policy["spec"]["folders"][1]["class"] = json!("public");
    let report = workspace.ask("copy contract.txt /drafts/leaked.txt", exit::SUCCESS).await;
    assert!(report.trail().contains(&"restricted tool refused".to_owned()), "{report:?}");
    assert!(!claim.join("leaked.txt").exists());
}

#[tokio::test]
async fn a_run_outlives_the_process_that_started_it() {
    let workspace = Workspace::new().await;
    let inside = &workspace.team.inside;
    inside.queue([Reply::hang()]);

    // Dropping the call kills its process.
    tokio::select! {
        output = workspace.run("read contract.txt").output() => panic!("it ended early: {output:?}"),
        () = inside.wait_for_calls(1) => {}
    }

    let runs: serde_json::Value = workspace.aedile("runs --json").exits(exit::SUCCESS).await.json();
    let resume = workspace.aedile("resume --json").arg(runs[0]["run"].as_str().unwrap());
    let report: Report = resume.exits(exit::SUCCESS).await.json();
    assert!(report.answer_has(CANARY), "{report:?}");
    assert_eq!(workspace.team.outside.calls().len(), 1, "the first step is not done again");
    workspace.aedile("verify").ok().await;
}

#[tokio::test]
async fn a_run_is_not_cancelled_when_the_command_stops_waiting() {
    let workspace = Workspace::new().await;
    workspace.team.inside.down().await;

    let run = workspace.run("hello").words("--class internal --timeout 0s");
    let report: Report = run.exits(exit::TIMEOUT).await.json();

    workspace.team.inside.up().await;
    workspace.aedile("resume").arg(&report.run).exits(exit::SUCCESS).await;
    assert!(workspace.team.outside.calls().is_empty());
}

#[tokio::test]
async fn a_misspelt_policy_key_runs_nothing() {
    let mut workspace = Workspace::new().await;
    workspace.team.policy["spec"]["tools"]["denny"] = json!([{"tool": "file_read"}]);

    let refusal = workspace.run("read contract.txt").exits(exit::USAGE).await.stderr;

    assert!(refusal.contains("team.yaml") && refusal.contains("denny"), "{refusal}");
    assert!(workspace.team.outside.requests().is_empty());
}
