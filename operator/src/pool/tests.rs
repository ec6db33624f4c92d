use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use serde_json::{Value, json};

use super::Workload;
use crate::fixtures::{World, from_json, object, yaml};

const FILES: &str = "
namespaceSelector: {matchLabels: {aedile.dev/org: legal}}
folders:
  - {name: matters, volume: {persistentVolumeClaim: {claimName: docs}}, subPath: cases}
  - {name: drafts, volume: {persistentVolumeClaim: {claimName: docs}}, subPath: drafts, writable: true}
classification: {rules: [{class: restricted, termsFrom: {secretKeyRef: {name: names, key: terms}}}]}
runtime: {image: 'custom:1', nodeSelector: {zone: a}, resources: {limits: {cpu: 2}}}
";

fn with_files(access_mode: &str) -> World {
    let mut world = World::applied();
    world.put_policy(object("files", FILES));
    world.inventory.claims.insert("docs".into(), vec![access_mode.into()]);
    world.inventory.secrets.insert("names".into(), ["terms".into(), "other".into()].into());
    world
}

fn pool(world: &World, prefix: &str) -> Workload {
    world.pools().into_values().flatten().find(|workload| workload.pool.starts_with(prefix)).unwrap()
}

fn pod_spec(world: &World, prefix: &str) -> Value {
    pool(world, prefix).object()["spec"]["template"]["spec"].take()
}

fn put_model(world: &mut World, settings: &str, server: &str) {
    let server = format!("llamaServer: {{model: {{repo: a/b, file: c}}, {server}}}");
    world.put_substrate(object("inside", &format!("{{jurisdiction: eu, {settings}, {server}}}")));
}

#[test]
fn only_an_organisations_own_pool_gets_its_folders_and_the_named_keys() {
    let world = with_files("ReadWriteMany");
    let spec = pod_spec(&world, "org-legal");
    let container = &spec["containers"][0];
    assert_eq!(
        container["volumeMounts"].as_array().unwrap()[2..4],
        yaml::<Vec<Value>>(
            "[{name: storage-0, mountPath: /folders/drafts, subPath: drafts, readOnly: false},
              {name: storage-0, mountPath: /folders/matters, subPath: cases, readOnly: true}]"
        )
    );
    assert_eq!(
        spec["volumes"].as_array().unwrap()[2..],
        yaml::<Vec<Value>>(
            "[{name: secrets, projected: {sources: [{secret: {name: names, optional: true, items: [{key: terms, path: names/terms}]}}]}},
              {name: tmp, emptyDir: {}},
              {name: storage-0, persistentVolumeClaim: {claimName: docs, readOnly: false}}]"
        )
    );
    assert_eq!((&container["image"], &spec["nodeSelector"]), (&json!("custom:1"), &json!({"zone": "a"})));
    assert_eq!(container["resources"], json!({"limits": {"cpu": 2}}));

    let shared = pod_spec(&world, "shared").to_string();
    assert!(!shared.contains("docs") && !shared.contains("names"));
}

#[test]
fn a_claim_that_one_node_can_mount_makes_a_single_pod() {
    for (mode, kind) in
        [("ReadWriteMany", "DaemonSet"), ("ReadWriteOnce", "Deployment"), ("ReadWriteOncePod", "Deployment")]
    {
        assert_eq!(pool(&with_files(mode), "org-legal").object()["kind"], kind);
    }
}

#[test]
fn every_container_is_confined_and_every_mount_has_its_volume() {
    for workload in with_files("ReadWriteMany").pools().into_values().flatten() {
        let spec = from_json::<DaemonSet>(workload.object()).spec.unwrap().template.spec.unwrap();
        assert_eq!(spec.automount_service_account_token, Some(false));
        assert_eq!(spec.security_context.unwrap().run_as_non_root, Some(true));
        for container in spec.init_containers.into_iter().flatten().chain(spec.containers) {
            assert_eq!(container.security_context.unwrap().allow_privilege_escalation, Some(false));
            for mount in container.volume_mounts.unwrap() {
                assert!(spec.volumes.iter().flatten().any(|volume| volume.name == mount.name));
            }
        }
    }
}

#[test]
fn the_sidecar_has_no_deadline_for_loading_and_lives_on_the_node_agents_word() {
    let sidecar = &pod_spec(&World::applied(), "model-inside")["initContainers"][1];
    assert_eq!((&sidecar["restartPolicy"], &sidecar["startupProbe"]), (&json!("Always"), &Value::Null));
    assert_eq!(sidecar["livenessProbe"]["httpGet"], json!({"path": "/sidecar/healthz", "port": 9090}));
    assert!(!sidecar.to_string().contains("PROXY"));
}

#[test]
fn gpus_bring_their_image_limit_toleration_and_runtime() {
    let mut world = World::applied();
    assert!(!pod_spec(&world, "model-inside").to_string().contains("nvidia"));
    put_model(&mut world, "maxClass: restricted", "gpus: 2, resources: {limits: {memory: 4Gi}}");
    let spec = pod_spec(&world, "model-inside");
    assert_eq!(spec["initContainers"][1]["image"], "llama:cuda");
    assert_eq!(
        spec["initContainers"][1]["resources"]["limits"],
        json!({"memory": "4Gi", "nvidia.com/gpu": 2})
    );
    assert_eq!(
        (&spec["runtimeClassName"], &spec["tolerations"][0]["key"]),
        (&json!("nvidia"), &json!("nvidia.com/gpu"))
    );
}

#[test]
fn vllm_gets_shared_memory_and_reports_no_usage_and_never_sees_the_hubs_token() {
    let mut world = World::applied();
    let server = "{model: {repo: a/b, tokenSecretRef: {name: hub, key: token}}, gpus: 1, \
                  gpuResourceName: nvidia.com/mig-1g.5gb, runtimeClassName: kata}";
    world.put_substrate(object(
        "inside",
        &format!("{{jurisdiction: eu, maxClass: restricted, vllm: {server}}}"),
    ));
    let spec = pod_spec(&world, "model-inside");
    let (prepare, sidecar) = (&spec["initContainers"][0], &spec["initContainers"][1]);
    let has = |list: &Value, item: &str| list.as_array().unwrap().contains(&yaml(item));
    assert_eq!((&sidecar["image"], &spec["runtimeClassName"]), (&json!("vllm:1"), &json!("kata")));
    assert_eq!(sidecar["resources"]["limits"], json!({"nvidia.com/mig-1g.5gb": 1}));
    assert!(has(&spec["volumes"], "{name: shm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}"));
    assert!(has(&sidecar["volumeMounts"], "{name: shm, mountPath: /dev/shm}"));
    assert!(has(&sidecar["env"], "{name: VLLM_NO_USAGE_STATS, value: '1'}"));
    assert!(has(&prepare["env"], "{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}"));
    assert_eq!(spec.to_string().matches("HF_TOKEN").count(), 1);
    assert!(world.substrate("inside").message.starts_with("spec.vllm.model.tokenSecretRef: Secret"));
}

#[test]
fn a_model_frees_its_gpu_first_and_a_runtime_pod_has_its_successor_first() {
    let surge =
        |name| pool(&World::applied(), name).object()["spec"]["updateStrategy"]["rollingUpdate"].take();
    assert_eq!(surge("model-inside"), json!({"maxSurge": 0, "maxUnavailable": 1}));
    assert_eq!(surge("shared"), json!({"maxSurge": 1, "maxUnavailable": 0}));
}

#[test]
fn only_the_servers_own_settings_reload_a_model() {
    let mut world = with_files("ReadWriteMany");
    let before = pool(&World::applied(), "model-inside").revision;
    put_model(&mut world, "maxClass: internal, quality: 90", "");
    assert_eq!(pool(&world, "model-inside").revision, before);
    put_model(&mut world, "maxClass: internal, contextWindow: 512", "");
    assert_ne!(pool(&world, "model-inside").revision, before);
}

#[test]
fn the_kubelet_expands_nothing_in_a_template() {
    let mut world = World::applied();
    put_model(&mut world, "maxClass: restricted", "chatTemplate: '$(HTTPS_PROXY)'");
    assert!(
        pod_spec(&world, "model-inside")["initContainers"][0]["args"][3]
            .as_str()
            .unwrap()
            .contains("$$(HTTPS_PROXY)")
    );
}

#[test]
fn a_pool_that_is_not_rolled_out_says_why() {
    let container = |fields: &str| {
        format!("{{initContainerStatuses: [{{name: prepare, image: 'aedile:1', ready: false, {fields}}}]}}")
    };
    let cases = [
        ("{}".to_owned(), "its pods are starting"),
        (
            "{conditions: [{type: PodScheduled, status: 'False', message: Insufficient cpu}]}".to_owned(),
            "Insufficient cpu",
        ),
        (container("state: {waiting: {reason: ImagePullBackOff}}"), "the image aedile:1 cannot be pulled"),
        (container("state: {running: {}}"), "the weights are being fetched"),
        (
            container("state: {running: {}}, restartCount: 3"),
            "container prepare has stopped; its log says why",
        ),
        (
            container(
                "state: {}, restartCount: 3, lastState: {terminated: {exitCode: 2, message: \"{}\\nerror: 404\"}}",
            ),
            "404",
        ),
    ];
    for (status, message) in cases {
        let mut world = World::working();
        for pod in &mut world.rollouts.pods {
            Arc::make_mut(pod).status = Some(yaml(&status));
        }
        assert_eq!(world.substrate("inside").message, format!("pool model-inside: {message}"));
    }
}

#[test]
fn an_older_pod_delays_a_rollout_only_while_it_is_ready() {
    let mut world = World::working();
    let mut older = world.rollouts.pods.clone();
    put_model(&mut world, "maxClass: restricted", "parallel: 2");
    world.start_pods();
    world.rollouts.pods.extend(older.clone());
    assert_eq!(world.substrate("inside").reason, "RollingOut");

    world.start_pods();
    older.iter_mut().for_each(|pod| Arc::make_mut(pod).status = None);
    world.rollouts.pods.extend(older);
    assert_eq!(world.substrate("inside").reason, "Healthy");
}
