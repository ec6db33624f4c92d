//! The pod of a pool that claims runs. It gets its policies' folders and secrets, and no others.

use std::collections::BTreeMap;

use aedile_ledger_http::tls;
use aedile_policies::catalog::{Pool, SHARED_POOL};
use serde_json::{Value, json};

use super::pod::{Pod, add_mount, own_mount, push};
use crate::{Config, cluster::Inventory};

pub fn pod(name: &str, pool: &Pool, inventory: &Inventory, config: &Config) -> Pod {
    let runtime = &pool.runtime;
    let mut pod = Pod::new(config, &[], &runtime.node_selector, &runtime.tolerations);
    pod.supplemental_groups.clone_from(&runtime.supplemental_groups);
    if let Some(image) = &runtime.image {
        pod.node_agent["image"] = image.as_str().into();
    }
    if let Some(resources) = &runtime.resources {
        pod.node_agent["resources"] = json!(resources);
    }
    for (name, folder) in &pool.mounts {
        let mut mount = pod.storage_mount(&folder.volume, &format!("/folders/{name}"), folder.writable);
        if let Some(sub_path) = &folder.sub_path {
            mount["subPath"] = sub_path.as_str().into();
        }
        add_mount(&mut pod.node_agent, mount);
    }
    pod.volumes.push(json!({"name": "secrets", "projected": {"sources": secrets(pool, inventory)}}));
    add_mount(&mut pod.node_agent, own_mount("secrets"));
    let sandboxes = pod.scratch_mount("tmp", "/tmp");
    add_mount(&mut pod.node_agent, sandboxes);
    pod.surges = true;
    if name == SHARED_POOL {
        open_gateway(&mut pod, config);
    }
    pod
}

/// Apps reach the shared pool alone, so no other is given the certificate's key.
fn open_gateway(pod: &mut Pod, config: &Config) {
    push(&mut pod.node_agent["ports"], json!({"name": "gateway", "containerPort": tls::GATEWAY_PORT}));
    let secret = &config.node_agent.gateway_secret;
    if !secret.is_empty() {
        pod.volumes.push(json!({"name": "gateway", "secret": {"secretName": secret}}));
        add_mount(&mut pod.node_agent, own_mount("gateway"));
    }
}

/// Only keys that exist. One that appears later then starts a rollout, which Runs wait for; the
/// kubelet would take a minute or more to add it, and tell nobody when it had.
fn secrets(pool: &Pool, inventory: &Inventory) -> Value {
    let mut items = BTreeMap::<&str, Vec<Value>>::new();
    for secret in pool.secrets.iter().filter(|secret| inventory.missing_secret(secret).is_none()) {
        let path = format!("{}/{}", secret.name, secret.key);
        items.entry(&secret.name).or_default().push(json!({"key": secret.key, "path": path}));
    }
    items
        .into_iter()
        .map(|(name, items)| json!({"secret": {"name": name, "items": items, "optional": true}}))
        .collect()
}
