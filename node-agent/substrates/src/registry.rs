//! The substrates of the current catalog.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use aedile_crds::{Backend, SubstrateSpec};
use futures::future::join_all;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Children, Endpoints, Failure, Health, Network, Reason, Secrets, Substrate, http,
    llama::{Child, Relays},
    lock,
    server::Server,
    substrate::Route,
    wire::Format,
};

#[derive(Clone, Default)]
pub struct Settings {
    pub network: Network,
    pub secrets: Secrets,
    /// Run managed substrates as child processes. Without it they are reached through their pods' relays.
    pub children: Option<Children>,
    /// Probe in the background, as well as when asked.
    pub monitor: bool,
}

#[derive(Clone)]
pub struct Substrates(Arc<Shared>);

struct Shared {
    network: Arc<Network>,
    secrets: Secrets,
    children: Option<Children>,
    monitor: bool,
    entries: Mutex<BTreeMap<String, Entry>>,
    changes: watch::Sender<()>,
}

struct Entry {
    substrate: Arc<Substrate>,
    _monitor: Option<AbortOnDropHandle<()>>,
}

impl Substrates {
    pub fn new(Settings { network, secrets, children, monitor }: Settings) -> Self {
        let (entries, changes) = Default::default();
        Self(Arc::new(Shared { network: Arc::new(network), secrets, children, monitor, entries, changes }))
    }

    /// Takes the catalog's substrates. One that is reached as before keeps its connections, its health and
    /// its child process. Calls to one that is replaced or gone run to their end.
    pub fn update<'a>(&self, specs: impl IntoIterator<Item = (&'a String, &'a SubstrateSpec)>) {
        let mut entries = lock(&self.0.entries);
        let mut before = std::mem::take(&mut *entries);
        let mut changed = false;
        for (name, spec) in specs {
            let entry = match before.remove(name) {
                Some(entry) if entry.substrate.serves(spec) => entry,
                replaced => {
                    changed = true;
                    self.entry(name, spec, replaced.as_ref().map(|entry| &entry.substrate.route))
                }
            };
            entries.insert(name.clone(), entry);
        }
        drop(entries);
        if changed || !before.is_empty() {
            self.0.changes.send_replace(());
        }
    }

    /// Says where the pods of the managed substrate `name` are now.
    pub fn set_endpoints(&self, name: &str, endpoints: &Endpoints) {
        if let Some(substrate) = self.named(name)
            && let Route::Relays(relays) = &substrate.route
            && relays.set(endpoints)
        {
            substrate.probe_again();
        }
    }

    /// The substrate `name`, unless it has stopped being the one that `spec` describes: a step that was
    /// cleared for one address must not be sent to its successor.
    pub fn get(&self, name: &str, spec: &SubstrateSpec) -> Option<Arc<Substrate>> {
        self.named(name).filter(|substrate| substrate.serves(spec))
    }

    /// The health of each, probing at once those whose last probe is too old. That takes at most the probe
    /// timeout, except that a child process is started and its model waited for.
    pub async fn health<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, Health> {
        let asked = names.into_iter().map(|name| self.health_of(name.to_owned()));
        join_all(asked).await.into_iter().collect()
    }

    async fn health_of(&self, name: String) -> (String, Health) {
        let health = match self.named(&name) {
            Some(substrate) => substrate.health().await,
            None => None,
        };
        (name, health.unwrap_or_else(Health::deleted))
    }

    /// The health of those that have been probed or called, without waiting.
    pub fn last_known(&self) -> BTreeMap<String, Health> {
        let entries = lock(&self.0.entries);
        entries
            .iter()
            .filter_map(|(name, entry)| Some((name.clone(), entry.substrate.last_known()?)))
            .collect()
    }

    /// Fires when a state in [`Self::last_known`] changes, or the set of substrates does.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// Stops the probes and the child processes, and waits until those have exited.
    pub async fn shut_down(&self) {
        let entries = std::mem::take(&mut *lock(&self.0.entries));
        let children = entries.values().filter_map(|entry| match &entry.substrate.route {
            Route::Child(child) => Some(child.stop()),
            _ => None,
        });
        join_all(children).await;
    }

    fn named(&self, name: &str) -> Option<Arc<Substrate>> {
        lock(&self.0.entries).get(name).map(|entry| entry.substrate.clone())
    }

    fn entry(&self, name: &str, spec: &SubstrateSpec, replaced: Option<&Route>) -> Entry {
        let route = self.route(name, spec, replaced).unwrap_or_else(Route::Unusable);
        let substrate = Arc::new(Substrate::new(name, spec, route, self.0.changes.clone()));
        let monitor =
            self.0.monitor.then(|| AbortOnDropHandle::new(tokio::spawn(substrate.clone().monitor())));
        Entry { substrate, _monitor: monitor }
    }

    fn route(&self, name: &str, spec: &SubstrateSpec, replaced: Option<&Route>) -> Result<Route, Failure> {
        let Shared { network, secrets, children, .. } = &*self.0;
        let remote = |format, endpoint| {
            let server =
                Server::remote(format, endpoint, secrets.clone(), http::Client::new(network.clone()))?;
            Ok(Route::Remote(Box::new(server)))
        };
        match spec.backend() {
            None => Err(Failure::because(
                Reason::Misconfigured,
                "set one of llamaServer, vllm, openai and anthropic",
            )),
            Some(Backend::OpenAi(endpoint)) => remote(Format::OpenAi, endpoint),
            Some(Backend::Anthropic(endpoint)) => remote(Format::Anthropic, endpoint),
            Some(Backend::Managed(..)) => Ok(match (children.as_ref().zip(spec.managed()), replaced) {
                (Some((children, managed)), _) => {
                    Route::Child(Child::new(name, managed, children, secrets.clone(), network.clone()))
                }
                (None, Some(Route::Relays(relays))) => Route::Relays(relays.clone()),
                (None, _) => Route::Relays(Arc::new(Relays::new(name, network.clone()))),
            }),
        }
    }
}
