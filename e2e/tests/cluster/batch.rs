//! A batch through the loss of a node's pod. `AEDILE_BATCH_ITEMS=10000` gives it its full size.

use std::{
    collections::HashMap,
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use aedile_e2e::{binary, eventually, in_time};
use aedile_stub::{Latch, Reply};
use serde_json::Value;
use tokio::process::Command;

use crate::{
    chaos::{both_nodes, kill},
    cluster::Cluster,
    tools::{log_of, metric},
};

const PARALLEL: usize = 32;
/// Items between two looks at the batch's memory. Each look waits anew, so no wait grows with the batch.
const STRIDE: usize = 100;
const MAX_GROWTH_KIB: u64 = 8 << 10;

#[tokio::test]
async fn a_batch_finishes_in_order_through_a_killed_pod_and_does_no_finished_item_again() {
    let items: usize = std::env::var("AEDILE_BATCH_ITEMS").map_or(400, |items| items.parse().unwrap());
    let cluster = Cluster::shared().await;
    let team = cluster.team("batch").await;
    cluster.install(&team).await;
    let pods = both_nodes(&team).await;

    // From the middle on no answer comes, so exactly the next `PARALLEL` items are under way at the kill.
    let (middle, latch, calls) = (items / 2, Latch::default(), Arc::new(AtomicUsize::new(0)));
    let (held, counted) = (latch.clone(), calls.clone());
    team.inside.answer(move |call| {
        counted.fetch_add(1, Ordering::Relaxed);
        let number: usize = call.user_text().parse().unwrap();
        let reply = Reply::say(format!("Answer {number}"));
        if number >= middle { reply.held_by(&held) } else { reply }
    });
    let folder = tempfile::tempdir().unwrap();
    let rows: String = (0..items).map(|number| format!("{number},{}\n", "text ".repeat(400))).collect();
    fs::write(folder.path().join("in.csv"), format!("number,notes\n{rows}")).unwrap();
    let words =
        format!("batch reviewer in.csv {{number}} -o out.json --class internal --parallel {PARALLEL} -n");
    let mut batch = Command::new(binary());
    batch.args(words.split(' ')).arg(&team.name).current_dir(&folder).kill_on_drop(true);
    let mut batch = batch.spawn().unwrap();

    let until = async |count: usize| {
        eventually(
            &format!("{count} model calls"),
            async || calls.load(Ordering::Relaxed),
            |seen| *seen >= count,
        )
        .await
    };
    let (pid, mut memory) = (batch.id().unwrap(), Vec::new());
    for count in (STRIDE..=middle).step_by(STRIDE).chain([middle + PARALLEL]) {
        until(count).await;
        memory.extend(resident_kib(pid));
    }
    kill(&[busier(&pods).await]).await;
    latch.release();
    for count in (middle..items).step_by(STRIDE) {
        until(count).await;
        memory.extend(resident_kib(pid));
    }
    assert!(in_time("the batch", batch.wait()).await.unwrap().success());

    let results: Vec<Value> =
        serde_json::from_slice(&fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    let answers: Vec<_> = results.iter().map(|row| row["answer"].as_str().unwrap()).collect();
    assert_eq!(answers, (0..items).map(|number| format!("Answer {number}")).collect::<Vec<_>>());
    let mut times = HashMap::<usize, usize>::new();
    team.inside
        .calls()
        .iter()
        .for_each(|call| *times.entry(call.user_text().parse().unwrap()).or_default() += 1);
    times.retain(|_, times| *times > 1);
    assert!(!times.is_empty(), "the killed pod had no item");
    assert!(times.keys().all(|number| (middle..middle + PARALLEL).contains(number)), "{times:?}");
    let (first, most) = (memory[0], memory.iter().copied().max().unwrap());
    assert!(most - first < MAX_GROWTH_KIB, "{memory:?}");
    log_of(&team).await;
    println!(
        "{items} items, {} of them interrupted; memory went from {first} to at most {most} KiB",
        times.len()
    );
}

/// What no file backs. None once the process has ended.
fn resident_kib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?.parse().ok()
}

/// The pod with more runs in hand.
async fn busier(pods: &[Value]) -> Value {
    let mut loads = Vec::new();
    for pod in pods {
        loads.push((metric(pod, "aedile_node_runs ").await, pod));
    }
    loads.into_iter().max_by_key(|(runs, _)| *runs).expect("a pod").1.clone()
}
