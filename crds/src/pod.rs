//! The parts of a pod that resources may set. They have Kubernetes' names and meaning, but refuse
//! unknown keys.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::validation::Checker;

/// One key of a Secret in the release's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key within the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

impl SecretKeyRef {
    pub(crate) fn check(&self, at: &mut Checker) {
        at.object_name("name", &self.name);
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let valid = !matches!(self.key.as_str(), "" | ".") && !self.key.starts_with("..");
        at.require("key", valid && self.key.chars().all(allowed), "must be letters, digits, '-', '_' or '.'");
    }
}

/// Where files come from: exactly one of persistentVolumeClaim, configMap and hostPath.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.persistentVolumeClaim), has(self.configMap), has(self.hostPath)].exists_one(set, set)",
    "message": "set exactly one of persistentVolumeClaim, configMap and hostPath",
}]))]
pub struct Volume {
    /// A claim in the release's namespace. Embedded, the folder of that name beside the manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persistent_volume_claim: Option<ClaimRef>,
    /// A ConfigMap in the release's namespace, with a file for each key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapRef>,
    /// A folder of this machine. It works in embedded mode only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_path: Option<HostPath>,
}

impl From<ClaimRef> for Volume {
    fn from(claim: ClaimRef) -> Self {
        Self { persistent_volume_claim: Some(claim), ..Self::default() }
    }
}

impl Volume {
    pub(crate) fn check(&self, at: &mut Checker) {
        at.exactly_one(&[
            ("persistentVolumeClaim", self.persistent_volume_claim.is_some()),
            ("configMap", self.config_map.is_some()),
            ("hostPath", self.host_path.is_some()),
        ]);
        at.optional("persistentVolumeClaim", &self.persistent_volume_claim, ClaimRef::check);
        at.optional("configMap", &self.config_map, |map, at| at.object_name("name", &map.name));
        at.optional("hostPath", &self.host_path, |host, at| at.filled("path", &host.path));
    }
}

/// A PersistentVolumeClaim in the release's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClaimRef {
    /// The claim's name.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: String,
}

impl ClaimRef {
    pub(crate) fn check(&self, at: &mut Checker) {
        at.object_name("claimName", &self.claim_name);
    }
}

/// A ConfigMap in the release's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfigMapRef {
    /// The ConfigMap's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// A folder of this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HostPath {
    /// The folder's path, absolute or relative to the manifest.
    pub path: String,
}

/// The CPU, memory and devices of a container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ComputeResources {
    /// What the scheduler sets aside, by resource name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,
    /// What the container may not exceed, by resource name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

/// A Kubernetes quantity, such as `2`, `500m` or `4Gi`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a quantity, such as 2, 500m or 4Gi")]
pub enum Quantity {
    Whole(u64),
    Text(String),
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$",
        })
    }
}

/// Lets a pod onto nodes that have a matching taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Toleration {
    /// The taint's key. With none, and the operator Exists, it matches every taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Equal (the default) or Exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The taint's value, for Equal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute. With none, it matches every effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    /// How long a NoExecute taint is tolerated. With none, for ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}
