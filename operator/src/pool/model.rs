//! The pod of a managed Substrate: fetch the weights, then the server on loopback behind a node-agent.
//!
//! Every change to it reloads the model on each node, so it holds nothing of a Substrate but the
//! server's own settings, and nothing of a Policy.

use aedile_crds::{
    Engine, Managed, ModelServer, Quantity, Volume,
    managed::{POD_CACHE, POD_SCRATCH, POD_VOLUME},
};
use serde_json::{Value, json};

use super::pod::{Pod, aedile, container, liveness, push, readiness};
use crate::Config;

pub const PREPARE: &str = "prepare";
const SIDECAR_HEALTH: &str = "/sidecar/healthz";
/// Its processes share tensors there, and a container's own 64 MiB is too little.
const VLLM_SHARED_MEMORY: &str = "8Gi";

pub fn pod(name: &str, managed: &Managed, config: &Config) -> Pod {
    let server = &managed.server;
    let arguments: Vec<_> =
        ["--serves", name].into_iter().chain(managed.embeds.then_some("--embeds")).collect();
    let mut pod = Pod::new(config, &arguments, &server.node_selector, &server.tolerations);
    let mut mounts = vec![pod.scratch_mount("model", POD_SCRATCH), pod.scratch_mount("tmp", "/tmp")];
    mounts.push(match &server.cache {
        Some(claim) => pod.storage_mount(&Volume::from(claim.clone()), POD_CACHE, true),
        None => pod.scratch_mount("cache", POD_CACHE),
    });
    mounts.extend(server.model.volume.as_ref().map(|volume| pod.storage_mount(volume, POD_VOLUME, false)));

    let mut prepare = prepare(managed, config);
    mounts.iter().for_each(|mount| push(&mut prepare["volumeMounts"], mount.clone()));
    let default = (managed.engine == Engine::Vllm).then(|| Quantity::Text(VLLM_SHARED_MEMORY.to_owned()));
    if let Some(size) = server.shared_memory.clone().or(default) {
        pod.volumes.push(json!({"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": size}}));
        mounts.push(json!({"name": "shm", "mountPath": "/dev/shm"}));
    }
    let mut sidecar = sidecar(name, managed, config);
    sidecar["volumeMounts"] = json!(mounts);
    pod.init_containers = vec![prepare, sidecar];

    pod.runtime_class.clone_from(&server.runtime_class_name);
    if server.gpus > 0 {
        // The device plugin's taint has this key whatever the resource is called.
        let mut taints = vec!["nvidia.com/gpu", gpu_resource(server, config)];
        taints.dedup();
        let tolerate = |key| json!({"key": key, "operator": "Exists", "effect": "NoSchedule"});
        pod.tolerations.extend(taints.into_iter().map(tolerate));
        let default = Some(config.gpu.runtime_class_name.clone()).filter(|class| !class.is_empty());
        pod.runtime_class = pod.runtime_class.or(default);
    }
    pod
}

fn prepare(managed: &Managed, config: &Config) -> Value {
    let ModelServer { model, chat_template, .. } = managed.server.clone();
    let files =
        Managed { server: ModelServer { model, chat_template, ..ModelServer::default() }, ..*managed };
    let mut prepare = aedile(PREPARE, &["node", "prepare", "--spec", &json!(files).to_string()], config);
    prepare["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
    // The status is made from its log, whatever the chart's level.
    prepare["env"].as_array_mut().into_iter().for_each(|all| all.retain(|one| one["name"] != "AEDILE_LOG"));
    if let Some(token) = &managed.server.model.token_secret_ref {
        push(&mut prepare["env"], json!({"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": token}}));
    }
    prepare
}

/// It has no startup probe: that would hold back the node-agent, and put a deadline on loading.
/// The node-agent answers its probes, and counts a server that is still loading as alive.
fn sidecar(name: &str, managed: &Managed, config: &Config) -> Value {
    let Managed { engine, server, .. } = managed;
    let image = server.image.as_ref().unwrap_or(match engine {
        Engine::Vllm => &config.images.vllm,
        Engine::LlamaServer if server.gpus > 0 => &config.images.llama_server_gpu,
        Engine::LlamaServer => &config.images.llama_server,
    });
    let mut sidecar =
        container(engine.program(), image, &managed.arguments(name, &managed.pod_layout()), config);
    sidecar["restartPolicy"] = "Always".into();
    // The image knows no such user, and PyTorch wants a name for its cache.
    let mut environment = [&[("HOME", "/tmp"), ("USER", "aedile")], engine.environment()].concat();
    if *engine == Engine::Vllm {
        // The image's entrypoint has changed between releases.
        sidecar["command"] = json!([engine.program()]);
    }
    if server.gpus == 0 {
        // A CUDA image asks for all of them, which the NVIDIA runtime grants.
        environment.push(("NVIDIA_VISIBLE_DEVICES", "void"));
    }
    sidecar["env"] = environment.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    sidecar["livenessProbe"] = liveness(SIDECAR_HEALTH);
    sidecar["livenessProbe"]["periodSeconds"] = config.node_agent.sidecar_probe_seconds.into();
    // A hung server heeds no SIGTERM, and has nothing to drain.
    sidecar["livenessProbe"]["terminationGracePeriodSeconds"] = 1.into();
    // With the delay, a server that exits at once never makes the pod look ready between restarts.
    sidecar["readinessProbe"] = readiness(SIDECAR_HEALTH);
    sidecar["readinessProbe"]["initialDelaySeconds"] = 2.into();
    sidecar["resources"] = json!(server.resources.clone().unwrap_or_default());
    if server.gpus > 0 {
        sidecar["resources"]["limits"][gpu_resource(server, config)] = server.gpus.into();
    }
    sidecar
}

fn gpu_resource<'a>(server: &'a ModelServer, config: &'a Config) -> &'a str {
    server.gpu_resource_name.as_ref().unwrap_or(&config.gpu.resource_name)
}
