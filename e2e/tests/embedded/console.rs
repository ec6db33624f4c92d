//! The console in real Chromium. This sets the scene, and `console/tests/` plays it.

use std::{fs, process::Stdio};

use aedile_e2e::{CANARY, Call, auditor, binary, manifest, repository};
use aedile_stub::{Reply, Request};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::workspace::Workspace;

fn model(request: &Request) -> Reply {
    let (whole, said) = (request.json(), |message: &Value| message["content"].as_str().map(str::to_owned));
    let messages = whole["messages"].as_array().expect("messages");
    let asked: Vec<_> = messages.iter().filter(|it| it["role"] == "user").filter_map(said).collect();
    let steps =
        [("Read the first", json!([])), ("Read the second", json!([])), ("Compare them", json!([1, 2]))];
    match asked.last().expect("a user's message").as_str() {
        "read contract.txt" if request.contains("4,200") => Reply::say("The monthly fee is **4,200 EUR**."),
        "Sum it up" => Reply::say(format!(
            "The fee is **4,200 EUR** a month.\n\n| Turn | You said |\n|---|---|\n| 1 | {} |",
            asked[0]
        )),
        last if let Some(answer) = last.strip_prefix("Repeat: ") => Reply::say(answer),
        last if last.contains("strict critic") => Reply::say(r#"{"feedback": "", "passed": true}"#),
        last if last.contains("Make a plan") => {
            let steps = steps.map(|(task, needs)| json!({"task": task, "needs": needs}));
            Reply::say(json!({"steps": steps}).to_string())
        }
        _ => auditor(request),
    }
}

#[tokio::test]
async fn people_use_the_console_in_a_browser() {
    let mut workspace = Workspace::new().await;
    let workflow = workspace.team.add_fee_audit();
    let team = &workspace.team;
    [&team.inside, &team.outside].into_iter().for_each(|stub| stub.answer(model));
    let agents = [
        ("clerk", "consents", json!([])),
        ("drafter", "model", json!({"substrates": ["legal-outside"]})),
        ("planner", "planning", json!("always")),
    ]
    .map(|(name, field, value)| {
        let mut agent = team.agent.clone();
        (agent["metadata"]["name"], agent["spec"][field]) = (name.into(), value);
        agent
    });
    let (file, state, drafts) =
        (workspace.path("team.yaml"), workspace.path("state"), workspace.path(&team.name));
    fs::write(&file, manifest(&[team.objects(), workflow.into(), agents.into()].concat())).unwrap();
    fs::create_dir(&drafts).unwrap();

    let mut serve = Command::new(binary());
    serve.args(["serve", "--json", "--namespace", "legal", "--listen", "127.0.0.1:0", "--state"]).arg(&state);
    let mut server = serve.arg("-f").arg(file).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let announced: Value = line.parse().unwrap();

    let browser =
        Call::new(repository("e2e/console/test.sh")).env("ORIGIN", announced["url"].as_str().unwrap());
    let browser =
        browser.env("TOKEN", fs::read_to_string(state.join("token")).unwrap()).env("AEDILE", binary());
    println!("{}", browser.env("STATE", state).env("DRAFTS", drafts).ok().await);
    assert!(!team.outside.saw(CANARY));
}
