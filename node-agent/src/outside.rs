//! What a node keeps for reaching hosts, MCP servers and webhooks, and what its heartbeats say of them.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aedile_gate::Perimeter;
use aedile_ledger::api::Notice;
use aedile_policies::{
    EffectivePolicy,
    catalog::{ServerReports, server_key},
};
use aedile_reach::{
    mcp::{Dialler, Directory},
    web::Route,
    webhook::{self, Webhooks},
};
use aedile_substrates::{Network, Secrets, http::Outbound};
use tokio::time::timeout;

use crate::{Context, catalog::Snapshot, heartbeat};

/// For the ledger's last notices, and again for the webhooks to take them.
const FAREWELL: Duration = Duration::from_secs(5);

pub(crate) struct Outside {
    pub servers: Directory,
    webhooks: Webhooks,
    /// Whether servers are listed before a run needs them.
    eager: bool,
    /// A version of the catalog, and the keys of its servers.
    listed: Mutex<(Option<u64>, HashSet<String>)>,
}

impl Outside {
    pub fn new(network: &Network, secrets: &Secrets, eager: bool) -> Self {
        let outbound = Arc::new(Outbound::new(network));
        Self {
            webhooks: Webhooks::new(outbound.clone(), secrets.clone()),
            servers: Directory::new(Dialler::new(outbound, secrets.clone())),
            eager,
            listed: Mutex::default(),
        }
    }

    pub fn route<'a>(&'a self, perimeter: &'a Perimeter) -> Route<'a> {
        Route {
            outbound: &self.servers.dialler().outbound,
            material: &perimeter.policy.material,
            deny: &perimeter.deny,
        }
    }

    /// Brings the servers that are watched into line with the catalog, and says what is known of them.
    pub fn reports(&self, snapshot: &Snapshot) -> ServerReports {
        let (version, keys) = &mut *self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        if version.replace(snapshot.version()) != Some(snapshot.version()) {
            keys.clear();
            for (pool, policy) in policies(snapshot) {
                for server in policy.material.servers.values() {
                    let key = server_key(pool, server);
                    if self.eager {
                        self.servers.watch(&key, server);
                    }
                    keys.insert(key);
                }
            }
        }
        self.servers.retain(|key| keys.contains(key));
        let known = self.servers.known().into_iter().map(|(key, known)| {
            let names = known.map(|listing| listing.tools.iter().map(|tool| tool.name.clone()).collect());
            (key, names.map_err(|fault| fault.what.to_owned()))
        });
        known.collect()
    }

    pub fn tell(&self, snapshot: &Snapshot, notices: &[Notice]) {
        for Notice { run, namespace, phase, .. } in notices {
            let Some(Ok(policy)) = snapshot.catalog().namespaces.get(namespace).map(|found| &found.policy)
            else {
                continue;
            };
            let notice = webhook::Notice { run: &run.to_string(), namespace, phase: *phase };
            policy.material.webhooks.values().for_each(|webhook| self.webhooks.tell(webhook, &notice));
        }
    }
}

/// Tells the webhooks of the runs that have just stopped, as `aedile run` leaves when its run does.
pub(crate) async fn finish(context: &Context) {
    if policies(&context.catalog.current()).any(|(_, policy)| !policy.material.webhooks.is_empty()) {
        let _ = timeout(FAREWELL, heartbeat::beat(context)).await;
    }
    context.outside.webhooks.finish(FAREWELL).await;
}

/// Each valid policy, with its pool.
fn policies(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &EffectivePolicy)> {
    snapshot
        .catalog()
        .namespaces
        .values()
        .filter_map(|namespace| Some((&*namespace.pool, namespace.policy.as_ref().ok()?)))
}
