//! A thousand runs, each with one counted side effect, while pods are killed and a node is cut off.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use aedile_e2e::{Team, eventually, manifest, object, repository};
use aedile_stub::{Latch, Reply};
use inotify::{Inotify, WatchMask};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    cluster::{Cluster, finish},
    tools::{
        SYSTEM, aedile, cluster_script, component, kubectl, log_of, name_of, page, phases, pool_pods, ready,
        text,
    },
};

const WAVES: usize = 5;
const WAVE: usize = 200;
const NODES: [&str; 2] = ["node-1", "node-2"];

#[tokio::test]
async fn no_run_is_lost_and_no_effect_repeated_on_sqlite() {
    survive(&Cluster::alone().await, "sqlite", 1).await;
}

#[tokio::test]
async fn no_run_is_lost_and_no_effect_repeated_on_postgresql_with_two_replicas() {
    let cluster = Cluster::alone().await;
    let mut server = tokio::process::Command::new(repository("e2e/postgres.sh"));
    // It ends when its input does.
    let mut server =
        server.args(["serve", "10.200.0.1"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let (url, ca) = (lines.next_line().await.unwrap().unwrap(), lines.next_line().await.unwrap().unwrap());
    let url = format!("{url}?sslmode=verify-full&sslrootcert=/var/run/aedile/postgres/ca.crt");
    let secret = json!({"stringData": {"url": url, "ca.crt": fs::read_to_string(ca).unwrap()}});
    cluster.apply(&[object("Secret", "ledger-db", secret)]).await;

    cluster.disturb().await;
    let _until_the_end = LedgerSetAside::new().await;
    cluster.set_values(json!({"ledger": {"replicas": 2, "postgres": {"secretName": "ledger-db"}}})).await;
    survive(&cluster, "postgres", 2).await;
}

/// Makes room for a ledger on another database, and leaves no trace of that one afterwards.
struct LedgerSetAside {
    checkpoints: Value,
}

impl LedgerSetAside {
    async fn new() -> Self {
        Self::remove_ledger();
        let anchor = kubectl(&format!("get configmap aedile-checkpoints --output json --namespace {SYSTEM}"));
        Self { checkpoints: anchor.exits(0).await.json::<Value>()["data"].take() }
    }

    /// Kubernetes does not let a StatefulSet gain or lose its claim, so it goes before each upgrade.
    fn remove_ledger() {
        finish(Command::new("kubectl").args([
            "delete",
            "statefulset/aedile-ledger",
            "--cascade=foreground",
            "-n",
            SYSTEM,
        ]));
    }
}

impl Drop for LedgerSetAside {
    /// The first ledger would rightly say that it lacks a log which was anchored meanwhile.
    fn drop(&mut self) {
        Self::remove_ledger();
        let patch = json!([{"op": "add", "path": "/data", "value": self.checkpoints}]).to_string();
        finish(Command::new("kubectl").args([
            "patch",
            "configmap/aedile-checkpoints",
            "--type=json",
            "-n",
            SYSTEM,
            "-p",
            &patch,
        ]));
    }
}

async fn survive(cluster: &Cluster, name: &str, replicas: usize) {
    let mut team = cluster.team(name).await;
    team.add_drafts();
    let mut effects = Effects::shared_by_both_nodes(cluster, &team).await;
    cluster.install(&team).await;
    let waves = Waves::new(&team);

    let node_pods = both_nodes(&team).await;
    waves.launch(0, WAVE).await.release();
    kill(&node_pods[..1]).await;

    // The operator dies with half of the wave submitted, at most.
    let latch = waves.launch(1, 1).await;
    kill(&component("operator").await).await;
    latch.release();

    let ledgers = component("ledger").await;
    waves.launch(2, WAVE).await.release();
    kill(&ledgers[..1]).await;

    let everything =
        [both_nodes(&team).await, component("ledger").await, component("operator").await].concat();
    waves.launch(3, WAVE).await.release();
    kill(&everything).await;
    let mut settled = settle(&team, &mut effects, 4 * WAVE).await;

    // With the ledger away, the node is sure to have entries in hand when it is cut off.
    let ledger_node = component("ledger").await[0]["spec"]["nodeName"].clone();
    let victim = NODES.into_iter().find(|node| ledger_node != *node).expect("a second node");
    let latch = waves.launch(4, WAVE).await;
    cluster.scale_ledger(0).await;
    latch.release();
    team.inside.wait_until_idle().await;
    let partition = Partition::of(victim).await;
    cluster.scale_ledger(replicas).await;
    let all = WAVES * WAVE;
    eventually("the other node to do all the writing", async || effects.count().len(), |done| *done == all)
        .await;
    drop(partition);
    eventually("the late entries to be refused", late_entries_refused, |refused| *refused).await;

    settled += settle(&team, &mut effects, all).await;
    assert_eq!(effects.count().len(), all);
    assert_eq!(effects.count().iter().find(|(_, times)| **times != 1), None);
    log_of(&team).await;
    println!("{all} runs succeeded, {settled} of them after a person settled a write");
}

/// The model, which asks for one write and holds that reply back until the test has its fault ready.
struct Waves<'a> {
    team: &'a Team,
    latches: [Latch; WAVES],
    begun: Arc<Mutex<HashSet<usize>>>,
}

impl<'a> Waves<'a> {
    fn new(team: &'a Team) -> Self {
        let waves = Self { team, latches: Default::default(), begun: Arc::default() };
        let (latches, begun) = (waves.latches.clone(), waves.begun.clone());
        team.inside.answer(move |call| {
            let number: usize = call.user_text().parse().expect("a run's number");
            if !call.tool_results().is_empty() {
                return Reply::say("Written.");
            }
            begun.lock().expect("no panic").insert(number);
            Reply::call("file_write", json!({"path": format!("/drafts/{number}"), "content": "Once."}))
                .held_by(&latches[number / WAVE])
        });
        waves
    }

    /// Applies a wave of Runs, and returns once `enough` of them are waiting for the model.
    async fn launch(&self, wave: usize, enough: usize) -> &Latch {
        let run = |number: usize| {
            let mut run = self.team.run(&format!("run-{number}"), &number.to_string());
            run["spec"]["class"] = json!("internal");
            run
        };
        let runs: Vec<_> = (wave * WAVE..(wave + 1) * WAVE).map(run).collect();
        kubectl("create --filename -").input(manifest(&runs)).ok().await;
        let begun = async || {
            self.begun.lock().expect("no panic").iter().filter(|number| *number / WAVE == wave).count()
        };
        eventually(&format!("wave {wave} to reach the model"), begun, |begun| *begun >= enough).await;
        &self.latches[wave]
    }
}

/// A folder that both nodes mount, and how often each file has been put in place there.
struct Effects {
    _folder: TempDir,
    watch: Inotify,
    counts: BTreeMap<String, usize>,
}

impl Effects {
    async fn shared_by_both_nodes(cluster: &Cluster, team: &Team) -> Self {
        let (folder, mounted) = (TempDir::new().expect("a temporary folder"), format!("/var/{}", team.name));
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).expect("our own folder");
        for node in NODES {
            let script = r#"mkdir "$1" && mount --bind "$0" "$1" && mount -o remount,bind,rw "$1""#;
            cluster_script(&format!("node-exec {node} sh -c"))
                .arg(script)
                .arg(folder.path())
                .arg(&mounted)
                .ok()
                .await;
        }
        let (mut claim, size) = (team.claim(), json!({"storage": "1Gi"}));
        let shared = json!({"accessModes": ["ReadWriteMany"], "storageClassName": team.name});
        let mut volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": team.name}, "spec": shared});
        (volume["spec"]["capacity"], volume["spec"]["hostPath"]) = (size.clone(), json!({"path": mounted}));
        claim["spec"] = shared;
        claim["spec"]["resources"] = json!({"requests": size});
        cluster.apply(&[volume, claim]).await;

        let watch = Inotify::init().expect("inotify");
        watch.watches().add(&folder, WatchMask::MOVED_TO).expect("a watch");
        Self { _folder: folder, watch, counts: BTreeMap::new() }
    }

    fn count(&mut self) -> &BTreeMap<String, usize> {
        let mut buffer = [0; 4096];
        while let Ok(events) = self.watch.read_events(&mut buffer) {
            for event in events {
                *self
                    .counts
                    .entry(event.name.expect("a file").to_string_lossy().into_owned())
                    .or_default() += 1;
            }
        }
        &self.counts
    }
}

/// Waits for `count` runs to succeed. For each that waits on a write, it looks and tells the truth, as a
/// person would, and returns how many did.
async fn settle(team: &Team, effects: &mut Effects, count: usize) -> usize {
    component("ledger").await;
    let mut answered = HashSet::new();
    let look = async || {
        let mut phases = phases(team).await;
        for name in phases.remove("Waiting").unwrap_or_default() {
            if answered.insert(name.clone()) {
                let happened = effects.count().contains_key(name.trim_start_matches("run-"));
                aedile(team, &format!("answer {name} {}", if happened { "done" } else { "redo" })).ok().await;
            }
        }
        phases.into_iter().map(|(phase, names)| (phase, names.len())).collect::<BTreeMap<_, _>>()
    };
    eventually("every run to succeed", look, |phases| phases.get("Succeeded") == Some(&count)).await;
    answered.len()
}

async fn late_entries_refused() -> bool {
    let mut metrics = String::new();
    for pod in component("ledger").await {
        metrics += &page(&pod, "/metrics").await;
    }
    metrics.lines().any(|line| line.contains("cause=\"lease_lost\"") && !line.ends_with(" 0"))
}

/// The team's pod on each node, once both are ready.
pub async fn both_nodes(team: &Team) -> Vec<Value> {
    let all_there = |pods: &Vec<Value>| pods.len() == NODES.len() && pods.iter().all(ready);
    eventually("a pod on each node", async || pool_pods(team).await, all_there).await
}

/// SIGKILL, with no chance to drain. The pod is then deleted, which spares the test the kubelet's back-off.
pub async fn kill(pods: &[Value]) {
    for pod in pods {
        let container =
            text(&pod["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://");
        cluster_script(&format!(
            "node-exec {} ctr tasks kill --signal KILL {container}",
            text(&pod["spec"]["nodeName"])
        ))
        .ok()
        .await;
    }
    let names: Vec<_> = pods.iter().map(name_of).collect();
    kubectl(&format!("delete pods --grace-period 1 --namespace {SYSTEM} {}", names.join(" "))).ok().await;
}

/// A node that drops every packet and is given no new pod, until this is dropped.
struct Partition(&'static str);

impl Partition {
    async fn of(node: &'static str) -> Self {
        kubectl(&format!("cordon {node}")).ok().await;
        cluster_script(&format!("cut {node}")).ok().await;
        Self(node)
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        finish(Command::new(repository("e2e/cluster/cluster.sh")).args(["reconnect", self.0]));
        finish(Command::new("kubectl").args(["uncordon", self.0]));
    }
}
