//! `aedile operator`.

use std::{fs, path::PathBuf};

use anyhow::Context;
use tokio_util::sync::CancellationToken;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The configuration that the chart writes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// This replica's name in the leader election
    #[arg(long, value_name = "NAME", env = "POD_NAME")]
    instance: String,
}

impl Args {
    pub async fn run(self, shutdown: CancellationToken) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", self.config.display());
        let text = fs::read_to_string(&self.config).with_context(unreadable)?;
        let config = serde_saphyr::from_str(&text).with_context(unreadable)?;
        let client = kube::Client::try_default().await.context("cannot reach the Kubernetes API")?;
        Ok(aedile_operator::run(config, client, self.instance, shutdown).await?)
    }
}
