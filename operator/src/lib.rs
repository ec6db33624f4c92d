//! Reconciles aedile's resources into a catalog, runtime pools and runs.
//!
//! ```text
//! cluster (caches) ─► catalog ─► Publication ─┬► pool                      DaemonSets
//!                        │                    ├► substrate, policy, record status
//!                        ▼                    └► run                       status
//!                      ledger ─► feed (health, runs) ─┘
//! ```
//!
//! Policies combine and pools are shared, so a controller looks at all its objects in one pass
//! rather than at one object at a time. Each is a pure function from a snapshot to what should be,
//! and a reconciler that writes the difference. A pass runs only when something has changed.

mod catalog;
mod cluster;
mod config;
mod context;
mod error;
mod feed;
#[cfg(test)]
mod fixtures;
mod keys;
mod leader;
mod metrics;
mod policy;
mod pool;
mod reconcile;
mod record;
mod run;
mod snapshot;
mod status;
mod substrate;

use std::sync::Arc;

use aedile_ledger_http::{client, health, pki::Identity};
use kube::Client;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{cluster::Cluster, context::Context, leader::Election, metrics::Metrics};
pub use crate::{config::Config, error::Error};

/// The name under which the operator owns fields, holds its lease and reports Events.
const NAME: &str = "aedile-operator";

/// Runs until `shutdown`. It fails if it loses the lease, so that the pod starts again as a standby.
pub async fn run(
    config: Config,
    client: Client,
    instance: String,
    shutdown: CancellationToken,
) -> Result<(), Error> {
    let metrics = Metrics::new()?;
    let listener = aedile_ledger_http::tls::listen(health::PORT).await.map_err(Error::Health)?;
    let probes = health::serve(listener, health::router(metrics.registry.clone(), || true), shutdown.clone());

    let election = Election::new(client.clone(), &config.namespace, &instance);
    let lead = async {
        election.acquire().await;
        metrics.leader.set(1);
        tracing::info!("leading");
        tokio::select! {
            () = election.hold() => Err(Error::LeaseLost),
            ended = control(config, client, instance, metrics) => ended,
        }
    };
    let ended = tokio::select! {
        served = probes => served.map_err(Error::Health),
        ended = lead => ended,
    };
    election.release().await;
    ended
}

/// Runs every watch and controller, none of which ends. Dropping it stops them all.
async fn control(config: Config, client: Client, instance: String, metrics: Metrics) -> Result<(), Error> {
    let keys = keys::ensure(&client, &config.namespace).await?;
    let credentials = keys.authority()?.credentials(Identity::Operator)?;
    let ledger = client::operator(&config.ledger_url(), &credentials)?;
    let owner = pool::owner(&client, &config.namespace).await?;

    let mut tasks = JoinSet::new();
    let cluster = Cluster::watch(&client, &config.namespace, &mut tasks).await;
    let context = Arc::new(Context::new(config, client, instance, cluster, ledger, metrics));
    tasks.spawn(feed::follow_health(context.clone()));
    tasks.spawn(feed::follow_runs(context.clone()));
    tasks.spawn(catalog::control(context.clone()));
    tasks.spawn(pool::control(context.clone(), owner));
    tasks.spawn(pool::downloads::follow(context.clone()));
    tasks.spawn(substrate::control(context.clone()));
    tasks.spawn(policy::control(context.clone()));
    tasks.spawn(record::control(context.clone(), "agent", |cluster| &cluster.agents));
    tasks.spawn(record::control(context.clone(), "workflow", |cluster| &cluster.workflows));
    tasks.spawn(keys::control(context.clone()));
    tasks.spawn(run::expiry::control(context.clone()));
    tasks.spawn(run::control(context));
    tasks.join_next().await;
    Err(Error::TaskEnded)
}
