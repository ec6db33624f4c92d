//! A managed server's life: its download, its load, its GPU and its restarts.

use std::{slice, time::Duration};

use aedile_e2e::{CANARY, eventually, exit, in_time, object, scripted_model};
use aedile_stub::{Latch, Reply};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, sized},
    stand_in::{WEIGHTS, answer_probes, manage_inside, model_pod, model_pods, repository, use_the_gpu},
    tools::{aedile, ask, name_of, until_ready, until_unready},
};

fn restarts(pod: &Value) -> &Value {
    &pod["status"]["initContainerStatuses"][1]["restartCount"]
}

#[tokio::test]
async fn a_slow_load_is_not_killed_and_its_runs_wait_or_hold() {
    let cluster = Cluster::shared_idly().await;
    let mut team = cluster.team("slow").await;
    let _hub = manage_inside(&mut team).await;
    team.inside.down().await;
    cluster.apply(&team.objects()).await;
    until_unready(&team.inside_substrate, "the model is loading").await;
    // A server that failed its probes would be killed after a minute.
    let loading = tokio::time::sleep(Duration::from_secs(sized(75, 600)));
    until_ready(&team.agent).await;

    let held = ask(&team, "read contract.txt", exit::HELD).await;
    let queued =
        aedile(&team, "run --json --timeout 5s --class internal reviewer hello").exits(exit::TIMEOUT).await;
    loading.await;
    assert_eq!(restarts(&model_pod(&team).await), 0);
    until_unready(&team.inside_substrate, "the model is loading").await;

    team.inside.up().await;
    until_ready(&team.inside_substrate).await;
    let run = queued.json::<Value>()["run"].take();
    let phase = async || {
        let runs: Vec<Value> = aedile(&team, "runs --json").exits(0).await.json();
        runs.into_iter().find(|one| one["run"] == run).unwrap()["phase"].take()
    };
    eventually("the queued run to succeed", phase, |phase| phase == "Succeeded").await;
    assert!(aedile(&team, "resume").arg(held.run).ok().await.contains(CANARY));
    assert!(team.outside.calls().len() == 1 && !team.outside.saw(CANARY));
}

#[tokio::test]
async fn a_server_that_stops_answering_is_restarted() {
    let cluster = Cluster::shared_idly().await;
    let mut team = cluster.team("hung").await;
    let _hub = manage_inside(&mut team).await;
    cluster.apply(slice::from_ref(&team.inside_substrate)).await;
    until_ready(&team.inside_substrate).await;

    team.inside.answer_gets(|_| Reply::hang());
    eventually("a restart", async || model_pods(&team).await, |pods| restarts(&pods[0]) == 1).await;
    answer_probes(&team);
    until_ready(&team.inside_substrate).await;
}

#[tokio::test]
async fn a_new_model_gets_the_one_gpu_after_the_old_one_has_drained() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("gpu").await;
    let hub = manage_inside(&mut team).await;
    use_the_gpu(&mut team).await;
    team.inside_substrate["spec"]["vllm"]["model"]["tokenSecretRef"] =
        json!({"name": team.name, "key": "token"});
    cluster.apply(&[object("Secret", &team.name, json!({"stringData": {"token": "made-up\n"}}))]).await;
    cluster.install(&team).await;
    assert!(hub.requests().iter().all(|get| get.header("authorization") == Some("Bearer made-up")));
    let old = model_pod(&team).await;

    let (answer, download) = (Latch::default(), Latch::default());
    let (latch, stalled, files) = (answer.clone(), download.clone(), repository(&team));
    team.inside.answer(move |call| scripted_model(call).held_by(&latch));
    hub.answer_gets(
        move |get| if get.path.ends_with(WEIGHTS) { files(get).held_by(&stalled) } else { files(get) },
    );
    let mut changed = team.inside_substrate.clone();
    changed["spec"]["vllm"]["model"]["repo"] = json!("lab/large");
    let calls = || team.inside.calls().iter().filter(|call| call.user_text() == "slowly").count();

    let change = async {
        eventually("the call", async || calls(), |calls| *calls == 1).await;
        cluster.apply(slice::from_ref(&changed)).await;
        let is_leaving =
            |pods: &Vec<Value>| pods.iter().any(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
        let pods =
            eventually("the old pod to be stopped", async || model_pods(&team).await, is_leaving).await;
        assert!(pods.iter().all(|pod| name_of(pod) == name_of(&old) || pod["spec"]["nodeName"].is_null()));
        until_unready(&changed, "").await;
        answer.release();
    };
    in_time("the call to end", async {
        tokio::join!(aedile(&team, "run --class restricted reviewer slowly").ok(), change)
    })
    .await;
    assert_eq!(calls(), 1, "the call was cut off and made again");

    until_unready(&changed, "the weights are being fetched: 0% of 1 MB").await;
    download.release();
    until_ready(&changed).await;
    assert!(model_pod(&team).await["spec"].to_string().contains("lab/large"));
    assert!(ask(&team, "read contract.txt", exit::SUCCESS).await.answer_has(CANARY));
}

#[tokio::test]
async fn a_download_that_fails_says_why_in_the_status() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("gated").await;
    let hub = manage_inside(&mut team).await;
    hub.answer_gets(|_| Reply::status(401));
    cluster.apply(slice::from_ref(&team.inside_substrate)).await;
    until_unready(&team.inside_substrate, "model.tokenSecretRef").await;
}
