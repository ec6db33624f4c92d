//! `aedile operator`.

use tokio_util::sync::CancellationToken;

#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self, _shutdown: CancellationToken) -> anyhow::Result<()> {
        anyhow::bail!("this build has no operator")
    }
}
