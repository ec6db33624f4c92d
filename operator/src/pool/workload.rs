use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{POOL_LABEL, pod::Pod};
use crate::{Config, NAME, cluster::Inventory, status::Outcome};

/// The ledger reads a node's pool from the rest of its ServiceAccount's name.
pub const PREFIX: &str = "aedile-pool-";
/// Tells the pods of the present template from older ones, for both kinds of workload.
pub const REVISION_ANNOTATION: &str = "aedile.dev/revision";

/// The objects of one pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub pool: String,
    /// Whether it is one pod, because a claim of it can be mounted on one node only.
    pub single: bool,
    pub revision: String,
    surges: bool,
    spec: Value,
}

impl Workload {
    /// Fails if a volume is missing: the pod could not start, and a claim decides the kind of workload.
    pub(super) fn new(
        pool: String,
        pod: &Pod,
        inventory: &Inventory,
        config: &Config,
    ) -> Result<Self, Outcome> {
        if let Some(missing) =
            Outcome::unresolved(pod.storage.iter().filter_map(|(volume, _)| inventory.missing_volume(volume)))
        {
            return Err(missing);
        }
        let spec = pod.spec(&format!("{PREFIX}{pool}"), config);
        Ok(Self {
            pool,
            single: pod.storage.iter().any(|(volume, written)| !inventory.is_shareable(volume, *written)),
            revision: hex::encode(&Sha256::digest(spec.to_string())[..8]),
            surges: pod.surges,
            spec,
        })
    }

    pub fn account(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": self.metadata(), "automountServiceAccountToken": false})
    }

    /// A DaemonSet, or a Deployment of one pod. A pod that needs a GPU or such a claim does not start
    /// beside the one it replaces, since it would wait for ever. The others do, so that no call is refused.
    pub fn object(&self) -> Value {
        let (kind, mut spec) = if self.single {
            (
                "Deployment",
                json!({"replicas": 1, "strategy": {"type": "Recreate"}, "revisionHistoryLimit": 1}),
            )
        } else {
            let one_at_a_time =
                json!({"maxSurge": u8::from(self.surges), "maxUnavailable": u8::from(!self.surges)});
            (
                "DaemonSet",
                json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": one_at_a_time}}),
            )
        };
        spec["selector"] = json!({"matchLabels": {POOL_LABEL: self.pool}});
        let metadata = json!({"labels": self.labels(), "annotations": {REVISION_ANNOTATION: self.revision}});
        spec["template"] = json!({"metadata": metadata, "spec": self.spec});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": self.metadata(), "spec": spec})
    }

    fn metadata(&self) -> Value {
        json!({"name": format!("{PREFIX}{}", self.pool), "labels": self.labels()})
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "aedile",
            "app.kubernetes.io/component": "node-agent",
            "app.kubernetes.io/managed-by": NAME,
            POOL_LABEL: self.pool,
        })
    }
}
