//! Workflows as objects, and whatever waits for a person while every pod is replaced.

use aedile_e2e::{FEE_REPORT, Report, Team, eventually, exit, repository};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    sandbox::package,
    tools::{
        SYSTEM, aedile, component, current, files_in, kubectl, log_of, name_of, pool_pods, ready,
        until_phase, until_ready, until_unready,
    },
};

const ASKS_IN_PYTHON: &str = r#"
from aedile import Context, workflow

@workflow(steps=["greet"])
async def greet(ctx: Context) -> str:
    with ctx.step("greet"):
        return await ctx.llm.complete("hello") + " " + await ctx.user.ask("Who?")
"#;

fn workflow(team: &Team, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": team.name});
    json!({"apiVersion": "aedile.dev/v1alpha1", "kind": "Workflow", "metadata": metadata, "spec": spec})
}

/// The steps of a Run, as `kubectl describe` shows them.
async fn described(team: &Team, run: &Value) -> String {
    let text = kubectl(&format!("describe run {} --namespace {}", name_of(run), team.name)).ok().await;
    let steps = text.split_once("Workflow Steps:").map_or("", |(_, steps)| steps);
    let lines = steps.lines().skip(1).take_while(|line| line.starts_with("    ")).map(str::trim);
    let values = lines.filter_map(|line| line.strip_prefix("Name:").or(line.strip_prefix("State:")));
    values.map(str::trim).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn the_api_server_takes_the_reference_manifests_and_a_status_shows_what_is_wrong() {
    let cluster = Cluster::shared().await;
    let team = cluster.team("faults").await;
    let steps =
        |first: Value| json!({"steps": [first, {"name": "b", "needs": ["a"], "ask": {"question": "Why?"}}]});
    let cycle =
        workflow(&team, "cycle", steps(json!({"name": "a", "ask": {"question": "${steps.b.output}"}})));
    let typo = workflow(&team, "typo", steps(json!({"name": "a", "ask": {"question": "${steps.c.output}"}})));
    cluster.apply(&[team.namespace(), cycle.clone(), typo.clone()]).await;

    // The demo's test has the namespace `legal`, and deletes it.
    for file in std::fs::read_dir(repository("examples/reference")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let text = text.replace("legal", &team.name);
        kubectl("apply --dry-run=server --filename -").input(text).ok().await;
    }
    until_unready(&cycle, "steps wait for each other in a cycle: a, b, a").await;
    until_unready(&typo, "spec.steps[0].ask.question: in expression 1, there is no step \"c\"").await;
}

#[tokio::test]
async fn questions_and_approvals_outlive_every_pod() {
    let cluster = Cluster::alone().await;
    let mut team = cluster.team("parked").await;
    let [fee_audit, extractor] = team.add_fee_audit();
    let mut asker = team.agent.clone();
    (asker["metadata"]["name"], asker["spec"]["consents"]) = (json!("asker"), json!([]));
    let audit = team.fee_audit_run();
    // The Run comes first, and waits for the rest.
    cluster
        .apply(&[team.namespace(), audit.clone(), fee_audit.clone(), extractor, asker.clone(), team.claim()])
        .await;
    cluster.install(&team).await;
    until_ready(&fee_audit).await;
    until_ready(&asker).await;

    until_phase(&audit, "Waiting").await;
    assert_eq!(described(&team, &audit).await, "fees Succeeded confirm Waiting report Pending");
    let copy = aedile(&team, "run --json asker").arg("copy contract.txt /drafts/copy.txt");
    let approval: Report = copy.exits(exit::WAITING).await.json();
    let source = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(source.path().join("main.py"), ASKS_IN_PYTHON).expect("a writable folder");
    let in_python = workflow(&team, "in-python", json!({"package": {"configMap": "asks"}}));
    cluster.apply(&[package(&team, "asks", source.path()).await, in_python.clone()]).await;
    until_ready(&in_python).await;
    let question: Report = aedile(&team, "run --json workflow/in-python").exits(exit::WAITING).await.json();
    let mut edited = current(&audit).await;
    edited["spec"]["inputs"]["threshold"] = json!(1);
    assert!(kubectl("replace --filename -").input(edited.to_string()).fails().await.contains("only cancel"));

    let requests = async || aedile(&team, "approvals --json").output().await;
    let before: Value = requests().await.json();
    assert!(before.to_string().contains("/drafts/copy.txt"), "{before}");

    replace_every_pod(&team).await;

    // The ledger's endpoint follows its pod a moment later.
    let after = eventually("the ledger to answer", requests, |output| output.succeeded()).await;
    assert_eq!(after.json::<Value>(), before);
    aedile(&team, "answer").arg(name_of(&audit)).arg("write").exits(exit::SUCCESS).await;
    for _ in 0..2 {
        aedile(&team, "approve").arg(&approval.run).exits(exit::SUCCESS).await;
    }
    let answered = aedile(&team, "answer --json").arg(&question.run).arg("Ada").exits(exit::SUCCESS).await;
    assert!(answered.json::<Report>().answer_has("Hello. Ada"));
    let status = until_phase(&audit, "Succeeded").await;
    assert_eq!((&status["class"], &status["answer"]), (&json!("restricted"), &Value::Null));
    assert_eq!(described(&team, &audit).await, "fees Succeeded confirm Succeeded report Succeeded");
    let table = kubectl(&format!("get runs --no-headers --namespace {}", team.name)).ok().await;
    assert_eq!(
        table.split_whitespace().take(3).collect::<Vec<_>>(),
        ["fee-audit-now", "fee-audit", "Succeeded"]
    );
    let files = files_in(&team, "drafts").await;
    assert!(files.contains(FEE_REPORT) && files.contains("copy.txt"), "{files}");

    let log = log_of(&team).await;
    assert_eq!(log.events(&question.run, "spawned").len(), 2, "no call is made again");
    let calls = log.events(&approval.run, "tool");
    let writes =
        calls.iter().filter(|call| call["facts"]["tool"] == "file_write" && call["permission"] == "allowed");
    assert_eq!(writes.count(), 1, "approving twice runs the tool once");
}

async fn replace_every_pod(team: &Team) {
    let all =
        async || [component("ledger").await, component("operator").await, pool_pods(team).await].concat();
    let old = eventually("every pod to be ready", &all, |pods| pods.iter().all(ready)).await;
    let names: Vec<_> = old.iter().map(name_of).collect();
    kubectl(&format!("delete pods --namespace {SYSTEM} {}", names.join(" "))).ok().await;
    let is_new = |pod: &Value| old.iter().all(|gone| gone["metadata"]["uid"] != pod["metadata"]["uid"]);
    let are_back =
        |pods: &Vec<Value>| pods.len() == old.len() && pods.iter().all(|pod| is_new(pod) && ready(pod));
    eventually("new pods to be ready", &all, are_back).await;
}
