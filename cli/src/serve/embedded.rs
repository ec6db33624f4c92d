//! `aedile serve`: the ledger, one node and every API, in one process and on one port.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use aedile_ledger_http::{server::Local, tls};
use aedile_node::Node;
use anyhow::{Context, bail};
use axum::routing::get;
use prometheus::Registry;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::objects;
use crate::{
    draft::Draft,
    exit::Usage,
    manifests::{self, DEFAULT_NAMESPACE, Manifests},
    options::Options,
    output,
    session::{Embedded, local_user},
};

const TOKEN: &str = "token";
/// How long the calls in flight may take after a signal.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8480")]
    listen: String,
}

impl Args {
    pub async fn run(self, options: &Options, shutdown: CancellationToken) -> anyhow::Result<()> {
        let Some(state) = &options.state else {
            bail!(Usage("serve needs --state DIR; on a cluster, the chart installs the gateway".into()))
        };
        let (embedded, manifests) = if options.files.is_empty() {
            (Embedded::open(state).await?, Manifests::default())
        } else {
            let manifests = manifests::load(&options.files)?;
            (Embedded::install(state, &manifests).await?, manifests)
        };
        let serve = async |node: &Node| {
            let token = token(&state.join(TOKEN))?;
            // Only now, so that whoever waits for the port finds the token.
            let listener = TcpListener::bind(&self.listen).await;
            let listener = listener.with_context(|| {
                format!("cannot listen on {}; choose another address with --listen", self.listen)
            })?;
            objects::start(&manifests, embedded.ledger()).await?;
            announce(&listener, state, &token, options)?;

            let namespace = options.namespace.clone().unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
            let local =
                Local::new(embedded.ledger().clone(), local_user(), namespace, &token, shutdown.clone());
            let router = node.gateway(local.door(), None, true, &Registry::new())?.merge(local.router());
            let router = router.route("/healthz", get(async || "ok\n"));
            tokio::select! {
                served = tls::serve_apps(listener, None, router, shutdown.clone()) => served?,
                () = async { shutdown.cancelled().await; tokio::time::sleep(GRACE).await } => {}
            }
            node.settle_calls().await;
            Ok(())
        };
        let served = tokio::select! {
            served = embedded.with_node(None, serve) => served.flatten(),
            never = embedded.ledger().keep_schedules() => match never {},
        };
        served.and(embedded.close().await)
    }
}

/// The token outlives the process, so that apps go on working after a restart.
fn token(file: &Path) -> anyhow::Result<String> {
    let kept = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    if !kept.trim().is_empty() {
        return Ok(kept.trim().to_owned());
    }
    let token = super::secret()?;
    Draft::replace(file, token.as_bytes())?;
    Ok(token)
}

fn announce(listener: &TcpListener, state: &Path, secret: &str, options: &Options) -> anyhow::Result<()> {
    let (address, token) = (listener.local_addr()?, state.join(TOKEN));
    if !address.ip().is_loopback() {
        output::warn("this is plain HTTP; put a proxy that ends TLS between it and other machines");
    }
    let url = format!("http://{address}");
    if options.json {
        output::print(json!({"url": url, "tokenFile": token}))
    } else {
        // A log file must not keep the token.
        let sign_in = if io::stdout().is_terminal() { format!("#token={secret}") } else { String::new() };
        let token = token.display();
        output::print(format_args!(
            "Serving on {url}; the token is in {token}\nThe console is at {url}/{sign_in}"
        ))
    }
}
