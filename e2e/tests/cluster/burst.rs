//! Far more Run objects at once than the nodes have room for.

use std::time::Duration;

use aedile_e2e::{eventually, in_time, manifest};
use aedile_stub::Reply;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::Cluster,
    tools::{SYSTEM, aedile, kubectl, list, name_of, page, phases},
};

const RUNS: usize = 5100;
const MOST_MIB: f64 = 400.0;

#[tokio::test]
async fn five_thousand_runs_applied_at_once_all_finish_in_bounded_memory() {
    let cluster = Cluster::alone().await;
    let team = cluster.team("burst").await;
    team.outside.answer(|_| Reply::say("Hello.").after(Duration::from_secs(1)));
    cluster.install(&team).await;
    let everyone = format!("pods --namespace {SYSTEM} --selector app.kubernetes.io/name=aedile");
    let mut pods = list(&everyone).await;
    pods.retain(|pod| {
        pod["metadata"]["deletionTimestamp"].is_null()
            && pod["status"]["containerStatuses"][0]["ready"] == true
    });
    // Pools of earlier tests may be on their way out.
    pods.retain(|pod| !name_of(pod).starts_with("aedile-pool-") || name_of(pod).contains(&team.name));

    let start = Instant::now();
    let burst = async {
        let runs: Vec<_> = (0..RUNS).map(|number| team.run(&format!("run-{number}"), "hello")).collect();
        let create =
            |runs: &[Value]| kubectl("create --validate=false --filename -").input(manifest(runs)).ok();
        join_all(runs.chunks(RUNS / 6).map(create)).await;
        in_time("every run to call the model", team.outside.wait_for_calls(RUNS)).await;
        let succeeded = async || phases(&team).await.get("Succeeded").map_or(0, Vec::len);
        eventually("every run to succeed", succeeded, |succeeded| *succeeded == RUNS).await;
    };
    let watch_health = async {
        loop {
            join_all(pods.iter().map(|pod| page(pod, "/healthz"))).await;
            sleep(Duration::from_secs(3)).await;
        }
    };
    tokio::select! { () = burst => {}, () = watch_health => {} }
    println!("{RUNS} runs in {:.0?}", start.elapsed());

    assert_eq!(team.outside.calls().len(), RUNS, "each Run is submitted exactly once");
    for pod in &pods {
        let status =
            kubectl(&format!("exec --namespace {SYSTEM} {} -- cat /proc/1/status", name_of(pod))).ok().await;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<f64>().ok());
        let mib = peak.unwrap() / 1024.0;
        println!("{} peaked at {mib:.0} MiB", name_of(pod));
        assert!(mib < MOST_MIB);
    }
    aedile(&team, "verify --org").arg(&team.name).ok().await;
    // One request, where deleting the namespace would leave the work to slow the next test.
    kubectl(&format!("delete --raw /apis/aedile.dev/v1alpha1/namespaces/{}/runs", team.name)).output().await;
}
