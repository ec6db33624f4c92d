//! Logs, Events, statuses and metrics: they work, and they hold no material.

use aedile_e2e::{CANARY, exit, object};
use aedile_stub::Reply;
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, aedile, ask, kubectl, list, name_of, page, pool_pods, until_phase},
};

/// Checks that the pod is healthy, and returns its metrics and the logs of all its containers.
pub async fn health_metrics_and_logs(pod: &Value) -> String {
    page(pod, "/healthz").await;
    page(pod, "/readyz").await;
    let metrics = page(pod, "/metrics").await;
    assert!(metrics.contains("# TYPE aedile_"), "{} has no metrics: {metrics}", name_of(pod));
    metrics + &kubectl(&format!("logs --all-containers --namespace {SYSTEM} {}", name_of(pod))).ok().await
}

#[tokio::test]
async fn no_material_reaches_a_log_an_event_a_status_or_a_metric_even_at_debug_level() {
    let cluster = Cluster::alone_with(json!({"logLevel": "debug"})).await;

    // Every kind of material holds the canary: a mission, a pattern, a term, a key, a file and its name.
    let mut team = cluster.team("leaks").await;
    let secret = json!({"stringData": {"terms": format!("{CANARY}-term"), "token": format!("{CANARY}-key")}});
    let reference = |key| json!({"name": team.name, "key": key});
    team.inside_substrate["spec"]["openai"]["apiKeySecretRef"] = reference("token");
    team.policy["spec"]["classification"]["rules"] = json!([{
        "class": "restricted",
        "patterns": [format!("{CANARY}-[0-9]+")],
        "termsFrom": {"secretKeyRef": reference("terms")},
    }]);
    team.agent["spec"]["mission"] = json!(format!("You work for {CANARY}-term."));
    team.contracts["data"][format!("{CANARY}.txt")] = json!(CANARY);
    cluster.apply(&[object("Secret", &team.name, secret)]).await;
    cluster.install(&team).await;

    // So does all that can go wrong: a missing file, a made-up tool, an error text, a broken stream.
    let run = team.run("read", &format!("read {CANARY}.txt"));
    cluster.apply(std::slice::from_ref(&run)).await;
    until_phase(&run, "Succeeded").await;
    ask(&team, &format!("read {CANARY}-missing.txt"), exit::SUCCESS).await;
    team.inside.queue([Reply::call(CANARY, json!({CANARY: CANARY}))]);
    ask(&team, &format!("{CANARY}-1"), exit::SUCCESS).await;

    team.inside.answer(|_| Reply::status(400).body(json!({"error": {"message": CANARY}}).to_string()));
    let refused = team.run("refused", "hello");
    cluster.apply(std::slice::from_ref(&refused)).await;
    until_phase(&refused, "Failed").await;
    assert!(aedile(&team, "logs refused").ok().await.contains(CANARY), "the caller gets the server's words");

    team.inside.answer(|_| Reply::sse(format!("data: {{\"choices\": \"{CANARY}\"}}\n\n")));
    aedile(&team, "run reviewer hello").fails().await;
    assert!(!team.outside.saw(CANARY));

    let components = "app.kubernetes.io/component=operator app.kubernetes.io/component=ledger";
    let mut pods = pool_pods(&team).await;
    assert_eq!(pods.len(), 2);
    for selector in components.split(' ') {
        pods.push(list(&format!("pods --namespace {SYSTEM} --selector {selector}")).await.remove(0));
    }
    let mut places = Vec::new();
    for pod in &pods {
        kubectl(&format!(
            "wait --for condition=Ready --timeout 3m --namespace {SYSTEM} pod/{}",
            name_of(pod)
        ))
        .ok()
        .await;
        places.push(health_metrics_and_logs(pod).await);
    }
    let events = list("events --all-namespaces").await;
    assert!(
        events.iter().any(|event| event["involvedObject"]["name"] == "refused"),
        "a failed Run has an Event"
    );
    places.extend(events.iter().map(Value::to_string));
    places
        .extend(list("aedile,pods --all-namespaces").await.iter().map(|object| object["status"].to_string()));

    let leaks: Vec<_> =
        places.iter().flat_map(|place| place.lines()).filter(|line| line.contains(CANARY)).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}
