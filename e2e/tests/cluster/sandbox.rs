//! Code inside a `restricted` pod. All that it tries to reach is what this test put there.

use aedile_e2e::{CANARY, Team, exit, object, repository};
use aedile_stub::{Reply, Request};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, aedile, ask, kubectl, name_of, pool_pods},
};

/// Takes a Secret's file and a server's address and port. Each line says whether something worked.
const PROBE: &str = r#"
try() { if (eval "$2") &>/dev/null; then echo "$1 yes"; else echo "$1 no"; fi; }
try granted 'cat contract.txt ~/contracts/contract.txt'
try scratch 'echo x >~/x'
try python 'python3 -c "import json, subprocess; subprocess.run([\"true\"])"'
try other-folder 'cat /folders/other/contract.txt'
try secret "cat $1"
try network "exec 3<>/dev/tcp/$2/$3"
try environment 'printenv POD_IP'
"#;

/// The ConfigMap `name` in the team's namespace, with the package that is built from `folder`.
pub async fn package(team: &Team, name: &str, folder: &std::path::Path) -> Value {
    let work = tempfile::tempdir().expect("a temporary folder");
    let archive = work.path().join("package.zip");
    aedile(team, "package build").arg(folder).arg("--out").arg(&archive).ok().await;
    aedile(team, "package config-map").arg(name).arg(&archive).exits(exit::SUCCESS).await.json()
}

fn model(request: &Request) -> Reply {
    match (request.tool_results().pop(), request.user_text().as_str()) {
        (Some(result), _) => Reply::say(result),
        (None, "vat") => Reply::call("python__with_vat", json!({"net": 100})),
        (None, command) => Reply::call("bash_executor", json!({"command": command})),
    }
}

#[tokio::test]
async fn code_in_a_pod_reaches_its_folders_and_nothing_else() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("sandbox").await;
    team.inside.answer(model);
    team.outside.answer(model);
    team.contracts["data"]["probe.sh"] = json!(PROBE);
    let (policy, agent) = (&mut team.policy["spec"], &mut team.agent["spec"]);
    let mut other = policy["folders"][0].clone();
    // A volume of its own: two mounts of one volume are the same files to the kernel.
    let mut copy = team.contracts.clone();
    copy["metadata"]["name"] = json!(format!("{}-other", team.name));
    (other["name"], other["volume"]["configMap"]["name"]) =
        (json!("other"), copy["metadata"]["name"].clone());
    policy["folders"] = json!([policy["folders"][0], other]);
    policy["classification"]["rules"] =
        json!([{"class": "restricted", "termsFrom": {"secretKeyRef": {"name": team.name, "key": "terms"}}}]);
    policy["tools"] = json!({"allow": ["bash_executor", "python__*"], "commands": ["bash probe.sh *"]});
    policy["runtime"] = json!({"nodeSelector": {"kubernetes.io/hostname": "node-2"}});
    agent["tools"] = json!(["bash_executor", "python__with_vat"]);
    agent["packages"] = json!([{"configMap": "fees"}]);
    let secret = object("Secret", &team.name, json!({"stringData": {"terms": "Project Heron"}}));
    cluster
        .apply(&[
            team.namespace(),
            secret,
            copy,
            package(&team, "fees", &repository("examples/python")).await,
        ])
        .await;
    cluster.install(&team).await;

    let server = team.outside.address();
    let arguments = format!("/var/run/aedile/secrets/{}/terms {} {}", team.name, server.ip(), server.port());
    let report = ask(&team, &format!("bash probe.sh {arguments}"), exit::SUCCESS).await;
    let confined =
        "granted yes\nscratch yes\npython yes\nother-folder no\nsecret no\nnetwork no\nenvironment no";
    assert!(report.answer_has(confined), "{report:?}");
    assert!(!team.outside.saw(CANARY) && !team.outside.saw("granted yes"));

    // The same pod can do each of those things, so it was the sandbox that refused them.
    let pod = pool_pods(&team).await.remove(0);
    let exec = kubectl(&format!("exec --namespace {SYSTEM} {} --", name_of(&pod)));
    let free = exec.words(&format!("bash /folders/contracts/probe.sh {arguments}")).ok().await;
    assert!(free.contains("other-folder yes\nsecret yes\nnetwork yes\nenvironment yes"), "{free}");

    assert!(ask(&team, "vat", exit::SUCCESS).await.answer_has("122"));
}
