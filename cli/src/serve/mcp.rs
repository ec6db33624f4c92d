//! `aedile mcp`: a namespace's exposed agents and workflows, for an MCP client that starts this command.

use aedile_ledger::api::Home;
use aedile_ledger_http::App;
use anyhow::Context;
use tokio_util::sync::CancellationToken;

use crate::{options::Options, session::Session};

pub async fn run(options: &Options, shutdown: CancellationToken) -> anyhow::Result<()> {
    let serve = async |session: &Session| {
        let (name, namespace) = (session.caller(), session.namespace.clone());
        let app = App { name, namespace, home: Home::default(), api: session.api.clone() };
        let serving = shutdown.run_until_cancelled(aedile_gateway::mcp::over_stdio(app));
        let served = match &session.embedded {
            Some(embedded) => embedded.with_node(None, async |_| serving.await).await?,
            None => serving.await,
        };
        served.transpose().map(drop).context("cannot speak MCP on standard input and output")
    };
    Session::applying(options, serve).await?;
    if shutdown.is_cancelled() {
        // A read of standard input cannot be interrupted, and the runtime would wait for it.
        std::process::exit(0);
    }
    Ok(())
}
