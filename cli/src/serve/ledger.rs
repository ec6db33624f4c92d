//! `aedile ledger serve`.

use std::{path::PathBuf, sync::Arc, time::Duration};

use aedile_ledger::{Config, Database, Error, Ledger};
use aedile_ledger_http::{ConfigMapAnchor, health, pki::Keys, server, tls};
use anyhow::{Context, bail};
use backon::{ConstantBuilder, Retryable};
use prometheus::Registry;
use tokio_util::sync::CancellationToken;

use crate::{exit::Usage, options::Options, session::DATABASE};

/// It holds a password, so it is no option: other processes can read a command line.
const DATABASE_URL: &str = "AEDILE_DATABASE_URL";
const OPEN_AGAIN: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(2)).without_max_times();

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for an SQLite database, on a block or local volume. For PostgreSQL, set
    /// AEDILE_DATABASE_URL instead
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// The folder in which the Secret `aedile-keys` is mounted
    #[arg(long, value_name = "DIR")]
    keys: PathBuf,

    /// A folder with `tls.crt` and `tls.key`, which the API shows to clients that name a host
    #[arg(long, value_name = "DIR")]
    certificate: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, options: &Options, shutdown: CancellationToken) -> anyhow::Result<()> {
        let database = self.database()?;
        let keys = Keys::load(&self.keys)?;
        let (authority, key) = (keys.authority()?, keys.signing_key()?);
        let previous_key = Keys::previous_signing_key(&self.keys)?;
        let cluster = kube::Client::try_from(options.kube_config().await?)?;
        let namespace = options.namespace.clone().unwrap_or_else(|| cluster.default_namespace().to_owned());
        let anchor = Arc::new(ConfigMapAnchor::new(cluster.clone(), &namespace));
        let config = || Config {
            previous_key: previous_key.clone(),
            ..Config::new(database.clone(), key.clone(), anchor.clone())
        };

        // A restart would not speed up recovery, free a disk or bring PostgreSQL back: wait, alive but unready.
        let (ledger, registry) = tokio::select! {
            opened = open(config) => opened?,
            stopped = probes(Registry::new(), false, shutdown.clone()) => return stopped,
        };
        tracing::info!(namespace, "the ledger is open");

        let api = async {
            let listener = tls::listen(tls::PORT).await.context("cannot listen on the API port")?;
            Ok(server::serve(
                listener,
                ledger.clone(),
                authority,
                self.certificate.as_deref(),
                cluster,
                namespace,
                shutdown.clone(),
            )
            .await?)
        };
        // It stays ready while commits fail, so that runs can be read and callers are told to try again.
        let served = tokio::select! {
            served = async { tokio::try_join!(api, probes(registry, true, shutdown.clone())) } => served.map(drop),
            never = ledger.keep_schedules() => match never {},
            error = ledger.failed() => Err(error.into()),
        };
        served.and(ledger.close().await.map_err(Into::into))
    }

    fn database(&self) -> anyhow::Result<Database> {
        match (&self.data, std::env::var_os(DATABASE_URL)) {
            (Some(folder), None) => Ok(folder.join(DATABASE).into()),
            (None, Some(url)) => Ok(Database::postgres(&url.to_string_lossy())?),
            _ => bail!(Usage(format!("give either --data DIR or the variable {DATABASE_URL}"))),
        }
    }
}

async fn open(config: impl Fn() -> Config) -> Result<(Ledger, Registry), Error> {
    let attempt = || async {
        // A registry takes each metric once.
        let registry = Registry::new();
        Ok((Ledger::open(config(), &registry).await?, registry))
    };
    let report = |error: &Error, _| tracing::warn!(%error, "cannot open the ledger; trying again");
    attempt.retry(OPEN_AGAIN).when(Error::is_retryable).notify(report).await
}

async fn probes(registry: Registry, ready: bool, shutdown: CancellationToken) -> anyhow::Result<()> {
    let listener = tls::listen(health::PORT).await.context("cannot listen on the health port")?;
    Ok(health::serve(listener, health::router(registry, move || ready), shutdown).await?)
}
