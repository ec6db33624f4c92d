//! The runtime pools: a ServiceAccount and a workload for each.

pub mod downloads;
mod model;
mod pod;
mod rollout;
mod runtime;
#[cfg(test)]
mod tests;
mod workload;

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Debug,
    sync::Arc,
};

use aedile_policies::{Catalog, catalog::model_pool};
use k8s_openapi::{
    NamespaceResourceScope, api::apps::v1::Deployment, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
pub use rollout::Rollouts;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
pub use workload::Workload;

use crate::{
    Config, Error, NAME,
    cluster::{Cache, Inventory},
    context::{Context, update},
    error::unless,
    reconcile::{repeat, trigger},
    status::Outcome,
};

pub const POOL_LABEL: &str = "aedile.dev/pool";

/// By pool, its workload, or the references that it waits for.
pub type Desired = BTreeMap<String, Result<Workload, Outcome>>;
/// By pool, why the API server refused its workload.
pub type Rejections = BTreeMap<String, String>;

/// Same inputs, same objects.
pub fn desired(catalog: &Catalog, inventory: &Inventory, config: &Config) -> Desired {
    let runtimes =
        catalog.pools.iter().map(|(name, pool)| (name.clone(), runtime::pod(name, pool, inventory, config)));
    let models = catalog
        .substrates
        .iter()
        .filter_map(|(name, spec)| Some((model_pool(name), model::pod(name, &spec.managed()?, config))));
    runtimes
        .chain(models)
        .map(|(name, pod)| (name.clone(), Workload::new(name, &pod, inventory, config)))
        .collect()
}

/// The operator's Deployment. It owns the pools, so they go with the release and need no finalizer.
pub async fn owner(client: &Client, namespace: &str) -> Result<Option<OwnerReference>, Error> {
    Ok(Api::<Deployment>::namespaced(client.clone(), namespace).get(NAME).await?.owner_ref(&()))
}

pub async fn control(context: Arc<Context>, owner: Option<OwnerReference>) {
    let cluster = &context.cluster;
    let mut triggers = cluster.inventory_triggers();
    triggers.push(trigger(&context.publication));
    triggers.extend([cluster.accounts.edits(), cluster.daemon_sets.edits(), cluster.deployments.edits()]);
    let reconciler = Mutex::new(Reconciler { context: &context, owner, applied: HashMap::new() });
    repeat("pool", &context.metrics, triggers, || async { reconciler.lock().await.pass().await }).await;
}

struct Reconciler<'a> {
    context: &'a Context,
    owner: Option<OwnerReference>,
    /// By UID, what was last applied and the generation that it gave. While both hold, nothing is sent.
    applied: HashMap<String, (Value, Option<i64>)>,
}

/// A kind of object that pools are made of.
trait Part:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Part for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

impl Reconciler<'_> {
    async fn pass(&mut self) -> Result<(), Error> {
        let Context { cluster, config, rejections, .. } = self.context;
        let Some(publication) = self.context.publication() else { return Ok(()) };
        let pools = desired(&publication.compiled.catalog, &cluster.inventory(), config);

        // First, because an old pod may hold the claim or the GPU that its successor needs.
        self.prune(&cluster.daemon_sets, &pools, |workload| !workload.single).await?;
        self.prune(&cluster.deployments, &pools, |workload| workload.single).await?;
        self.prune(&cluster.accounts, &pools, |_| true).await?;

        let (mut refused, mut result) = (Rejections::new(), Ok(()));
        for workload in pools.values().flatten() {
            let applied = self.apply_pool(workload).await;
            if let Err(kube::Error::Api(status)) = &applied {
                refused.insert(workload.pool.clone(), rejection(status));
            }
            result = result.and(applied);
        }
        update(rejections, refused);
        Ok(result?)
    }

    async fn apply_pool(&mut self, workload: &Workload) -> kube::Result<()> {
        let cluster = &self.context.cluster;
        self.apply(&cluster.accounts, workload.account()).await?;
        if workload.single {
            self.apply(&cluster.deployments, workload.object()).await
        } else {
            self.apply(&cluster.daemon_sets, workload.object()).await
        }
    }

    async fn apply<K: Part>(&mut self, cache: &Cache<K>, mut object: Value) -> kube::Result<()> {
        object["metadata"]["ownerReferences"] = json!(self.owner.as_slice());
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let is_applied = |live: Arc<K>| {
            let last = live.meta().uid.as_ref().and_then(|uid| self.applied.get(uid));
            last.is_some_and(|(applied, generation)| {
                *applied == object && live.meta().generation <= *generation
            })
        };
        if !cache.get(Some(&self.context.config.namespace), name).is_some_and(is_applied) {
            let live = self
                .api::<K>()
                .patch(name, &PatchParams::apply(NAME).force(), &Patch::Apply(&object))
                .await?;
            self.applied.insert(live.uid().unwrap_or_default(), (object, live.meta().generation));
        }
        Ok(())
    }

    /// Deletes what no pool wants. A pool that waits for a reference keeps what it has.
    async fn prune<K: Part>(
        &mut self,
        cache: &Cache<K>,
        pools: &Desired,
        wants: fn(&Workload) -> bool,
    ) -> kube::Result<()> {
        for object in cache.all() {
            let pool = object.labels().get(POOL_LABEL).and_then(|pool| pools.get(pool));
            let is_wanted = pool.is_some_and(|pool| pool.as_ref().map_or(true, wants));
            let is_ours = object.name_any().starts_with(workload::PREFIX);
            if is_ours && !is_wanted && object.meta().deletion_timestamp.is_none() {
                let deleted = self.api::<K>().delete(&object.name_any(), &DeleteParams::background()).await;
                unless(deleted, |status| status.is_not_found())?;
                self.applied.remove(&object.uid().unwrap_or_default());
            }
        }
        Ok(())
    }

    fn api<K: Part>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.context.config.namespace)
    }
}

/// The fields at fault, without the values that the API server's own message quotes.
fn rejection(status: &kube::core::Status) -> String {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields: Vec<_> = causes.map(|cause| cause.field.as_str()).collect();
    format!("{} {} {}", status.code, status.reason, fields.join(", ")).trim_end().to_owned()
}
