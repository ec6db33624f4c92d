//! A managed vLLM substrate without a GPU. Its image passes every request on to the team's inside server.

use std::net::SocketAddr;

use aedile_e2e::{Team, eventually};
use aedile_stub::{Reply, Request, Stub};
use serde_json::{Value, json};

use crate::{
    cluster::CONTROL_PLANE,
    tools::{SYSTEM, kubectl, list, name_of},
};

pub const WEIGHTS: &str = "model.safetensors";
const GPU_NODE: &str = "node-2";
const METRICS: &str =
    "vllm:num_requests_running{engine=\"0\"} 1.0\nvllm:kv_cache_usage_perc{engine=\"0\"} 0.5\n";

/// Makes the team's inside substrate a managed one, and returns the hub that has its weights.
pub async fn manage_inside(team: &mut Team) -> Stub {
    let hub = Stub::start_on(SocketAddr::new(CONTROL_PLANE.into(), 0)).await;
    hub.answer_gets(repository(team));
    answer_probes(team);
    team.inside_substrate["spec"] = json!({"jurisdiction": "on-prem", "maxClass": "restricted", "vllm": {
        "model": {"repo": "lab/small", "hub": hub.url()},
        "args": ["--tool-call-parser", "hermes"],
        "nodeSelector": {"kubernetes.io/hostname": GPU_NODE},
    }});
    hub
}

pub fn answer_probes(team: &Team) {
    team.inside.answer_gets(|_| Reply::status(200).body(METRICS));
}

/// What a hub answers. Every file holds the inside server's address.
pub fn repository(team: &Team) -> impl Fn(&Request) -> Reply + Send + Sync + 'static {
    let content = format!("{}\n", team.inside.address());
    move |get| {
        let files = ["upstream.txt", WEIGHTS].map(|path| json!({"path": path, "size": content.len()}));
        let body = if get.path.starts_with("/api/") { json!(files).to_string() } else { content.clone() };
        Reply::status(200).header("content-length", &body.len().to_string()).body(body)
    }
}

/// Has the node advertise one GPU, as a device plugin would, and the team's model ask for it.
pub async fn use_the_gpu(team: &mut Team) {
    let one = json!({"nvidia.com/gpu": "1"});
    let patch = json!({"status": {"capacity": one, "allocatable": one}}).to_string();
    kubectl(&format!("patch node {GPU_NODE} --subresource status --type merge --patch"))
        .arg(patch)
        .ok()
        .await;
    team.inside_substrate["spec"]["vllm"]["gpus"] = json!(1);
}

pub async fn model_pods(team: &Team) -> Vec<Value> {
    let pool = name_of(&team.inside_substrate);
    list(&format!("pods --namespace {SYSTEM} --selector aedile.dev/pool=model-{pool}")).await
}

/// The model's one pod, once its node-agent is ready.
pub async fn model_pod(team: &Team) -> Value {
    let is_up = |pods: &Vec<Value>| matches!(&pods[..], [pod] if crate::tools::ready(pod));
    eventually("the model's pod", async || model_pods(team).await, is_up).await.remove(0)
}
