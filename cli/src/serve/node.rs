//! `aedile node`.

use aedile_node::pod;
use anyhow::Context;
use tokio_util::sync::CancellationToken;

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    /// The ledger's address, as `https://HOST:PORT`
    #[arg(long, value_name = "URL", required = true)]
    ledger: Option<String>,

    /// Relay calls to this Substrate's sidecar, and claim no runs
    #[arg(long, value_name = "SUBSTRATE")]
    serves: Option<String>,

    /// That Substrate is an embedding model
    #[arg(long, requires = "serves")]
    embeds: bool,

    /// Offer exposed agents and workflows at the gateway's /mcp
    #[arg(long, env = "AEDILE_MCP")]
    mcp: bool,

    #[command(subcommand)]
    step: Option<Step>,
}

#[derive(Debug, clap::Subcommand)]
enum Step {
    /// Fetch a managed Substrate's weights and write its template, as its init container does
    Prepare {
        /// The Substrate's spec
        #[arg(long, value_name = "JSON")]
        spec: String,
    },
}

impl Args {
    pub async fn run(self, shutdown: CancellationToken) -> anyhow::Result<()> {
        if let Some(Step::Prepare { spec }) = self.step {
            let prepared = shutdown.run_until_cancelled(pod::prepare(&spec)).await;
            return Ok(prepared.context("stopped before the weights were in place")??);
        }
        let ledger = self.ledger.context("--ledger is required")?;
        Ok(pod::run(
            pod::Config { ledger, serves: self.serves, embeds: self.embeds, mcp: self.mcp },
            shutdown,
        )
        .await?)
    }
}
