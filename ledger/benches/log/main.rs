//! `cargo bench -p aedile-ledger`: durable appends, whole runs, children, gateway calls, one commit's latency, and verification.
//! With the word `append`, only the first.
//!
//! Every figure includes the node's side (serialising, hashing, signing) and goes through the public
//! interfaces. The SQLite file is under `target/`. PostgreSQL shares the machine and its CPU time is not
//! counted. Its files are under `TMPDIR`, which must not be memory, where a sync costs nothing.

#[path = "../../tests/ledger/samples.rs"]
mod samples;
#[allow(dead_code, clippy::unwrap_used)]
#[path = "../../tests/ledger/server.rs"]
mod server;

mod families;

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aedile_crds::Class::{Public, Restricted};
use aedile_crds::Phase;
use aedile_ledger::anchor::FileAnchor;
use aedile_ledger::api::{Claim, ClaimRequest, EVERY_POOL};
use aedile_ledger::entry::Stop;
use aedile_ledger::verify::{Verifier, verify};
use aedile_ledger::{
    Batch, Config, Database, Digest, Entry, Event, Ledger, NodeApi, OperatorApi, Payload, Record, RunId,
    SecretKey, UserApi,
};
use cpu_time::ProcessTime;
use futures::TryStreamExt;
use futures::future::try_join_all;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ORG: &str = "legal";
const NODES: usize = 4;
/// Runs in flight on each node. A batch has the next step of each.
const RUNS: usize = 128;
const PAYLOAD_BYTES: usize = 1024;

struct Node {
    key: SecretKey,
    api: Arc<dyn NodeApi>,
    policy: Digest,
    text: serde_json::Value,
}

impl Node {
    async fn enrol(ledger: &Ledger) -> Result<Self> {
        let key = SecretKey::generate();
        ledger.enrol(samples::enrolment(&key, EVERY_POOL)).await?;
        let policy = ledger.catalog(EVERY_POOL).await?.policies[ORG];
        let text = serde_json::json!({"text": "The fee is due. ".repeat(PAYLOAD_BYTES / 16)});
        Ok(Self { api: ledger.node(key.public()), key, policy, text })
    }

    async fn take(&self, ledger: &Ledger, runs: usize) -> Result<Vec<Claim>> {
        try_join_all((0..runs).map(|_| UserApi::submit(ledger, samples::submission(ORG)))).await?;
        Ok(self.api.claim(ClaimRequest { max: runs as u32, ..ClaimRequest::default() }).await?)
    }

    /// One batch with these events for each run. Results and inputs carry a payload.
    async fn append(&self, runs: &mut [Claim], events: &[Event]) -> Result<usize> {
        let mut records = Vec::new();
        for run in runs {
            for event in events {
                let payload = matches!(event, Event::Result { .. } | Event::Spawned(_))
                    .then(|| Payload::new(&self.text))
                    .transpose()?;
                records.push(Record::new(Entry::of_run(ORG, run.lease, run.next, event.clone()), payload)?);
                run.next += 1;
            }
        }
        let entries = records.len();
        self.api.append(Batch::sign(&self.key, ORG, records)).await?;
        Ok(entries)
    }

    /// The result of each step goes with the decision on the next, as the gate sends them.
    async fn long_runs(self, ledger: Ledger, until: Instant) -> Result<usize> {
        let mut runs = self.take(&ledger, RUNS).await?;
        let mut entries = 0;
        while Instant::now() < until {
            for next in [
                samples::inference(self.policy, Restricted, "inside"),
                samples::tool(self.policy, Restricted),
            ] {
                entries += self.append(&mut runs, &[samples::result(Restricted), next]).await?;
            }
        }
        self.append(&mut runs, &[Event::Stopped(Stop::new(Phase::Succeeded, Restricted))]).await?;
        Ok(entries)
    }

    /// Each batch has the results of 32 gateway calls and the decisions on the next 32.
    async fn calls(self, _: Ledger, until: Instant) -> Result<usize> {
        let call = samples::call(self.policy, Public, "outside");
        let (served, call) = (Event::Served(samples::served(&call, None)), Event::Call(Box::new(call)));
        let (mut open, mut count) = (Vec::new(), 0);
        while Instant::now() < until {
            let ended = std::mem::replace(&mut open, Vec::from_iter((0..32).map(|_| RunId::call())));
            let events = ended.iter().map(|id| (id, &served)).chain(open.iter().map(|id| (id, &call)));
            let records =
                events.map(|(id, event)| Record::new(Entry::of_call(ORG, *id, event.clone()), None));
            self.api
                .append(Batch::sign(&self.key, ORG, records.collect::<std::result::Result<_, _>>()?))
                .await?;
            count += ended.len();
        }
        Ok(count)
    }

    /// Submit, claim, model, tool, model, stop: eight entries and six commits a run.
    async fn short_runs(self, ledger: Ledger, until: Instant) -> Result<usize> {
        let steps = [
            vec![samples::inference(self.policy, Public, "outside")],
            vec![samples::result(Public), samples::tool(self.policy, Public)],
            vec![samples::result(Restricted), samples::inference(self.policy, Restricted, "inside")],
            vec![samples::result(Restricted), Event::Stopped(Stop::new(Phase::Succeeded, Restricted))],
        ];
        let mut finished = 0;
        while Instant::now() < until {
            let mut runs = self.take(&ledger, RUNS).await?;
            for events in &steps {
                self.append(&mut runs, events).await?;
            }
            finished += runs.len();
        }
        Ok(finished)
    }
}

async fn measure(name: &str, unit: &str, work: impl Future<Output = Result<usize>>) -> Result<()> {
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    let count = work.await? as f64;
    let (rate, cost) = (count / wall.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64() * 1e6 / count);
    println!("{name:<26}{rate:>9.0} {unit}/s, {cost:>6.1} us of CPU each ({count} in all)");
    Ok(())
}

async fn on_every_node<F>(
    ledger: &Ledger,
    seconds: u64,
    work: fn(Node, Ledger, Instant) -> F,
) -> Result<usize>
where
    F: Future<Output = Result<usize>> + Send + 'static,
{
    let until = Instant::now() + Duration::from_secs(seconds);
    let nodes = try_join_all((0..NODES).map(|_| Node::enrol(ledger))).await?;
    try_join_all(nodes.into_iter().map(|node| tokio::spawn(work(node, ledger.clone(), until))))
        .await?
        .into_iter()
        .sum()
}

async fn lone_commits(ledger: &Ledger) -> Result<usize> {
    let node = Node::enrol(ledger).await?;
    let mut run = node.take(ledger, 1).await?;
    let mut times = Vec::new();
    for _ in 0..1000 {
        let start = Instant::now();
        node.append(&mut run, &[samples::inference(node.policy, Public, "outside")]).await?;
        times.push(start.elapsed().as_micros());
    }
    times.sort_unstable();
    println!("{:<26}{:>9} us median, {} us p99", "one entry, one commit", times[500], times[990]);
    Ok(times.len())
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let file = folder.path().join("ledger.db");
    println!("SQLite");
    let entries = measure_all(Database::from(&file)).await?;
    println!("{:<26}{:>9} bytes an entry", "stored", file.metadata()?.len() as usize / entries);

    println!("\nPostgreSQL, over TLS on loopback");
    let server = server::Server::start();
    measure_all(Database::postgres(&format!("{}?sslmode=require", server.url("postgres")))?).await?;
    Ok(())
}

/// Returns how many entries it left.
async fn measure_all(database: Database) -> Result<usize> {
    let (folder, key) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, SecretKey::generate());
    let anchor = Arc::new(FileAnchor::new(folder.path().join("checkpoints.json")));
    let config = || Config::new(database.clone(), key.clone(), anchor.clone());
    let open = async || Ledger::open(config(), &Default::default()).await;
    let ledger = open().await?;
    ledger.publish(samples::catalog(&samples::resources(&[ORG]))).await?;

    measure("append", "entries", on_every_node(&ledger, 5, Node::long_runs)).await?;
    if std::env::args().any(|word| word == "append") {
        let entries = ledger.checkpoint(ORG).await?.size() as usize;
        ledger.close().await?;
        return Ok(entries);
    }
    measure("model, tool, model", "runs", on_every_node(&ledger, 3, Node::short_runs)).await?;
    measure("one entry, one commit", "commits", lone_commits(&ledger)).await?;

    measure("a chain of children", "steps", families::children(&ledger, 1, 1000)).await?;
    measure("a fan-out of 256", "children", families::children(&ledger, 256, 20_000)).await?;
    measure("gateway calls", "calls", on_every_node(&ledger, 3, Node::calls)).await?;
    measure("parking on a question", "runs", families::park(&ledger, 100_000)).await?;
    measure("the same chain after it", "steps", families::children(&ledger, 1, 1000)).await?;

    let entries = ledger.checkpoint(ORG).await?.size() as usize;
    let live = async {
        Ok(verify(ledger.export(ORG).await?, &key.verifier_key(), None).await??.checkpoint.size() as usize)
    };
    measure("export and verify", "entries", live).await?;
    let export: Vec<_> = ledger.export(ORG).await?.try_collect().await?;
    let offline = async {
        let mut verifier = Verifier::new(key.verifier_key(), None);
        export.iter().try_for_each(|bytes| verifier.feed(bytes))?;
        Ok(verifier.finish()?.checkpoint.size() as usize)
    };
    measure("verify an export", "entries", offline).await?;

    ledger.close().await?;
    let start = Instant::now();
    let reopened = open().await?;
    println!("{:<26}{:>9} us, with {entries} entries", "open", start.elapsed().as_micros());
    reopened.close().await?;
    Ok(entries)
}
