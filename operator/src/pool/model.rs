//! The pod of a managed Substrate: fetch the weights, then llama-server on loopback behind a node-agent.
//!
//! Every change to it reloads the model on each node, so it holds nothing of a Substrate but the
//! server's own settings, and nothing of a Policy.

use aedile_crds::{
    LlamaServer, Volume,
    llama::{POD_CACHE, POD_SCRATCH, POD_VOLUME},
};
use serde_json::{Value, json};

use super::pod::{Pod, aedile, container, liveness, readiness};
use crate::Config;

pub const PREPARE: &str = "prepare";
const SIDECAR_HEALTH: &str = "/sidecar/healthz";

pub fn pod(name: &str, context_window: Option<u32>, server: &LlamaServer, config: &Config) -> Pod {
    let mut pod = Pod::new(config, &["--serves", name], &server.node_selector, &server.tolerations);
    let mut mounts = vec![pod.scratch_mount("model", POD_SCRATCH), pod.scratch_mount("tmp", "/tmp")];
    mounts.push(match &server.cache {
        Some(claim) => pod.storage_mount(&Volume::from(claim.clone()), POD_CACHE, true),
        None => pod.scratch_mount("cache", POD_CACHE),
    });
    mounts.extend(server.model.volume.as_ref().map(|volume| pod.storage_mount(volume, POD_VOLUME, false)));

    let files = LlamaServer {
        model: server.model.clone(),
        chat_template: server.chat_template.clone(),
        ..LlamaServer::default()
    };
    let mut prepare = aedile(PREPARE, &["node", "prepare", "--spec", &json!(files).to_string()], config);
    prepare["volumeMounts"] = json!(mounts);
    let mut sidecar = sidecar(name, context_window, server, config);
    sidecar["volumeMounts"] = json!(mounts);
    pod.init_containers = vec![prepare, sidecar];

    if server.gpus > 0 {
        let gpu = &config.llama_server.gpu;
        pod.tolerations.push(json!({"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}));
        pod.runtime_class = Some(gpu.runtime_class_name.clone()).filter(|class| !class.is_empty());
    }
    pod
}

/// It has no startup probe: that would hold back the node-agent, and put a deadline on loading.
/// The node-agent answers its probes, and counts a server that is still loading as alive.
fn sidecar(name: &str, context_window: Option<u32>, server: &LlamaServer, config: &Config) -> Value {
    let defaults = &config.llama_server;
    let image =
        server.image.as_ref().unwrap_or(if server.gpus > 0 { &defaults.gpu.image } else { &defaults.image });
    let arguments = server.arguments(name, context_window, &server.pod_layout());
    let mut sidecar = container("llama-server", image, &arguments, config);
    sidecar["restartPolicy"] = "Always".into();
    sidecar["env"] = json!([{"name": "HOME", "value": "/tmp"}]);
    sidecar["livenessProbe"] = liveness(SIDECAR_HEALTH);
    // With the delay, a server that exits at once never makes the pod look ready between restarts.
    sidecar["readinessProbe"] = readiness(SIDECAR_HEALTH);
    sidecar["readinessProbe"]["initialDelaySeconds"] = 2.into();
    sidecar["resources"] = json!(server.resources.clone().unwrap_or_default());
    if server.gpus > 0 {
        sidecar["resources"]["limits"][&defaults.gpu.resource_name] = server.gpus.into();
    }
    sidecar
}
