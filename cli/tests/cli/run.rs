//! `run` and `runs`.

use std::{fs, os::unix::fs::PermissionsExt};

use aedile_stub::Reply;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::desk::{Desk, Ended, assert_says, object};

#[tokio::test]
async fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let desk = Desk::new().await;
    desk.script_a_review();
    let ended = desk.run("Fee?").await.exited(0);
    assert_eq!(ended.stdout, "4,200 EUR\n");
    let progress = [
        "1 public model call placed on outside",
        "3 public file_read allowed",
        "4 restricted class raised by the folder contracts",
        "5 restricted model call placed on inside",
        "Succeeded (restricted; 2 model calls, 1 tool call)",
    ];
    assert_says(&ended.stderr, &progress);
    assert_eq!(desk.run("Again --quiet").await.exited(0).stderr, "");
}

#[tokio::test]
async fn json_is_one_object_with_every_step() {
    let desk = Desk::new().await;
    desk.script_a_review();
    let report = desk.run("Fee? --json").await.json(0);
    let run = report["run"].as_str().unwrap();
    let id = |seq| format!("{run}:{seq}");
    let expected = json!({
        "run": run, "namespace": "default", "agent": "reviewer",
        "phase": "Succeeded", "class": "restricted", "answer": "4,200 EUR", "reason": null,
        "steps": [
            {"id": id(1), "kind": "inference", "class": "public", "outcome": "placed", "destination": "outside"},
            {"id": id(3), "kind": "tool", "class": "public", "outcome": "allowed", "destination": null, "tool": "file_read"},
            {"id": id(5), "kind": "inference", "class": "restricted", "outcome": "placed", "destination": "inside"},
        ],
    });
    assert_eq!(report, expected);
}

#[tokio::test]
async fn the_class_option_keeps_a_message_inside() {
    let desk = Desk::new().await;
    assert_eq!(desk.run("Hello --class confidential --json").await.json(0)["class"], "confidential");
    assert_eq!((desk.inside.calls().len(), desk.outside.calls().len()), (1, 0));
}

#[tokio::test]
async fn a_dash_reads_the_message_from_stdin() {
    let desk = Desk::new().await;
    let send = async |message: &[u8]| {
        let mut child = desk.start_run("-");
        child.stdin.take().unwrap().write_all(message).await.unwrap();
        Ended::of(child).await
    };
    send("Qual è\nil canone?".as_bytes()).await.exited(0);
    assert_eq!(desk.outside.calls()[0].user_text(), "Qual è\nil canone?");
    assert_says(&send(b"\xff").await.exited(1).stderr, &["not UTF-8"]);
    assert_says(&send(b"\n").await.exited(1).stderr, &["the message is empty"]);
}

#[tokio::test]
async fn a_model_cannot_drive_the_terminal() {
    let desk = Desk::new().await;
    let hostile = "a\x1b]0;title\x07\rb\u{9b}2J";
    desk.outside.answer(move |_| Reply::say(hostile));
    assert_eq!(desk.run("Hello").await.exited(0).stdout, "a\\u{1b}]0;title\\u{7}\\rb\\u{9b}2J\n");
    let logs = desk.aedile(&format!("logs {}", desk.latest_run().await)).await.exited(0);
    let report = desk.run("Hello --json").await;
    for text in [&logs.stdout, &report.stdout] {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
    assert_eq!(report.json(0)["answer"], hostile);
}

#[tokio::test]
async fn closed_pipes_change_nothing() {
    let desk = Desk::new().await;
    let mut child = desk.start_run("Hello");
    drop((child.stdout.take(), child.stderr.take()));
    Ended::of(child).await.exited(0);
    assert_eq!(desk.aedile("runs --json").await.json(0)[0]["phase"], "Succeeded");
}

#[tokio::test]
async fn a_repeated_key_gives_the_first_answer_again() {
    let desk = Desk::new().await;
    let first = desk.run("Hello --idempotency-key k --json").await.json(0);
    assert_eq!(desk.run("Hello --idempotency-key k --json").await.json(0), first);
    assert_eq!(desk.outside.calls().len(), 1);
    desk.run("Goodbye --idempotency-key k").await.exited(1);
}

#[tokio::test]
async fn a_substrates_refusal_fails_the_run_and_is_shown() {
    let desk = Desk::new().await;
    desk.inside.answer(|_| Reply::status(400).body(r#"{"error": {"message": "no such model"}}"#));
    let ended = desk.run("Hello --class restricted").await.exited(3);
    assert_says(&ended.stderr, &["failed: it rejected the request", "Failed", "no such model"]);
    assert_eq!(ended.stdout, "");
}

#[tokio::test]
async fn the_catalog_is_stored_privately_and_secrets_are_not() {
    let mut desk = Desk::new().await;
    let secret = "made-up-key-for-this-test";
    let endpoint = json!({"baseUrl": desk.outside.url(), "model": "m", "apiKeySecretRef": {"name": "api", "key": "key"}});
    desk.more = vec![
        object("Substrate", "keyed", json!({"jurisdiction": "us", "maxClass": "public", "openai": endpoint})),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api"}, "stringData": {"key": secret}}),
    ];
    desk.policy["placement"][0]["allow"] = json!(["keyed"]);
    desk.run("Hello").await.exited(0);
    assert!(desk.outside.saw(secret));

    desk.aedile("run reviewer Hello --class restricted").await.exited(0);
    desk.aedile("run reviewer Hello").await.exited(6);
    assert_eq!(fs::metadata(desk.path("state")).unwrap().permissions().mode() & 0o777, 0o700);
    for file in fs::read_dir(desk.path("state"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(secret), "{}", file.display());
    }
}

#[tokio::test]
async fn several_commands_share_a_new_state_folder() {
    let desk = Desk::new().await;
    desk.outside.answer(|request| Reply::say(request.user_text()));
    desk.write_manifests();
    let children: Vec<_> =
        (0..6).map(|n| desk.start(&format!("run -f all.yaml reviewer number-{n}"))).collect();
    for (n, child) in children.into_iter().enumerate() {
        assert_eq!(Ended::of(child).await.exited(0).stdout, format!("number-{n}\n"));
    }
    assert_eq!(desk.outside.calls().len(), 6);
    assert_says(&desk.aedile("verify").await.exited(0).stdout, &["6 runs"]);
    assert_eq!(fs::read_dir(desk.path("state/nodes")).unwrap().count(), 0);
}

#[tokio::test]
async fn runs_are_listed_newest_first_and_by_namespace() {
    let desk = Desk::new().await;
    desk.run("One").await.exited(0);
    desk.run("Two --class internal").await.exited(0);
    let table = desk.aedile("runs").await.exited(0).stdout;
    assert_says(
        &table,
        &["RUN NAMESPACE AGENT", "default reviewer Succeeded internal 1", "Succeeded public 1"],
    );

    let newest = desk.aedile("runs --limit 1 --json").await;
    assert_says(&newest.stderr, &["older runs"]);
    let newest = newest.json(0);
    assert_eq!((newest.as_array().unwrap().len(), &newest[0]["class"]), (1, &json!("internal")));
    assert!(newest[0].get("steps").is_none());
    assert_eq!(desk.aedile("runs -n other --json").await.json(0), json!([]));
    assert_eq!(desk.aedile("runs -n other -A --json").await.json(0).as_array().unwrap().len(), 2);
}
