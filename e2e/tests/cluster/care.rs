//! Looking after the ledger on a cluster, by the steps that docs/audit.md gives.

use aedile_e2e::{Call, Team, eventually, exit, object};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, aedile, ask, current, kubectl, list, until_phase, until_ready, until_unready},
};

#[tokio::test]
async fn erasing_a_run_takes_the_answer_out_of_its_status() {
    let cluster = Cluster::shared().await;
    let team = cluster.team("erase").await;
    cluster.install(&team).await;
    let run = team.run("greeting", "hello");
    cluster.apply(std::slice::from_ref(&run)).await;
    assert_eq!(until_phase(&run, "Succeeded").await["answer"], "Hello.");
    aedile(&team, "ledger replay greeting").ok().await;

    aedile(&team, "ledger erase greeting").ok().await;
    let answer = async || current(&run).await["status"]["answer"].take();
    eventually("the answer to go", answer, Value::is_null).await;
    assert!(!aedile(&team, "logs greeting").ok().await.contains("Hello."));
    aedile(&team, "ledger replay greeting").exits(exit::FAILED).await;
    aedile(&team, &format!("verify --org {}", team.name)).ok().await;
}

#[tokio::test]
async fn a_ledger_goes_on_through_a_new_key_a_restore_and_a_recovery() {
    let cluster = Cluster::alone().await;
    let team = cluster.team("care").await;
    cluster.install(&team).await;
    ask(&team, "hello", exit::SUCCESS).await;
    let first_key = aedile(&team, "ledger key").ok().await;
    let verify = || aedile(&team, &format!("verify --org {} --key {first_key}", team.name));

    aedile(&team, "ledger rotate-key").ok().await;
    kubectl(&format!("rollout restart statefulset/aedile-ledger -n {SYSTEM}")).ok().await;
    until_ledger_answers(&team).await;
    assert_ne!(aedile(&team, "ledger key").ok().await, first_key);
    verify().ok().await;

    let folder = tempfile::tempdir().expect("a temporary folder");
    let shell = |script: String| Call::new("sh").arg("-c").arg(script).arg(folder.path().join("backup.db"));
    let backup = "aedile ledger backup --data /var/lib/aedile --out -";
    shell(format!("kubectl exec -n {SYSTEM} aedile-ledger-0 -- {backup} >$0")).ok().await;
    ask(&team, "hello", exit::SUCCESS).await;

    let restorer = pod_with_the_ledgers_claim().await;
    cluster.scale_ledger(0).await;
    cluster.apply(&[restorer]).await;
    kubectl(&format!("wait --for condition=Ready --timeout 3m -n {SYSTEM} pod/restorer")).ok().await;
    let restore = "cd /var/lib/aedile && rm -f ledger.db-wal ledger.db-shm && cat >ledger.db";
    shell(format!("kubectl exec -i -n {SYSTEM} restorer -- sh -c '{restore}' <$0")).ok().await;
    cluster.scale_ledger(1).await;
    until_ledger_answers(&team).await;
    verify().exits(exit::FAILED).await;
    until_unready(&team.policy, "").await;

    // An earlier test's log may have had its last entry after the backup too.
    let status: Value = aedile(&team, "status --json").exits(exit::FAILED).await.json();
    for log in status["logs"].as_array().expect("logs").iter().filter(|log| log["diverged"] == true) {
        aedile(&team, "ledger recover --org").arg(log["name"].as_str().expect("a name")).ok().await;
    }
    until_ready(&team.policy).await;
    ask(&team, "hello", exit::SUCCESS).await;
    verify().ok().await;
}

async fn until_ledger_answers(team: &Team) {
    kubectl(&format!("rollout status statefulset/aedile-ledger --timeout 3m -n {SYSTEM}")).ok().await;
    eventually("the ledger", async || aedile(team, "ledger key").output().await.succeeded(), |up| *up).await;
}

async fn pod_with_the_ledgers_claim() -> Value {
    let ledger =
        list(&format!("pods -n {SYSTEM} --selector app.kubernetes.io/component=ledger")).await.remove(0);
    let (pod, container) = (&ledger["spec"], &ledger["spec"]["containers"][0]);
    let spec = json!({
        "securityContext": pod["securityContext"],
        "terminationGracePeriodSeconds": 0,
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-aedile-ledger-0"}}],
        "containers": [{
            "name": "shell",
            "image": container["image"],
            "command": ["sleep", "600"],
            "securityContext": container["securityContext"],
            "volumeMounts": [{"name": "data", "mountPath": "/var/lib/aedile"}],
        }],
    });
    object("Pod", "restorer", json!({"spec": spec}))
}
