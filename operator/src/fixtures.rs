//! A cluster as plain data, for testing the controllers' pure halves together.

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::{Policy, Status, Substrate};
use aedile_ledger::api::{Health, Published};
use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Config,
    catalog::{Draft, History, Publication, Sources},
    cluster::{Inventory, Kind, Observed},
    policy,
    pool::{self, Desired, Rollouts},
    snapshot::Snapshot,
    status::Outcome,
    substrate,
};

const CONFIG: &str = "
namespace: aedile-system
ledgerClaim: data-aedile-ledger-0
ledgerSecret: ''
ledgerTlsSecret: ''
requiredPolicies: []
trustedPolicyKeys: []
imagePullPolicy: IfNotPresent
imagePullSecrets: []
nodeAgent: {image: 'aedile:1', env: {HTTPS_PROXY: 'http://proxy'}, drainSeconds: 300}
images: {llamaServer: 'llama:cpu', llamaServerGpu: 'llama:cuda', vllm: 'vllm:1'}
gpu: {resourceName: nvidia.com/gpu, runtimeClassName: nvidia}
";

pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(text).unwrap()
}

pub fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A first generation, in the namespace `legal` if its kind has one.
pub fn object<K: Kind>(name: &str, spec: &str) -> Observed<K> {
    let metadata = json!({"name": name, "namespace": "legal", "uid": name, "generation": 1});
    from_json(json!({"metadata": metadata, "spec": yaml::<Value>(spec)}))
}

pub struct World {
    pub config: Config,
    pub sources: Sources,
    pub history: History,
    pub inventory: Inventory,
    pub rollouts: Rollouts,
    pub health: BTreeMap<String, Health>,
    pub ledger_is_up: bool,
}

impl World {
    /// Two namespaces under one Policy, with a managed and a remote Substrate that have yet to start.
    pub fn applied() -> Self {
        let namespace = |name| {
            Arc::new(from_json(json!({"metadata": {"name": name, "labels": {"aedile.dev/org": name}}})))
        };
        let mut world = Self {
            config: yaml(CONFIG),
            sources: Sources {
                namespaces: vec![namespace("legal"), namespace("sales")],
                ..Sources::default()
            },
            history: History::new(),
            inventory: Inventory::default(),
            rollouts: Rollouts::default(),
            health: BTreeMap::new(),
            ledger_is_up: true,
        };
        world.put_substrate(object(
            "inside",
            "{jurisdiction: eu, maxClass: restricted, llamaServer: {model: {repo: a/b, file: c}}}",
        ));
        world.put_substrate(object(
            "outside",
            "{jurisdiction: us, maxClass: public, openai: {baseUrl: 'https://a', model: m}}",
        ));
        world.put_policy(object(
            "base",
            "{namespaceSelector: {}, classification: {default: public}, \
              placement: [{class: public, allow: [outside]}, {class: restricted, allow: [inside]}]}",
        ));
        world
    }

    /// The same, once everything is Ready.
    pub fn working() -> Self {
        let mut world = Self::applied();
        world.health = ["inside", "outside"].map(|name| (name.to_owned(), Health::Ready)).into();
        world.start_pods();
        world.write_statuses();
        world
    }

    pub fn put_policy(&mut self, policy: Observed<Policy>) {
        put(&mut self.sources.policies, policy);
    }

    pub fn put_substrate(&mut self, substrate: Observed<Substrate>) {
        put(&mut self.sources.substrates, substrate);
    }

    pub fn draft(&self) -> Draft {
        Draft::of(&self.sources, &self.history, &self.config)
    }

    pub fn pools(&self) -> Desired {
        pool::desired(&self.draft().compiled.catalog, &self.inventory, &self.config)
    }

    /// Replaces all pods by a ready one for each pool.
    pub fn start_pods(&mut self) {
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let pods = self.pools().into_values().flatten().map(|workload| {
            Arc::new(from_json(
                json!({"metadata": workload.object()["spec"]["template"]["metadata"], "status": ready}),
            ))
        });
        self.rollouts.pods = pods.collect();
    }

    pub fn snapshot(&self) -> Snapshot {
        let receipt = if self.ledger_is_up { Ok(Published::default()) } else { Err("it is down".to_owned()) };
        Snapshot {
            publication: Arc::new(Publication::new(self.draft(), receipt)),
            inventory: self.inventory.clone(),
            obstacles: self.rollouts.obstacles(&self.pools()),
        }
    }

    pub fn policy(&self, name: &str) -> Outcome {
        policy::outcome(find(&self.sources.policies, name), &self.snapshot()).unwrap()
    }

    pub fn substrate(&self, name: &str) -> Outcome {
        substrate::outcome(find(&self.sources.substrates, name), &self.snapshot(), Some(&self.health))
            .unwrap()
    }

    pub fn write_statuses(&mut self) {
        let snapshot = self.snapshot();
        write(&mut self.sources.policies, |policy| policy::outcome(policy, &snapshot));
        write(&mut self.sources.substrates, |substrate| {
            substrate::outcome(substrate, &snapshot, Some(&self.health))
        });
    }
}

fn put<K: Kind>(objects: &mut Vec<Arc<Observed<K>>>, object: Observed<K>) {
    objects.retain(|other| other.name() != object.name());
    objects.push(Arc::new(object));
}

fn find<'a, K: Kind>(objects: &'a [Arc<Observed<K>>], name: &str) -> &'a Observed<K> {
    objects.iter().find(|object| object.name() == name).unwrap()
}

fn write<K: Kind<Status = Status>>(
    objects: &mut [Arc<Observed<K>>],
    outcome: impl Fn(&Observed<K>) -> Option<Outcome>,
) {
    for object in objects.iter_mut().map(Arc::make_mut) {
        object.status = outcome(object).unwrap().status(object, Timestamp::UNIX_EPOCH);
    }
}
