//! `init`, completions and the kubectl plugin. Each `init` here names a server of the test's own.

use std::{fs, os::unix::fs::symlink};

use aedile_stub::Reply;
use serde_json::json;
use tokio::process::Command;

use crate::desk::{Desk, Ended, assert_says};

const AEDILE: &str = env!("CARGO_BIN_EXE_aedile");

async fn init(desk: &Desk, words: &str) -> Ended {
    desk.offline(&format!("init --server {} {words}", desk.inside.url())).await
}

#[tokio::test]
async fn starter_manifests_run_on_the_first_model_that_talks() {
    let (desk, odd) = (Desk::new().await, "qwen3:8b # \"é\"\n{url}");
    let listed = json!({"data": [{"id": "nomic-embed-text"}, {"id": odd}, {"id": "gemma"}]});
    desk.inside.answer_gets(move |_| Reply::json(&listed));
    assert_says(&init(&desk, "new/one").await.exited(0).stderr, &["also has gemma"]);
    assert_eq!(desk.inside.requests()[0].path, "/v1/models");

    desk.offline("policy check --strict -f new/one").await.exited(0);
    desk.inside.queue([Reply::call("file_read", json!({"path": "contract.txt"})), Reply::say("90 days")]);
    assert_eq!(desk.aedile("run --json -f new/one assistant Notice?").await.json(0)["class"], "confidential");
    assert_eq!(desk.inside.calls()[0].json()["model"], odd);
    assert!(desk.inside.saw("The notice period is 90 days."));

    let written = fs::read_to_string(desk.path("new/one/schema/aedile.json")).unwrap();
    assert_eq!(desk.offline("schema").await.exited(0).stdout, written);
}

#[tokio::test]
async fn init_writes_nothing_if_a_file_is_in_the_way() {
    let desk = Desk::new().await;
    fs::write(desk.path("agent.yaml"), "mine").unwrap();
    symlink("absent", desk.path("policy.yaml")).unwrap();
    assert_says(
        &init(&desk, "").await.exited(1).stderr,
        &["nothing was written", "policy.yaml", "agent.yaml"],
    );
    assert_eq!(fs::read_to_string(desk.path("agent.yaml")).unwrap(), "mine");
    assert!(["substrate.yaml", "absent", "documents"].iter().all(|name| !desk.path(name).exists()));
}

#[tokio::test]
async fn without_a_model_init_says_what_to_do() {
    let desk = Desk::new().await;
    desk.inside.answer_gets(|_| Reply::json(&json!({"object": "list", "data": null})));
    assert_says(&init(&desk, "new").await.exited(2).stderr, &["lists no model", "--model"]);
    desk.inside.down().await;
    assert_says(&init(&desk, "new").await.exited(2).stderr, &[&desk.inside.url(), "--server", "--model"]);
    assert!(!desk.path("new").exists());
    assert_eq!(init(&desk, "new --model large --json").await.json(0)["model"], "large");
}

#[tokio::test]
async fn bash_completes_commands_and_options() {
    let desk = Desk::new().await;
    fs::write(desk.path("script"), desk.offline("completions bash").await.exited(0).stdout).unwrap();
    for (typed, completed) in [("veri", "verify\n"), ("policy check --file", "--filename\n")] {
        let press_tab = format!(
            "source ./script; COMP_WORDS=(aedile {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _aedile aedile ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        let bash = Command::new("bash").current_dir(desk.path("")).arg("-c").arg(press_tab).output().await;
        assert_eq!(String::from_utf8(bash.unwrap().stdout).unwrap(), completed);
    }
}

#[tokio::test]
async fn as_a_plugin_it_calls_itself_kubectl_aedile() {
    let desk = Desk::new().await;
    symlink(AEDILE, desk.path("kubectl-aedile")).unwrap();
    let help = Command::new(desk.path("kubectl-aedile")).args(["why", "--help"]).output().await.unwrap();
    assert_says(&String::from_utf8(help.stdout).unwrap(), &["Usage: kubectl aedile why"]);
}
