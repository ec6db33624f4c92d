//! What a pool is given: claims and Secrets.

use aedile_e2e::{CANARY, eventually, exit, object, scripted_model};
use aedile_stub::{Reply, Request};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, ask, files_in, kubectl, name_of, pool_pods},
};

#[tokio::test]
async fn a_file_written_to_a_claim_outlives_the_pod_that_wrote_it() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("drafts").await;
    team.add_drafts();
    cluster.apply(&[team.claim()]).await;
    cluster.install(&team).await;

    let report = ask(&team, "copy contract.txt /drafts/note.txt", exit::SUCCESS).await;
    assert!(report.trail().contains(&"restricted tool allowed drafts".to_owned()), "{report:?}");
    let files = files_in(&team, "drafts").await;
    assert!(files.starts_with("/folders/drafts/note.txt\n") && files.contains(CANARY), "{files}");

    let pods = pool_pods(&team).await;
    let [writer] = &pods[..] else { panic!("a pool with a ReadWriteOnce claim has one pod: {pods:?}") };
    kubectl(&format!("delete pod --namespace {SYSTEM} {}", name_of(writer))).ok().await;
    assert!(ask(&team, "read /drafts/note.txt", exit::SUCCESS).await.answer_has(CANARY));
}

#[tokio::test]
async fn a_rotated_api_key_is_used_without_a_restart() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("rotation").await;
    team.policy["spec"]["runtime"] = json!({"nodeSelector": {"kubernetes.io/hostname": "node-2"}});
    team.outside_substrate["spec"]["openai"]["apiKeySecretRef"] = json!({"name": team.name, "key": "token"});
    let secret = |token| object("Secret", &team.name, json!({"stringData": {"token": token}}));
    let bears =
        |request: &Request, token| request.header("authorization") == Some(&format!("Bearer {token}"));
    let accept_only = |token| {
        team.outside
            .answer(move |call| if bears(call, token) { scripted_model(call) } else { Reply::status(401) });
    };
    let containers = async || -> Vec<Value> {
        pool_pods(&team)
            .await
            .iter()
            .map(|pod| pod["status"]["containerStatuses"][0]["containerID"].clone())
            .collect()
    };

    accept_only("old-key");
    cluster.apply(&[secret("old-key")]).await;
    cluster.install(&team).await;
    assert_eq!(ask(&team, "hello", exit::SUCCESS).await.trail(), ["public inference placed outside"]);
    let before = containers().await;

    accept_only("new-key");
    cluster.apply(&[secret("new-key")]).await;
    let probed = async || team.outside.requests().iter().any(|probe| bears(probe, "new-key"));
    eventually("a probe with the new key", probed, |seen| *seen).await;
    assert_eq!(ask(&team, "hello", exit::SUCCESS).await.trail(), ["public inference placed outside"]);
    assert_eq!(containers().await, before);
}
