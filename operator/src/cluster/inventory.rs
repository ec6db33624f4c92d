use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aedile_crds::{SecretKeyRef, Volume};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret};
use kube::{ResourceExt, api::PartialObjectMeta};

/// What exists in the release's namespace for resources to refer to.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// The keys of each Secret.
    pub secrets: BTreeMap<String, BTreeSet<String>>,
    pub config_maps: BTreeSet<String>,
    /// The access modes of each claim.
    pub claims: BTreeMap<String, Vec<String>>,
}

impl Inventory {
    pub(super) fn of(
        secrets: &[Arc<Secret>],
        config_maps: &[Arc<PartialObjectMeta<ConfigMap>>],
        claims: &[Arc<PersistentVolumeClaim>],
    ) -> Self {
        let keys = |secret: &Secret| secret.data.iter().flat_map(BTreeMap::keys).cloned().collect();
        let modes = |claim: &PersistentVolumeClaim| claim.spec.as_ref()?.access_modes.clone();
        Self {
            secrets: secrets.iter().map(|secret| (secret.name_any(), keys(secret))).collect(),
            config_maps: config_maps.iter().map(|map| map.name_any()).collect(),
            claims: claims.iter().map(|claim| (claim.name_any(), modes(claim).unwrap_or_default())).collect(),
        }
    }

    /// What is missing, in words, if anything is.
    pub fn missing_secret(&self, SecretKeyRef { name, key }: &SecretKeyRef) -> Option<String> {
        match self.secrets.get(name) {
            None => Some(absent("Secret", name)),
            Some(keys) => (!keys.contains(key)).then(|| format!("Secret {name:?} has no key {key:?}")),
        }
    }

    pub fn missing_volume(&self, volume: &Volume) -> Option<String> {
        let claim = volume.persistent_volume_claim.as_ref().map(|claim| &claim.claim_name);
        let config_map = volume.config_map.as_ref().map(|map| &map.name);
        (claim
            .filter(|name| !self.claims.contains_key(*name))
            .map(|name| absent("PersistentVolumeClaim", name)))
        .or(config_map.filter(|name| !self.config_maps.contains(*name)).map(|name| absent("ConfigMap", name)))
    }

    /// Whether pods on several nodes can mount the volume at once.
    pub fn is_shareable(&self, volume: &Volume, written: bool) -> bool {
        let allows = |mode: &String| mode == "ReadWriteMany" || (mode == "ReadOnlyMany" && !written);
        let claim = volume.persistent_volume_claim.as_ref();
        claim.is_none_or(|claim| {
            self.claims.get(&claim.claim_name).is_some_and(|modes| modes.iter().any(allows))
        })
    }
}

fn absent(kind: &str, name: &str) -> String {
    format!("{kind} {name:?} does not exist in the namespace where aedile is installed")
}
