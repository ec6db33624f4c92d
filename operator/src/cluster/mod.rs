//! The operator's picture of the cluster. Controllers read only this, never the API server.

mod cache;
mod inventory;
mod observed;

use aedile_crds::{Agent, Policy, Run, Substrate, Workflow};
use aedile_policies::catalog::config_maps::CONTENTS_LABEL;
pub use cache::Cache;
pub use inventory::Inventory;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    core::v1::{ConfigMap, Namespace, PersistentVolumeClaim, Pod, Secret, ServiceAccount},
};
use kube::{Api, Client, api::PartialObjectMeta, runtime::watcher::Config};
pub use observed::{Kind, Observed};
use tokio::task::JoinSet;

use crate::{pool::POOL_LABEL, reconcile::Trigger};

pub struct Cluster {
    pub substrates: Cache<Observed<Substrate>>,
    pub policies: Cache<Observed<Policy>>,
    pub agents: Cache<Observed<Agent>>,
    pub workflows: Cache<Observed<Workflow>>,
    pub runs: Cache<Observed<Run>>,
    pub namespaces: Cache<Namespace>,
    /// The ConfigMaps that hold a skill or a package.
    pub contents: Cache<ConfigMap>,
    // In the release's namespace: what resources refer to.
    secrets: Cache<Secret>,
    config_maps: Cache<PartialObjectMeta<ConfigMap>>,
    claims: Cache<PersistentVolumeClaim>,
    // In the release's namespace: the pools.
    pub accounts: Cache<ServiceAccount>,
    pub daemon_sets: Cache<DaemonSet>,
    pub deployments: Cache<Deployment>,
    pub pods: Cache<Pod>,
}

impl Cluster {
    /// Returns once every cache is complete. Compiling from less could leave a Policy out.
    pub async fn watch(client: &Client, namespace: &str, tasks: &mut JoinSet<()>) -> Self {
        let all = Config::default;
        let pools = || all().labels(POOL_LABEL);
        let not_helms = all().fields("type!=helm.sh/release.v1");
        let forget_values = |secret: &mut Secret| {
            secret.metadata.annotations = None;
            secret.data.iter_mut().flatten().for_each(|(_, value)| value.0 = Vec::new());
        };
        let client = || client.clone();
        Self {
            substrates: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            policies: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            agents: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            workflows: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            runs: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            namespaces: Cache::fill(Api::all(client()), all(), |_| (), tasks).await,
            contents: Cache::fill(Api::all(client()), all().labels(CONTENTS_LABEL), |_| (), tasks).await,
            secrets: Cache::fill(Api::namespaced(client(), namespace), not_helms, forget_values, tasks).await,
            config_maps: Cache::fill(Api::namespaced(client(), namespace), all(), |_| (), tasks).await,
            claims: Cache::fill(Api::namespaced(client(), namespace), all(), |_| (), tasks).await,
            accounts: Cache::fill(Api::namespaced(client(), namespace), pools(), |_| (), tasks).await,
            daemon_sets: Cache::fill(Api::namespaced(client(), namespace), pools(), |_| (), tasks).await,
            deployments: Cache::fill(Api::namespaced(client(), namespace), pools(), |_| (), tasks).await,
            pods: Cache::fill(Api::namespaced(client(), namespace), pools(), |_| (), tasks).await,
        }
    }

    pub fn inventory(&self) -> Inventory {
        Inventory::of(&self.secrets.all(), &self.config_maps.all(), &self.claims.all())
    }

    pub fn inventory_triggers(&self) -> Vec<Trigger> {
        vec![self.secrets.changes(), self.config_maps.edits(), self.claims.edits()]
    }
}
