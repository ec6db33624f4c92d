//! Who may read what, under the chart's roles.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use aedile_e2e::{CANARY, Report, Team, binary, exit};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    cluster::Cluster,
    tools::{aedile, ask, kubectl},
};

/// A kubeconfig for a new identity that has this one of the chart's roles in the team's namespace.
async fn kubeconfig(folder: &TempDir, team: &Team, role: &str) -> PathBuf {
    let namespace = &team.name;
    let in_namespace = |words: String| kubectl(&words).arg("--namespace").arg(namespace).ok();
    in_namespace(format!("create serviceaccount {role}")).await;
    in_namespace(format!(
        "create rolebinding {role} --clusterrole aedile-{role} --serviceaccount {namespace}:{role}"
    ))
    .await;
    let token = in_namespace(format!("create token {role}")).await;

    let mut config: Value = kubectl("config view --output json").exits(0).await.json();
    config["users"][0]["user"] = json!({"token": token.trim()});
    let file = folder.path().join(role);
    fs::write(&file, config.to_string()).expect("a writable folder");
    file
}

/// What `aedile console` says of the user of `config`, once it has served its page.
async fn me_in_the_console(config: &Path) -> Value {
    let mut console = Command::new(binary());
    console.args(["console", "--no-browser", "--json"]).env("KUBECONFIG", config);
    let mut console = console.stdout(Stdio::piped()).kill_on_drop(true).spawn().expect("the binary");
    let mut lines = BufReader::new(console.stdout.take().expect("piped")).lines();
    let said: Value = lines.next_line().await.ok().flatten().expect("a line").parse().expect("JSON");
    let (root, ticket) = said["url"].as_str().and_then(|url| url.split_once("#ticket=")).expect("an address");

    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
    let text = async |call: reqwest::RequestBuilder| {
        call.send().await.and_then(|it| it.error_for_status()).expect("success").text().await.expect("a body")
    };
    let token = text(client.post(format!("{root}session")).json(&json!({"ticket": ticket}))).await;
    assert!(text(client.get(root).bearer_auth(&token)).await.contains("<title>aedile</title>"));
    text(client.get(format!("{root}api/v1/me")).bearer_auth(&token)).await.parse().expect("JSON")
}

#[tokio::test]
async fn an_auditor_sees_every_decision_and_no_material() {
    let cluster = Cluster::shared().await;
    let team = cluster.team("auditor").await;
    cluster.install(&team).await;
    let run = ask(&team, "read contract.txt", exit::SUCCESS).await.run;
    let folder = TempDir::new().unwrap();
    let config = kubeconfig(&folder, &team, "auditor").await;
    let auditor = |words: &str| aedile(&team, words).env("KUBECONFIG", &config);

    for words in [format!("why {run}"), format!("why {run} --json"), "runs --json".into(), "audit".into()] {
        let shown = auditor(&words).ok().await;
        assert!(shown.contains("restricted") && !shown.contains(CANARY), "{shown}");
    }
    let verified: Value = auditor("verify --json").exits(exit::SUCCESS).await.json();
    let logs: Vec<_> = verified["logs"].as_array().unwrap().iter().map(|log| &log["org"]).collect();
    assert_eq!(logs, [&team.name]);

    let name = format!("system:serviceaccount:{}:auditor", team.name);
    let me = json!({"name": name, "everywhere": false, "namespaces": [team.name]});
    assert_eq!(me_in_the_console(&config).await, me);

    let refusal = auditor(&format!("logs {run}")).fails().await;
    assert!(refusal.contains("runs/log"), "{refusal}");
    auditor("run reviewer hello").fails().await;
    assert_eq!(team.outside.calls().len(), 1);
}

#[tokio::test]
async fn a_runner_works_in_its_own_namespace_and_no_other() {
    let cluster = Cluster::shared().await;
    let (team, other) = (cluster.team("runner").await, cluster.team("other").await);
    tokio::join!(cluster.install(&team), cluster.install(&other));
    let foreign = ask(&other, "read contract.txt", exit::SUCCESS).await.run;
    let folder = TempDir::new().unwrap();
    let config = kubeconfig(&folder, &team, "runner").await;
    let runner = |team, words: &str| aedile(team, words).env("KUBECONFIG", &config);

    let own: Report = runner(&team, "run --json reviewer").arg("read contract.txt").exits(0).await.json();
    assert!(own.answer_has(CANARY), "{own:?}");

    for words in [format!("logs {foreign}"), format!("why {foreign}"), format!("verify --org {}", other.name)]
    {
        runner(&team, &words).fails().await;
    }
    runner(&other, "run reviewer hello").fails().await;
    assert_eq!(other.outside.calls().len(), 1);
}
