//! The node-agent: claims runs from the ledger and drives them through the gate.
//!
//! A [`Node`] keeps nothing that the ledger does not have. It runs four tasks: one follows the
//! catalog, one renews the node's lease, one passes answers on as they are written, and one claims runs and gives each a driver. A driver asks
//! the run's gate what is next and hands each clearance to an executor. [`pod`] wraps a node for a
//! cluster, where a model pool's pod relays calls to its sidecar instead of claiming runs.

mod catalog;
mod children;
mod classifiers;
mod driver;
mod heartbeat;
mod live;
mod metrics;
mod outside;
mod packages;
pub mod pod;
mod relay;
mod runs;
mod script;
mod toolbox;
mod workflow;

use std::{path::PathBuf, sync::Arc, time::Duration};

use aedile_gate::{LeaseClock, Recorder};
use aedile_ledger::{NodeApi, RunId, SecretKey};
use aedile_ledger_http::pki::Credentials;
use aedile_substrates::{Children, Network, Presidio, Settings, Substrates};
pub use aedile_substrates::{SecretError, Secrets};
use backon::{ExponentialBuilder, Retryable};
pub use packages::unpack;
use prometheus::Registry;
use tokio::{sync::Mutex, task::JoinSet};
use tokio_util::sync::CancellationToken;
pub use toolbox::foresight::foresee;

use crate::{catalog::Catalog, live::Live, metrics::Metrics, runs::Runs};

/// Call this first in `main`. It does not return in a process that a sandbox started.
pub fn enter_sandbox() {
    aedile_sandbox::enter(&[aedile_tools::DOCUMENTS]);
}

pub struct Options {
    /// The ledger, as this node is enrolled with it.
    pub ledger: Arc<dyn NodeApi>,
    /// The key that it enrolled.
    pub key: SecretKey,
    pub secrets: Secrets,
    pub site: Site,
    /// Work on this run and no other.
    pub only: Option<RunId>,
    pub registry: Registry,
}

pub enum Site {
    /// Folders are paths of this machine, and managed models are child processes.
    Embedded { state: PathBuf },
    /// Folders are mounted, and managed models are in other pods.
    Pod { credentials: Credentials },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] aedile_ledger::Error),
    #[error("the node's metrics cannot be registered: {0}")]
    Metrics(#[from] prometheus::Error),
    #[error("one of the node's tasks died: {0}")]
    Died(#[from] tokio::task::JoinError),
    #[error("{0}")]
    Setup(String),
}

impl Error {
    fn setup(cause: impl ToString) -> Self {
        Self::Setup(cause.to_string())
    }
}

pub struct Node {
    context: Arc<Context>,
    tasks: Mutex<JoinSet<Error>>,
}

/// What the node's tasks and drivers share.
struct Context {
    ledger: Arc<dyn NodeApi>,
    site: Site,
    catalog: Catalog,
    substrates: Substrates,
    analyzer: Presidio,
    live: Live,
    secrets: Secrets,
    tools: toolbox::Shared,
    outside: outside::Outside,
    recorder: Arc<Recorder>,
    lease: LeaseClock,
    runs: Runs,
    metrics: Metrics,
    /// No run is claimed and no step begun after this.
    draining: CancellationToken,
}

impl Node {
    pub async fn start(
        Options { ledger, key, secrets, site, only, registry }: Options,
    ) -> Result<Self, Error> {
        let network = Network::from_env();
        let children = match &site {
            Site::Embedded { state } => Some(Children::new(state)),
            Site::Pod { .. } => None,
        };
        let outside = outside::Outside::new(&network, &secrets, only.is_none());
        let analyzer = Presidio::new(&network);
        let substrates =
            Substrates::new(Settings { network, secrets: secrets.clone(), children, monitor: true });
        let (live, pieces) = Live::new();
        let context = Arc::new(Context {
            catalog: Catalog::fetch(ledger.clone(), substrates.clone(), secrets.clone()).await?,
            recorder: Arc::new(Recorder::new(ledger.clone(), Arc::new(key))),
            metrics: Metrics::register(&registry)?,
            lease: LeaseClock::default(),
            runs: Runs::default(),
            draining: CancellationToken::new(),
            ledger,
            site,
            substrates,
            analyzer,
            outside,
            live,
            secrets,
            tools: toolbox::Shared::default(),
        });
        // The first heartbeat brings the lease, and the addresses of the model pools.
        let lease = heartbeat::beat(&context).await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(catalog::follow(context.clone()));
        tasks.spawn(heartbeat::keep(context.clone(), lease));
        tasks.spawn(live::forward(context.clone(), pieces));
        tasks.spawn(runs::claim(context.clone(), only));
        Ok(Self { context, tasks: Mutex::new(tasks) })
    }

    /// Returns if the node cannot go on. Its runs are safe in the ledger, for another node.
    pub async fn failed(&self) -> Error {
        match self.tasks.lock().await.join_next().await {
            Some(outcome) => outcome.unwrap_or_else(Error::from),
            None => std::future::pending().await,
        }
    }

    /// Lets the steps in flight finish for a while, then gives the node's runs back.
    pub async fn shutdown(self) {
        let Self { context, tasks } = self;
        context.draining.cancel();
        context.runs.drain(context.site.grace()).await;
        outside::finish(&context).await;
        tasks.into_inner().shutdown().await;
        heartbeat::leave(&*context.ledger).await;
        context.substrates.shut_down().await;
    }
}

impl Site {
    /// Kubernetes allows a pod 30 seconds; a person who pressed Ctrl-C allows less.
    fn grace(&self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Pod { .. }) { 20 } else { 1 })
    }
}

/// Asks the ledger until it answers.
async fn patiently<T, F>(ask: impl FnMut() -> F) -> Result<T, aedile_ledger::Error>
where
    F: Future<Output = Result<T, aedile_ledger::Error>>,
{
    ask.retry(patience()).when(|error| error.is_retryable()).await
}

/// How the node outwaits a ledger that is down.
fn patience() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(1))
        .with_jitter()
        .without_max_times()
}
