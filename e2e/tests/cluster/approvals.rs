//! A run that waits for a person is on no pod.

use aedile_e2e::{CANARY, Report, eventually, exit};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, aedile, ask, files_in, kubectl, list, name_of, pool_pods, text},
};

#[tokio::test]
async fn an_approval_survives_the_restart_of_every_pod_and_approving_twice_writes_once() {
    let cluster = Cluster::alone().await;
    let mut team = cluster.team("approval").await;
    team.add_drafts();
    team.agent["spec"]["consents"] = json!([]);
    cluster.apply(&[team.claim()]).await;
    cluster.install(&team).await;
    ask(&team, "copy contract.txt /drafts/copy.txt", exit::WAITING).await;
    let before: Value = aedile(&team, "approvals --json").exits(exit::SUCCESS).await.json();
    assert!(text(&before[0]["asked"]["arguments"]["content"]).contains(CANARY), "{before}");

    let everyone = format!("pods --namespace {SYSTEM} --selector app.kubernetes.io/name=aedile");
    let old = list(&everyone).await;
    kubectl(&format!("delete --wait=false {everyone}")).ok().await;
    // Pools of earlier tests may be on their way out, so only these three are waited for.
    let is_new = |pod: &Value| {
        old.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"])
            && pod["status"]["containerStatuses"][0]["ready"] == true
    };
    let needed = async || {
        let mut pods = list(&everyone).await;
        pods.retain(|pod| {
            ["aedile-ledger-", "aedile-operator-"].iter().any(|name| name_of(pod).starts_with(name))
        });
        [pods, pool_pods(&team).await]
    };
    let are_new = |pods: &Vec<Value>, least| pods.len() >= least && pods.iter().all(is_new);
    eventually("every pod to be new", needed, |[system, pool]| are_new(system, 2) && are_new(pool, 1)).await;

    // The ledger's endpoint follows its pod a moment later.
    let listed = async || aedile(&team, "approvals --json").output().await;
    let after: Value = eventually("the ledger to answer", listed, |output| output.succeeded()).await.json();
    assert_eq!(after, before);
    for _ in 0..2 {
        let approve = aedile(&team, "approve --json").arg(text(&before[0]["id"]));
        let report: Report = approve.exits(exit::SUCCESS).await.json();
        let expected = [
            "public inference placed outside",
            "public tool allowed",
            "restricted inference placed inside",
            "restricted tool asked",
            "restricted tool allowed drafts",
            "restricted inference placed inside",
        ];
        assert_eq!(report.trail(), expected);
    }
    assert_eq!(files_in(&team, "drafts").await.matches(CANARY).count(), 1);
    assert_eq!((team.outside.calls().len(), team.inside.calls().len()), (1, 2));
    aedile(&team, "verify").exits(exit::SUCCESS).await;
}
