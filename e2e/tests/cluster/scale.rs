//! Agents are records: many of them cost no pod, little memory and no writes.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use aedile_e2e::{Team, eventually, exit, manifest, object};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, sized},
    tools::{
        SYSTEM, ask, component, kubectl, list, metric, peak_memory, ready_pods, until_phase, until_ready,
        until_unready,
    },
};

#[tokio::test]
async fn many_agents_add_no_pod_rest_without_writes_and_take_a_change() {
    let cluster = if sized(false, true) { Cluster::alone().await } else { Cluster::shared().await };
    let mut team = cluster.team("scale").await;
    team.drop_folders();
    cluster.install(&team).await;
    let broken = broken_and_healthy_objects(&cluster, &team).await;

    let (namespaces, each) = sized((4, 50), (100, 100));
    let names: Vec<_> = (0..namespaces).map(|number| format!("{}-{number}", team.name)).collect();
    for some in names.chunks(4) {
        join_all(some.iter().map(|namespace| fill(&cluster, &team, namespace, each))).await;
    }
    let pods = list(&format!("pods --namespace {SYSTEM}")).await;
    assert!(pods.iter().all(|pod| !pod["metadata"].to_string().contains(&team.name)));

    // Other tests may disturb one period of rest. An object that is rewritten in a loop fails them all.
    let written_at_rest = async || {
        let before = versions(&team).await;
        assert!(before.len() > namespaces * each + broken);
        tokio::time::sleep(Duration::from_secs(sized(12, 300))).await;
        let mut changed = versions(&team).await;
        changed.retain(|name, version| before.get(name) != Some(version));
        changed
    };
    eventually("a period with no write", written_at_rest, BTreeMap::is_empty).await;

    team.agent["spec"]["mission"] = json!("You have changed.");
    cluster.apply(std::slice::from_ref(&team.agent)).await;
    let start = Instant::now();
    let wait = "wait agent/reviewer --for jsonpath={.status.observedGeneration}=2 --timeout 3m --namespace";
    kubectl(wait).arg(&team.name).ok().await;
    let took = start.elapsed();
    println!("a changed Agent was in force, and said so, after {took:.0?}");
    ask(&team, "hello", exit::SUCCESS).await;
    assert!(team.outside.saw("You have changed."));

    // These figures are for a release build that has the cluster to itself.
    if sized(false, true) {
        peak_memory(&component("ledger").await[0]).await;
        let nodes = join_all(ready_pods("aedile.dev/pool=shared").await.iter().map(peak_memory)).await;
        let grown = operator_peak(namespaces * each).await;
        kubectl(&format!("delete pods --namespace {SYSTEM} --selector app.kubernetes.io/component=operator"))
            .ok()
            .await;
        let restarted = operator_peak(namespaces * each).await;
        assert!(grown.max(restarted) < 100 && nodes.iter().all(|node| *node < 50));
        assert!(took < Duration::from_secs(1));
    }
}

/// The operator's peak of memory, once it has made a pass over so many Agents.
async fn operator_peak(agents: usize) -> u64 {
    let operator = component("operator").await.remove(0);
    let ready = async || metric(&operator, "aedile_operator_objects{kind=\"Agent\",ready=\"true\"}").await;
    eventually("the operator to count the Agents", ready, |ready| *ready >= agents).await;
    peak_memory(&operator).await
}

/// Adds a namespace of Agents to the team's organisation, and waits until all are Ready.
async fn fill(cluster: &Cluster, team: &Team, namespace: &str, agents: usize) {
    let mut home = team.namespace();
    home["metadata"]["name"] = json!(namespace);
    cluster.apply(&[home]).await;
    let agent = |number| {
        let mut agent = team.agent.clone();
        agent["metadata"] = json!({"namespace": namespace, "name": format!("agent-{number}")});
        agent["spec"]["mission"] = json!(format!("You are agent {number}. ").repeat(10));
        agent
    };
    let objects: Vec<_> = (0..agents).map(agent).collect();
    kubectl("create --validate=false --filename -").input(manifest(&objects)).ok().await;
    let ready = async || {
        kubectl("get agents --no-headers --namespace").arg(namespace).ok().await.matches(" True ").count()
    };
    eventually("the Agents to be Ready", ready, |ready| *ready == agents).await;
}

/// Gives the team a misconfigured object of each kind, and the healthy ones that it lacks. Returns how many.
async fn broken_and_healthy_objects(cluster: &Cluster, team: &Team) -> usize {
    let copy = |original: &Value| {
        let mut copy = original.clone();
        copy["metadata"]["name"] = json!(format!("{}-broken", team.name));
        copy
    };
    let mut workflow = object(
        "Agent",
        "flow",
        json!({"spec": {"steps": [{"name": "a", "agent": "reviewer", "message": "hi"}]}}),
    );
    (workflow["kind"], workflow["metadata"]["namespace"]) = (json!("Workflow"), json!(team.name));
    let run = team.run("fine", "hello");
    let mut broken = [&team.outside_substrate, &team.policy, &team.agent, &workflow, &run].map(copy);
    broken[0]["spec"]["openai"]["apiKeySecretRef"] = json!({"name": "absent", "key": "token"});
    broken[1]["spec"] = json!({"namespaceSelector": {"matchLabels": {"a": "b"}}, "placement": [{"class": "public", "allow": ["absent"]}]});
    broken[2]["spec"]["folders"] = json!([{"name": "absent"}]);
    broken[3]["spec"]["steps"][0]["agent"] = json!("absent");
    broken[4]["spec"]["agent"] = json!("absent");
    cluster.apply(&[&broken[..], &[workflow.clone(), run.clone()]].concat()).await;
    for object in &broken {
        until_unready(object, "absent").await;
    }
    until_ready(&workflow).await;
    until_phase(&run, "Succeeded").await;
    broken.len()
}

/// The resource version of each object of the team's, or with the cluster to itself, of all that aedile
/// could write. The operator's Lease is its heartbeat.
async fn versions(team: &Team) -> BTreeMap<String, String> {
    let kinds =
        sized("aedile", "aedile,events,configmaps,secrets,serviceaccounts,daemonsets,deployments,pods");
    let columns = "custom-columns=:.kind,:.metadata.namespace,:.metadata.name,:.metadata.resourceVersion";
    let table = kubectl(&format!("get {kinds} --all-namespaces --no-headers --output {columns}")).ok().await;
    let rows = table.lines().filter(|row| sized(row.contains(&team.name), true));
    let words = rows.map(|row| row.split_whitespace().collect::<Vec<_>>());
    words.map(|row| (row[..3].join("/"), row[3].to_owned())).collect()
}
