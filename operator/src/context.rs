use std::{collections::BTreeMap, sync::Arc};

use aedile_ledger::{OperatorApi, api::Health};
use aedile_policies::catalog::ServerReports;
use kube::Client;
use tokio::sync::watch;

use crate::{
    Config,
    catalog::Publication,
    cluster::Cluster,
    feed::Runs,
    metrics::Metrics,
    pool::{Rejections, downloads::Downloads},
};

/// What the controllers share. Each watch channel has one writer, which is named beside it.
pub struct Context {
    pub config: Config,
    pub client: Client,
    /// This replica's name.
    pub instance: String,
    pub cluster: Cluster,
    pub ledger: Arc<dyn OperatorApi>,
    pub metrics: Metrics,
    /// From `catalog`, once it has made a pass.
    pub publication: watch::Sender<Option<Arc<Publication>>>,
    /// From `pool`.
    pub rejections: watch::Sender<Rejections>,
    /// From `pool::downloads`.
    pub downloads: watch::Sender<Downloads>,
    /// From `feed`, while the ledger answers.
    pub health: watch::Sender<Option<BTreeMap<String, Health>>>,
    /// From `feed`: what nodes know of MCP servers.
    pub servers: watch::Sender<ServerReports>,
    /// From `feed`, each time the ledger answers after a failure.
    pub reconnected: watch::Sender<()>,
    /// From `feed`; `run` adds what it submits, and removes what it has finished with.
    pub runs: watch::Sender<Runs>,
}

impl Context {
    pub fn new(
        config: Config,
        client: Client,
        instance: String,
        cluster: Cluster,
        ledger: Arc<dyn OperatorApi>,
        metrics: Metrics,
    ) -> Self {
        Self {
            config,
            client,
            instance,
            cluster,
            ledger,
            metrics,
            publication: watch::Sender::default(),
            rejections: watch::Sender::default(),
            downloads: watch::Sender::default(),
            health: watch::Sender::default(),
            servers: watch::Sender::default(),
            reconnected: watch::Sender::default(),
            runs: watch::Sender::default(),
        }
    }

    pub fn publication(&self) -> Option<Arc<Publication>> {
        self.publication.borrow().clone()
    }
}

/// Wakes subscribers only if the value really differs.
pub fn update<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
    channel.send_if_modified(|current| std::mem::replace(current, value) != *current);
}
