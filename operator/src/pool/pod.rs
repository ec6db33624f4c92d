//! What the pods of every pool have in common.

use std::collections::BTreeMap;

use aedile_crds::{Toleration, Volume};
use aedile_ledger_http::health;
use serde_json::{Value, json};

use crate::{Config, keys::TRUST_CONFIG_MAP};

const NODE_AGENT: &str = "node-agent";
/// The image's user and group.
const NONROOT: u32 = 65532;

/// A pod, before it is known whether the volumes that it needs exist.
#[derive(Default)]
pub struct Pod {
    pub init_containers: Vec<Value>,
    pub node_agent: Value,
    /// Volumes that always exist.
    pub volumes: Vec<Value>,
    /// The user's volumes, each once, and whether it is written.
    pub storage: Vec<(Volume, bool)>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Value>,
    pub supplemental_groups: Vec<u32>,
    pub runtime_class: Option<String>,
    /// Whether its successor may start beside it.
    pub surges: bool,
}

impl Pod {
    /// A pod with a node-agent. Where the resource leaves placement open, the chart's values apply.
    pub fn new(
        config: &Config,
        arguments: &[&str],
        node_selector: &BTreeMap<String, String>,
        tolerations: &[Toleration],
    ) -> Self {
        let defaults = &config.node_agent;
        let url = config.ledger_url();
        let mut node_agent = aedile(NODE_AGENT, &[&["node", "--ledger", &url], arguments].concat(), config);
        node_agent["ports"] = json!([{"name": "metrics", "containerPort": health::PORT}]);
        node_agent["livenessProbe"] = liveness("/healthz");
        node_agent["readinessProbe"] = readiness("/readyz");
        // A container's first process ignores a SIGTERM that comes before its handler, and would then outstay
        // the whole grace period.
        node_agent["lifecycle"] = json!({"preStop": {"sleep": {"seconds": 2}}});
        for name in ["token", "trust"] {
            push(&mut node_agent["volumeMounts"], own_mount(name));
        }
        let token = json!({"serviceAccountToken": {"audience": "aedile", "path": "token"}});
        let mut volumes = vec![
            json!({"name": "token", "projected": {"sources": [token]}}),
            json!({"name": "trust", "configMap": {"name": TRUST_CONFIG_MAP}}),
        ];
        if !defaults.ca_config_map.is_empty() {
            volumes.push(json!({"name": "ca", "configMap": {"name": defaults.ca_config_map}}));
        }
        Self {
            node_agent,
            volumes,
            node_selector: if node_selector.is_empty() { &defaults.node_selector } else { node_selector }
                .clone(),
            tolerations: match tolerations {
                [] => defaults.tolerations.iter().map(|toleration| json!(toleration)).collect(),
                own => own.iter().map(|toleration| json!(toleration)).collect(),
            },
            ..Self::default()
        }
    }

    /// Adds one of the user's volumes, and returns a mount of it. A pod that lists a claim twice never starts.
    pub fn storage_mount(&mut self, volume: &Volume, path: &str, written: bool) -> Value {
        let index = self.storage.iter().position(|(known, _)| known == volume).unwrap_or_else(|| {
            self.storage.push((volume.clone(), false));
            self.storage.len() - 1
        });
        self.storage[index].1 |= written;
        json!({"name": storage_name(index), "mountPath": path, "readOnly": !written})
    }

    /// Adds an emptyDir, and returns a mount of it.
    pub fn scratch_mount(&mut self, name: &str, path: &str) -> Value {
        self.volumes.push(json!({"name": name, "emptyDir": {}}));
        json!({"name": name, "mountPath": path})
    }

    /// A pod spec that passes Pod Security `restricted`, and has no credential for the API server.
    pub fn spec(&self, account: &str, config: &Config) -> Value {
        let storage = self.storage.iter().enumerate().map(|(index, (volume, written))| {
            let mut source = json!(volume);
            source["name"] = storage_name(index).into();
            if let Some(claim) = source.get_mut("persistentVolumeClaim") {
                claim["readOnly"] = (!written).into();
            }
            source
        });
        let mut spec = json!({
            "serviceAccountName": account,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "priorityClassName": config.node_agent.priority_class_name,
            "terminationGracePeriodSeconds": config.node_agent.drain_seconds,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": NONROOT,
                "runAsGroup": NONROOT,
                "supplementalGroups": self.supplemental_groups,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "imagePullSecrets": config.image_pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "nodeSelector": self.node_selector,
            "tolerations": self.tolerations,
            "initContainers": self.init_containers,
            "containers": [self.node_agent],
            "volumes": self.volumes.iter().cloned().chain(storage).collect::<Value>(),
        });
        // A new claim belongs to root. Whoever names groups has arranged access, and keeps their files' owners.
        if self.supplemental_groups.is_empty() && self.storage.iter().any(|(_, written)| *written) {
            spec["securityContext"]["fsGroup"] = NONROOT.into();
            spec["securityContext"]["fsGroupChangePolicy"] = "OnRootMismatch".into();
        }
        if let Some(class) = &self.runtime_class {
            spec["runtimeClassName"] = class.as_str().into();
        }
        spec
    }
}

fn storage_name(index: usize) -> String {
    format!("storage-{index}")
}

pub fn container(name: &str, image: &str, arguments: &[impl AsRef<str>], config: &Config) -> Value {
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": config.image_pull_policy,
        "args": arguments.iter().map(|argument| literal(argument.as_ref())).collect::<Value>(),
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    })
}

/// A container that runs aedile's own binary.
pub fn aedile(name: &str, arguments: &[&str], config: &Config) -> Value {
    let own = [
        json!({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}),
        // The NVIDIA runtime of a model pod is for the server alone.
        json!({"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}),
    ];
    let given =
        config.node_agent.env.iter().map(|(name, value)| json!({"name": name, "value": literal(value)}));
    let mut container = container(name, &config.node_agent.image, arguments, config);
    container["env"] = own.into_iter().chain(given).collect();
    container["resources"] = json!(config.node_agent.resources);
    container["volumeMounts"] = json!([]);
    if !config.node_agent.ca_config_map.is_empty() {
        push(&mut container["volumeMounts"], own_mount("ca"));
        push(
            &mut container["env"],
            json!({"name": "SSL_CERT_DIR", "value": "/etc/ssl/certs:/var/run/aedile/ca"}),
        );
    }
    container
}

/// The kubelet would expand `$(NAME)`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn liveness(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": health::PORT}, "timeoutSeconds": 5, "periodSeconds": 10, "failureThreshold": 6})
}

pub fn readiness(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": health::PORT}, "timeoutSeconds": 5, "periodSeconds": 2})
}

/// The volume `name`, where aedile looks for it.
pub fn own_mount(name: &str) -> Value {
    json!({"name": name, "mountPath": format!("/var/run/aedile/{name}"), "readOnly": true})
}

pub fn push(list: &mut Value, item: Value) {
    if let Some(items) = list.as_array_mut() {
        items.push(item);
    }
}

pub fn add_mount(container: &mut Value, mount: Value) {
    push(&mut container["volumeMounts"], mount);
}
