//! The official Python clients against `aedile serve`, with scripted servers and the real model behind it.

use std::{env, fs, process::Stdio};

use aedile_e2e::{Call, binary, llama_server_folder, manifest, model, object, repository};
use aedile_stub::{Reply, Request};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::workspace::Workspace;

fn reader(request: &Request) -> Reply {
    match request.tool_results().last() {
        Some(text) => Reply::say(text),
        None if request.user_text() == "Hi" => Reply::say("Hello."),
        None => Reply::call("file_read", json!({"path": "contract.txt"})),
    }
}

#[tokio::test]
async fn the_official_clients_work_unchanged() {
    let python = Call::new(repository("e2e/clients/install.sh")).ok().await;
    let mut workspace = Workspace::new().await;
    let (team, model) = (&mut workspace.team, model());
    [&team.inside, &team.outside].into_iter().for_each(|stub| stub.answer(reader));
    let inside = team.inside_substrate["spec"].as_object_mut().unwrap();
    let endpoint = inside.remove("openai").unwrap();
    inside.insert("anthropic".into(), endpoint);
    team.agent["spec"]["exposed"] = true.into();

    let weights = json!({"path": model.file_name().unwrap().to_str(), "volume": {"hostPath": {"path": model.parent()}}});
    let real = [("smol", "tools", json!([])), ("vectors", "embeddings", json!(["--pooling", "mean"]))].map(|(name, can, args)| {
        team.policy["spec"]["placement"][0]["allow"].as_array_mut().unwrap().push(name.into());
        let server = json!({"model": weights, "args": args});
        let spec = json!({"jurisdiction": "on-prem", "maxClass": "public", "contextWindow": 2048, "capabilities": [can], "llamaServer": server});
        object("Substrate", name, json!({"spec": spec}))
    });
    let objects = [team.objects(), real.into()].concat();
    let (file, state, key) = (workspace.path("team.yaml"), workspace.path("state"), workspace.path("key"));
    fs::write(&file, manifest(&objects)).unwrap();
    fs::write(&key, workspace.aedile("key create app -f").arg(&file).ok().await).unwrap();

    let inherited = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([llama_server_folder()].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let mut serve = Command::new(binary());
    serve.args(["serve", "--json", "--listen", "127.0.0.1:0", "--state"]).arg(&state);
    let mut server = serve
        .env("PATH", path)
        .env("LLAMA_ARG_THREADS", "1")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();

    let check = Call::new(python.trim()).arg(repository("e2e/clients/check.py")).arg(url).arg(key);
    let checked = check
        .arg(binary())
        .words("mcp --namespace legal --state")
        .arg(&state)
        .env("NO_PROXY", "*")
        .output()
        .await;
    Call::new("sh").arg("-c").arg(format!("kill {}", server.id().unwrap())).ok().await;
    assert!(server.wait().await.unwrap().success());
    assert!(checked.succeeded(), "{}", checked.stderr);
    workspace.aedile("verify").ok().await;
}
