//! Far more Run objects at once than the nodes have room for, and another organisation behind them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use aedile_e2e::{eventually, in_time, manifest};
use aedile_stub::{Latch, Reply};
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{Cluster, sized},
    tools::{
        aedile, component, current, kubectl, metric, page, peak_memory, phases, ready_pods, until_phase,
    },
};

/// What two nodes work on at once.
const ROOM: usize = 1024;
const MOST_MIB: u64 = 400;

#[tokio::test]
async fn thousands_of_runs_at_once_finish_in_bounded_memory_and_leave_another_organisation_its_share() {
    let cluster = Cluster::alone().await;
    let (mut team, mut other) = (cluster.team("burst").await, cluster.team("modest").await);
    team.drop_folders();
    other.drop_folders();
    let (latch, served, ahead) =
        (Latch::default(), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (held, calls, seen) = (latch.clone(), served.clone(), ahead.clone());
    team.outside.answer(move |_| {
        calls.fetch_add(1, Relaxed);
        Reply::say("Hello.").held_by(&held)
    });
    other.outside.answer(move |_| {
        seen.store(served.load(Relaxed), Relaxed);
        Reply::say("Hello.")
    });
    tokio::join!(cluster.install(&team), cluster.install(&other));
    let pods =
        [component("ledger").await, component("operator").await, ready_pods("aedile.dev/pool=shared").await]
            .concat();

    let count = sized(2048, 5100);
    let start = Instant::now();
    let burst = async {
        let runs: Vec<_> = (0..count).map(|number| team.run(&format!("run-{number}"), "hello")).collect();
        let create =
            |runs: &[Value]| kubectl("create --validate=false --filename -").input(manifest(runs)).ok();
        join_all(runs.chunks(count / 6).map(create)).await;
        let waiting = async || metric(&pods[0], "aedile_ledger_runs{phase=\"Pending\"}").await;
        eventually("a long queue", waiting, |waiting| *waiting >= count - ROOM).await;
        let last = other.run("last", "hello");
        cluster.apply(std::slice::from_ref(&last)).await;
        eventually(
            "its run to be queued",
            async || current(&last).await["status"]["run"].take(),
            Value::is_string,
        )
        .await;
        latch.release();
        until_phase(&last, "Succeeded").await;
        assert!(ahead.load(Relaxed) < count - 256, "the other organisation waited behind {ahead:?} runs");

        in_time("every run to call the model", team.outside.wait_for_calls(count)).await;
        let succeeded = async || phases(&team).await.get("Succeeded").map_or(0, Vec::len);
        eventually("every run to succeed", succeeded, |succeeded| *succeeded == count).await;
    };
    let watch_health = async {
        loop {
            join_all(pods.iter().map(|pod| page(pod, "/healthz"))).await;
            sleep(Duration::from_secs(3)).await;
        }
    };
    tokio::select! { () = burst => {}, () = watch_health => {} }
    println!("{count} runs in {:.0?}", start.elapsed());

    assert_eq!(team.outside.calls().len(), count, "each Run is submitted exactly once");
    for pod in &pods {
        assert!(peak_memory(pod).await < MOST_MIB);
    }
    aedile(&team, "verify --org").arg(&team.name).ok().await;
    // One request, where deleting the namespace would leave the work to slow the next test.
    kubectl(&format!("delete --raw /apis/aedile.dev/v1alpha1/namespaces/{}/runs", team.name)).output().await;
}
