//! Applying resources, and what their status says.

use std::slice;

use aedile_e2e::{CANARY, eventually, object};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{
        aedile, current, kubectl, log_of, name_of, pool_pods, readiness, text, until_phase, until_ready,
        until_unready,
    },
};

#[tokio::test]
async fn a_run_succeeds_in_whatever_order_the_resources_arrive() {
    let cluster = Cluster::shared().await;
    // Of the folder, the Substrates, the Policy, the Agent and the Run, each comes first once, and last once.
    let orders = [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [1, 4, 0, 3, 2], [2, 0, 4, 1, 3], [3, 2, 4, 0, 1]];

    join_all(orders.iter().enumerate().map(async |(number, order)| {
        let team = cluster.team(&format!("order{number}")).await;
        let run = team.run("fee", "read contract.txt");
        let substrates = [team.inside_substrate.clone(), team.outside_substrate.clone()];
        let [contracts, policy, agent, only_run] =
            [&team.contracts, &team.policy, &team.agent, &run].map(slice::from_ref);
        let groups = [contracts, &substrates, policy, agent, only_run];

        cluster.apply(&[team.namespace()]).await;
        for group in order.map(|index| groups[index]) {
            cluster.apply(group).await;
            if group[0]["kind"] != "ConfigMap" {
                eventually("the operator to see it", async || readiness(&group[0]).await, Value::is_object)
                    .await;
            }
        }

        until_phase(&run, "Succeeded").await;
        let table = kubectl("get runs --namespace").arg(&team.name).ok().await;
        assert!(table.lines().any(|row| row.starts_with("fee") && row.contains("Succeeded")), "{table}");
        assert!(team.inside.saw(CANARY) && !team.outside.saw(CANARY));
    }))
    .await;
}

#[tokio::test]
async fn a_pool_has_a_pod_on_each_node_and_either_can_work() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("nodes").await;
    cluster.install(&team).await;
    let nodes = async |team| {
        let mut nodes: Vec<_> =
            pool_pods(team).await.iter().map(|pod| pod["spec"]["nodeName"].clone()).collect();
        nodes.sort_by_key(Value::to_string);
        nodes
    };
    eventually("a pod on each node", async || nodes(&team).await, |nodes| *nodes == ["node-1", "node-2"])
        .await;

    for node in ["node-1", "node-2"] {
        team.policy["spec"]["runtime"] = json!({"nodeSelector": {"kubernetes.io/hostname": node}});
        cluster.install(&team).await;
        let on_that_node = |pods: &Vec<Value>| matches!(&pods[..], [pod] if pod["spec"]["nodeName"] == node);
        eventually("the pool to move", async || pool_pods(&team).await, on_that_node).await;

        let run = team.run(node, "read contract.txt");
        cluster.apply(slice::from_ref(&run)).await;
        kubectl("wait --for condition=Ready --timeout 3m --filename -").input(run.to_string()).ok().await;
        assert_eq!(current(&run).await["status"]["phase"], "Succeeded");
    }
    log_of(&team).await;
}

#[tokio::test]
async fn a_bad_reference_is_named_and_heals_when_it_is_fixed() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("references").await;
    let key = object("Secret", &format!("{}-key", team.name), json!({"stringData": {"token": "k"}}));
    team.outside_substrate["spec"]["openai"]["apiKeySecretRef"] =
        json!({"name": name_of(&key), "key": "token"});
    team.agent["spec"]["folders"][0]["name"] = json!("contrats");
    let run = team.run("fee", "read contract.txt");
    let absent = [team.agent.clone(), team.inside_substrate.clone()];
    let mut present = team.objects();
    present.retain(|object| !absent.contains(object));

    cluster.apply(&present).await;
    cluster.apply(slice::from_ref(&run)).await;
    until_unready(&run, "reviewer").await;
    until_unready(&team.policy, name_of(&team.inside_substrate)).await;
    until_unready(&team.outside_substrate, name_of(&key)).await;

    cluster.apply(&absent).await;
    cluster.apply(&[key]).await;
    until_ready(&team.policy).await;
    until_ready(&team.outside_substrate).await;
    until_unready(&team.agent, "contrats").await;
    assert_eq!(current(&run).await["status"]["phase"], "Pending");
    assert!(team.outside.calls().is_empty());

    team.agent["spec"]["folders"][0]["name"] = json!("contracts");
    cluster.apply(slice::from_ref(&team.agent)).await;
    until_phase(&run, "Succeeded").await;
}

#[tokio::test]
async fn an_answer_reaches_the_status_only_up_to_its_clearance() {
    let cluster = Cluster::shared().await;
    let team = cluster.team("status").await;
    cluster.install(&team).await;
    let runs = [team.run("public", "hello"), team.run("restricted", "read contract.txt")];
    cluster.apply(&runs).await;

    assert_eq!(until_phase(&runs[0], "Succeeded").await["answer"], "Hello.");
    let restricted = until_phase(&runs[1], "Succeeded").await;
    assert_eq!((text(&restricted["class"]), &restricted["answer"]), ("restricted", &Value::Null));
    assert!(aedile(&team, "logs restricted").ok().await.contains(CANARY));
}
