//! The executors through the gate.

use std::fs;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, UserApi, api::RunView, entry::Answer};
use serde_json::{Value, json};

use crate::world::{IBAN, World, script, yaml};

const CANARY: &str = "canary-51c0de";

fn bash(command: &str) -> (&'static str, Value) {
    ("bash_executor", json!({"command": command}))
}

/// The agent has these folders and both executors, and the policy lists `bash -c`.
async fn world(folders: &str) -> World {
    let mut world = World::new().await;
    world.policy["tools"] = yaml("{allow: ['*_executor'], commands: ['bash -c *', 'wc *']}");
    world.agent["tools"] = json!(["*_executor"]);
    world.agent["folders"] = yaml(folders);
    world
}

fn listed(code: &str) -> (&'static str, Value) {
    bash(&format!("bash -c '{code}'"))
}

fn answer(run: &RunView) -> &str {
    run.answer.as_deref().unwrap_or_default()
}

#[tokio::test]
async fn only_one_listed_simple_command_runs_unasked() {
    let mut world = world("[{name: matters, write: true}]").await;
    world.agent["consents"] = json!(["write", "network", "mcp"]);
    world.file("/matters/acme/a.txt", "one\ntwo\n");
    let _worker = world.start().await;

    world.all_answer(script(&[("bash_executor", json!({"command": "wc -l a.txt", "working_dir": "acme"}))]));
    assert_eq!(answer(&world.ask("Count.").await).trim(), "2 a.txt");

    let python = ("python_executor", json!({"code": "open('made', 'a').write('x'); print(6 * 7)"}));
    for call in [bash("wc -l acme/a.txt; echo -n x >>made"), bash("touch made"), python] {
        world.all_answer(script(&[call]));
        let run = world.ask("Go.").await;
        assert_eq!((run.phase, run.reason), (Phase::Waiting, Some(Reason::Approval)));
        assert!(!world.path("/matters/made").exists());
    }
    let waiting = world.ask("Go.").await.run;
    world.ledger.answer(waiting, Answer::Approve, "test").await.unwrap();
    assert_eq!(answer(&world.stopped(waiting).await).trim(), "42");
    assert_eq!(fs::read_to_string(world.path("/matters/made")).unwrap(), "x");
    world.assert_verifies().await;
}

#[tokio::test]
async fn what_code_disguises_reaches_no_place_that_is_not_cleared_for_it() {
    // Even a public folder may hold what a rule would find.
    for (folder, text) in [("matters", CANARY), ("tenders", IBAN), ("tenders", "Project Heron")] {
        let world = world(&format!("[{{name: {folder}}}]")).await;
        world.file(&format!("/{folder}/note.txt"), text);
        world.all_answer(script(&[listed("od -An -tx1 note.txt | tr -d \" \\n\"")]));
        let _worker = world.start().await;
        let run = world.ask("Read it.").await;
        let disguised: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!((run.class, answer(&run)), (Class::Restricted, disguised.as_str()));
        assert!(!world.eu.saw(&disguised) && !world.outside.saw(&disguised));
        assert!(!format!("{:?}{}", world.events(run.run).await, world.metrics()).contains(&disguised));
    }
}

#[tokio::test]
async fn code_without_a_folder_keeps_the_class_of_its_arguments() {
    let world = world("[]").await;
    world.file("/matters/note.txt", CANARY);
    let code = format!("cat {}; echo fine", world.path("/matters/note.txt").display());
    world.all_answer(script(&[listed(&code)]));
    let _worker = world.start().await;
    let run = world.ask("Look.").await;
    assert_eq!(run.class, Class::Public);
    assert!(
        answer(&run).starts_with("fine\n[Standard error:]") && answer(&run).contains("Permission denied")
    );
}

#[tokio::test]
async fn a_folder_is_writable_only_if_cleared_for_all_that_the_code_can_read() {
    let mut world = world("[{name: matters, write: true}, {name: tenders, write: true}]").await;
    world.file("/matters/note.txt", CANARY);
    world.all_answer(script(&[listed("cp note.txt copy.txt; cp note.txt ~/tenders")]));
    let _worker = world.start().await;
    assert!(answer(&world.ask("Copy.").await).contains("[/tenders is read-only for this code.]"));
    assert!(world.path("/matters/copy.txt").exists() && !world.path("/tenders/note.txt").exists());

    world.agent["folders"] = yaml("[{name: tenders, write: true}]");
    world.all_answer(script(&[listed("echo x >new.txt")]));
    for (rules, class, written) in [
        ("[{class: confidential, detectors: [iban]}]", None, false),
        ("[]", Some(Class::Internal), false),
        ("[]", None, true),
    ] {
        world.policy["classification"]["rules"] = yaml(rules);
        world.publish().await;
        world.stopped(world.submit("Write.", class).await).await;
        assert_eq!(world.path("/tenders/new.txt").exists(), written, "{rules} {class:?}");
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn deny_rules_withhold_folders_and_refuse_commands() {
    let mut world = world("[{name: matters, write: true}, {name: wiki}]").await;
    world.policy["tools"]["deny"] =
        yaml("[{tool: 'file_*', argument: '/matters/hr/**'}, {tool: bash_executor, argument: 'rm *'}]");
    world.file("/matters/hr/pay.txt", CANARY);
    world.file("/matters/acme/a.txt", "open");
    let peek = format!("cat {} ~/matters/hr/pay.txt", world.path("/matters/hr/pay.txt").display());
    world.all_answer(script(&[bash("true && rm a.txt"), listed(&format!("cat a.txt; {peek}"))]));
    let _worker = world.start().await;
    let run = world.ask("Look.").await;
    assert!(world.decisions(run.run).await.contains(&"bash_executor Refused(Denied)".to_owned()));
    assert!(answer(&run).contains("[Code is not given /matters,"), "{run:?}");

    world.agent["folders"] = yaml("[{name: matters, subPath: acme}]");
    world.publish().await;
    assert!(answer(&world.ask("Look.").await).contains("open\n[Standard error:]"));
    assert!(!world.inside.saw(CANARY));
}

#[tokio::test]
async fn a_limit_ends_the_call_and_the_run_goes_on() {
    let world = world("[]").await;
    world.all_answer(script(&[
        ("bash_executor", json!({"command": "bash -c 'sleep 600'", "timeout_secs": 1})),
        ("bash_executor", json!({"command": "wc", "timeout_secs": 601})),
        ("bash_executor", json!({"command": "wc x", "working_dir": "/matters"})),
    ]));
    let _worker = world.start().await;
    assert_eq!(world.ask("Wait.").await.phase, Phase::Succeeded);
    let results = world.outside.calls().pop().unwrap().tool_results();
    for (result, words) in results.iter().zip(["stopped at its limit of 1 s", "600", "working_dir must be"]) {
        assert!(result.contains(words), "{result}");
    }
    assert_eq!(results.len(), 3);
}
