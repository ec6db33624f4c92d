//! What a workflow's step costs, on a real ledger and node in one process: `cargo bench -p aedile-node`.
//!
//! A step is a whole child run. Its model is a scripted server on loopback that answers at once, and
//! its tool lists an empty folder, so the figures include both.

#![allow(clippy::unwrap_used, dead_code)]

#[path = "../tests/node/link.rs"]
mod link;
#[path = "../tests/node/world.rs"]
mod world;

use std::time::{Duration, Instant};

use aedile_crds::Phase;
use serde_json::{Value, json};
use world::World;

const ROUNDS: usize = 3;

#[tokio::main]
async fn main() {
    let scale = if cfg!(debug_assertions) { 10 } else { 1 };
    let agent = json!({"agent": "clerk", "message": "Say ok."});
    let tool = json!({"tool": "file_list", "arguments": {"dir": "/tenders"}});
    for (kind, work) in [("agent", agent), ("tool", tool)] {
        let step = |name: String, field: &str, value: Value| {
            let mut step = work.clone();
            (step["name"], step[field]) = (name.into(), value);
            step
        };
        for length in [25, 250] {
            let after = |index: usize| index.checked_sub(1).map(|before| format!("s{before}"));
            let chain =
                (0..length).map(|index| step(format!("s{index}"), "needs", Value::from_iter(after(index))));
            let each = median(chain.collect()).await / length as u32;
            println!("chain of {length:>5} {kind:<5} steps: {:>7.2} ms a step", each.as_secs_f64() * 1e3);
        }
        for items in [1_000 / scale, 10_000 / scale] {
            let mut fan = step("each".into(), "forEach", Value::from_iter(0..items));
            fan["parallelism"] = json!(256);
            let rate = f64::from(items) / median(json!([fan])).await.as_secs_f64();
            println!("fan-out of {items:>5} {kind:<5} steps: {rate:>7.0} steps a second");
        }
    }
}

/// From submitting the run to seeing it succeed.
async fn median(steps: Value) -> Duration {
    let mut world = World::new().await;
    world.workflows = json!({"main": {"folders": [{"name": "tenders"}], "steps": steps}});
    world.agent = json!({"mission": "Help."});
    let worker = world.start().await;
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        let view = world.until(world.launch(json!({})).await, Phase::is_finished).await;
        times.push(started.elapsed());
        assert_eq!(view.phase, Phase::Succeeded, "{:?}", view.detail);
    }
    worker.node.shutdown().await;
    times.sort();
    times[ROUNDS / 2]
}
