//! Who may read what, under the chart's roles.

use std::{fs, path::PathBuf};

use aedile_e2e::{CANARY, Report, Team, exit};
use serde_json::{Value, json};
use tempfile::TempDir;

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
