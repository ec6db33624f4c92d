//! What a user does with `kubectl` and `aedile`.

use std::collections::BTreeMap;

use aedile_e2e::{Call, Log, Report, Team, binary, eventually, exit, repository};
use serde::Deserialize;
use serde_json::Value;

pub const SYSTEM: &str = "aedile-system";

pub fn kubectl(words: &str) -> Call {
    Call::new("kubectl").words(words)
}

pub fn cluster_script(words: &str) -> Call {
    Call::new(repository("e2e/cluster/cluster.sh")).words(words)
}

pub fn aedile(team: &Team, words: &str) -> Call {
    Call::new(binary()).arg("--namespace").arg(&team.name).words(words)
}

pub async fn ask(team: &Team, message: &str, exit: i32) -> Report {
    aedile(team, "run --json reviewer").arg(message).exits(exit).await.json()
}

/// The objects that `kubectl get SELECTION` lists.
pub async fn list(selection: &str) -> Vec<Value> {
    let mut list: Value = kubectl("get --output json").words(selection).exits(0).await.json();
    serde_json::from_value(list["items"].take()).expect("a list")
}

/// The object as the API server has it now.
pub async fn current(object: &Value) -> Value {
    let found = kubectl("get --output json --filename -").input(object.to_string()).exits(0).await;
    found.json::<Value>()["items"][0].take()
}

/// The Ready condition, or null if the status does not describe the object's latest spec.
pub async fn readiness(object: &Value) -> Value {
    let object = current(object).await;
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let mut fresh = conditions.filter(|it| it["observedGeneration"] == object["metadata"]["generation"]);
    fresh.find(|condition| condition["type"] == "Ready").cloned().unwrap_or_default()
}

pub async fn until_ready(object: &Value) {
    let what = format!("{} to be Ready", name_of(object));
    eventually(&what, async || readiness(object).await, |ready| ready["status"] == "True").await;
}

/// Waits until the object is not Ready, with `cause` in its condition.
pub async fn until_unready(object: &Value, cause: &str) {
    let what = format!("{} not to be Ready because of {cause:?}", name_of(object));
    let blames = |ready: &Value| ready["message"].as_str().is_some_and(|message| message.contains(cause));
    eventually(&what, async || readiness(object).await, |ready| ready["status"] == "False" && blames(ready))
        .await;
}

/// Waits until a Run object is in `phase`, and returns its status.
pub async fn until_phase(run: &Value, phase: &str) -> Value {
    let what = format!("{} to be {phase}", name_of(run));
    eventually(&what, async || current(run).await["status"].take(), |status| status["phase"] == phase).await
}

/// The pods that work for a team with a folder.
pub async fn pool_pods(team: &Team) -> Vec<Value> {
    let mut pods = list(&format!("pods --namespace {SYSTEM}")).await;
    let pool = format!("aedile-pool-org-{}-", team.name);
    pods.retain(|pod| name_of(pod).starts_with(&pool) && pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// The component's pods, once all are ready.
pub async fn component(name: &str) -> Vec<Value> {
    ready_pods(&format!("app.kubernetes.io/component={name}")).await
}

/// The release's pods with this label, once all are ready.
pub async fn ready_pods(label: &str) -> Vec<Value> {
    let selection = format!("pods --namespace {SYSTEM} --selector {label}");
    eventually(label, async || list(&selection).await, |pods| !pods.is_empty() && pods.iter().all(ready))
        .await
}

pub fn ready(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["containerStatuses"][0]["ready"] == true
}

/// The most memory that the pod's process has had, in MiB.
pub async fn peak_memory(pod: &Value) -> u64 {
    let status =
        kubectl(&format!("exec --namespace {SYSTEM} {} -- cat /proc/1/status", name_of(pod))).ok().await;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    let mib = peak.map(|kib: u64| kib / 1024).expect("a peak");
    println!("{} peaked at {mib} MiB", name_of(pod));
    mib
}

/// The value of one series on the pod's /metrics, or 0.
pub async fn metric(pod: &Value, series: &str) -> usize {
    let metrics = page(pod, "/metrics").await;
    metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0)
}

/// The objects that the chart gives with these values.
pub async fn rendered(values: &Value) -> Vec<Value> {
    let text = helm_template(values).ok().await;
    let objects = serde_yaml::Deserializer::from_str(&text).map(|one| Value::deserialize(one).expect("YAML"));
    objects.filter(Value::is_object).collect()
}

pub fn helm_template(values: &Value) -> Call {
    let helm = Call::new("helm").words("template aedile --values - --namespace").arg(SYSTEM);
    helm.arg(repository("charts/aedile")).input(values.to_string())
}

/// The files under /folders in the team's pool, each with its text.
pub async fn files_in(team: &Team, folder: &str) -> String {
    let pod = pool_pods(team).await.remove(0);
    let exec = kubectl(&format!("exec --namespace {SYSTEM} {} --", name_of(&pod)));
    exec.words(&format!("find /folders/{folder} -type f -print -exec cat {{}} ;")).ok().await
}

/// One of a pod's plain HTTP pages, which must answer 200.
pub async fn page(pod: &Value, path: &str) -> String {
    kubectl(&format!("get --raw /api/v1/namespaces/{SYSTEM}/pods/{}:9090/proxy{path}", name_of(pod)))
        .ok()
        .await
}

/// The team's log, verified.
pub async fn log_of(team: &Team) -> Log {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let export = folder.path().join("export");
    aedile(team, "ledger export --out").arg(&export).ok().await;
    let key = aedile(team, "ledger key").ok().await;
    aedile(team, "verify --key").arg(key.trim()).arg("--bundle").arg(&export).exits(exit::SUCCESS).await;
    Log::read(&export)
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The names of the team's Run objects, by phase.
pub async fn phases(team: &Team) -> BTreeMap<String, Vec<String>> {
    let table =
        kubectl(&format!("get runs --no-headers --chunk-size 0 --namespace {}", team.name)).ok().await;
    let mut phases = BTreeMap::<_, Vec<_>>::new();
    for row in table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        phases.entry(row[2].to_owned()).or_default().push(row[0].to_owned());
    }
    phases
}
