//! `aedile ledger serve`.

use std::{path::PathBuf, sync::Arc};

use aedile_ledger::{Config, Ledger};
use aedile_ledger_http::{ConfigMapAnchor, health, pki::Keys, server, tls};
use anyhow::Context;
use prometheus::Registry;
use tokio_util::sync::CancellationToken;

use crate::{options::Options, session::DATABASE};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the database, on a block or local volume
    #[arg(long, value_name = "DIR")]
    data: PathBuf,

    /// The folder in which the Secret `aedile-keys` is mounted
    #[arg(long, value_name = "DIR")]
    keys: PathBuf,
}

impl Args {
    pub async fn run(self, options: &Options, shutdown: CancellationToken) -> anyhow::Result<()> {
        let registry = Registry::new();
        let (opened, stopping) = (CancellationToken::new(), shutdown.clone());
        let is_open = opened.clone();
        let probes =
            health::router(registry.clone(), move || is_open.is_cancelled() && !stopping.is_cancelled());
        let listener = tls::listen(health::PORT).await.context("cannot listen on the health port")?;
        // Recovering a large database takes a while, during which the pod is alive but not ready.
        tokio::spawn(health::serve(listener, probes, shutdown.clone()));

        let keys = Keys::load(&self.keys)?;
        let authority = keys.authority()?;
        let cluster = kube::Client::try_from(options.kube_config().await?)?;
        let namespace = options.namespace.clone().unwrap_or_else(|| cluster.default_namespace().to_owned());
        let anchor = Arc::new(ConfigMapAnchor::new(cluster.clone(), &namespace));
        let config = Config::new(self.data.join(DATABASE), keys.signing_key()?, anchor);
        let listener = tls::listen(tls::PORT).await.context("cannot listen on the API port")?;
        let ledger = Ledger::open(config, &registry).await?;
        opened.cancel();
        tracing::info!(namespace, "the ledger is open");

        let served = tokio::select! {
            served = server::serve(listener, ledger.clone(), authority, cluster, namespace, shutdown) => {
                served.map_err(anyhow::Error::from)
            }
            error = ledger.failed() => Err(error.into()),
        };
        served.and(ledger.close().await.map_err(Into::into))
    }
}
