use std::collections::{BTreeMap, BTreeSet};

use aedile_policies::signature::TrustedKey;
use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use serde::Deserialize;

/// What the chart tells the operator. Its `values.yaml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub(crate) namespace: String,
    /// The claim that holds every organisation's payloads, and that no pool may mount.
    pub(crate) ledger_claim: String,
    /// The Secret with the address and password of the ledger's database, if it has one.
    pub(crate) ledger_secret: String,
    /// The Secret with the API's certificate, if the installation has its own.
    pub(crate) ledger_tls_secret: String,
    pub(crate) required_policies: BTreeSet<String>,
    pub(crate) trusted_policy_keys: Vec<TrustedKey>,
    pub(crate) image_pull_policy: String,
    pub(crate) image_pull_secrets: Vec<String>,
    pub(crate) node_agent: NodeAgent,
    pub(crate) images: Images,
    pub(crate) gpu: Gpu,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(crate) struct NodeAgent {
    pub image: String,
    pub env: BTreeMap<String, String>,
    pub resources: ResourceRequirements,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub priority_class_name: String,
    pub drain_seconds: u32,
    pub sidecar_probe_seconds: u32,
    /// The ConfigMap of CAs to trust besides the image's.
    pub ca_config_map: String,
    /// The Secret with the gateway's certificate.
    pub gateway_secret: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Images {
    pub llama_server: String,
    pub llama_server_gpu: String,
    pub vllm: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Gpu {
    pub resource_name: String,
    pub runtime_class_name: String,
}

impl Config {
    pub(crate) fn ledger_url(&self) -> String {
        format!("https://aedile-ledger.{}.svc:8443", self.namespace)
    }
}
