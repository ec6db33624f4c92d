//! `aedile console`: the console on a loopback port, with the identity of whoever runs it.

use std::{
    net::Ipv4Addr,
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
};

use aedile_ledger_http::{
    client::Tunnel,
    server::{self, Local},
    tls,
};
use anyhow::{Context, bail};
use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::{net::TcpListener, process::Command};
use tokio_util::sync::CancellationToken;

use super::secret;
use crate::{
    exit::Usage,
    manifests::DEFAULT_NAMESPACE,
    options::Options,
    output,
    session::{Embedded, FILES_NEED_STATE, local_user},
};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,

    /// Only print the address
    #[arg(long)]
    no_browser: bool,
}

impl Args {
    pub async fn run(self, options: &Options, shutdown: CancellationToken) -> anyhow::Result<()> {
        let token = secret()?;
        let embedded = match (&options.state, options.files.as_slice()) {
            (Some(state), []) => Embedded::open(state).await?,
            (Some(state), files) => Embedded::apply(state, files).await?,
            (None, []) => {
                let tunnel = Tunnel::through_cluster(options.kube_config().await?, &options.system_namespace);
                return self.serve(server::loopback(tunnel.await?, &token), &token, options, &shutdown).await;
            }
            (None, _) => bail!(Usage(FILES_NEED_STATE.into())),
        };
        let (ledger, namespace) = (embedded.ledger().clone(), DEFAULT_NAMESPACE.to_owned());
        let router = Local::new(ledger, local_user(), namespace, &token, shutdown.clone()).router();
        let served = embedded.with_node(None, async |_| self.serve(router, &token, options, &shutdown).await);
        served.await.flatten().and(embedded.close().await)
    }

    async fn serve(
        &self,
        console: Router,
        token: &str,
        options: &Options,
        shutdown: &CancellationToken,
    ) -> anyhow::Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen on that port; choose another with --port")?;
        let origin = format!("http://{}", listener.local_addr()?);
        let tickets =
            Tickets { origin, token: token.to_owned(), json: options.json, valid: Mutex::default() };
        let url = tickets.issue("The console is at")?;
        if !self.no_browser {
            open(&url, options);
        }
        let router =
            console.merge(Router::new().route("/session", post(redeem)).with_state(Arc::new(tickets)));
        let served = tls::serve_apps(listener, None, router, shutdown.clone());
        Ok(shutdown.run_until_cancelled(served).await.unwrap_or(Ok(()))?)
    }
}

fn open(url: &str, options: &Options) {
    let mut opener = Command::new(OPENER);
    // In a group of its own, the browser outlives Ctrl-C.
    opener.arg(url).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if opener.spawn().is_err() && !options.json {
        output::note(format_args!("There is no {OPENER} here, so open that address yourself."));
    }
}

/// An address shows in the list of processes and in the browser's history. So it holds only a ticket, which one
/// tab can trade for the token.
struct Tickets {
    origin: String,
    token: String,
    json: bool,
    valid: Mutex<Option<String>>,
}

impl Tickets {
    fn issue(&self, introduction: &str) -> anyhow::Result<String> {
        let ticket = secret()?;
        let url = format!("{}/#ticket={ticket}", self.origin);
        *self.valid.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        match self.json {
            true => output::print(json!({"url": url}))?,
            false => output::print(format_args!("{introduction} {url}"))?,
        }
        Ok(url)
    }
}

#[derive(Deserialize)]
struct Shown {
    ticket: String,
}

async fn redeem(State(tickets): State<Arc<Tickets>>, Json(shown): Json<Shown>) -> Result<String, StatusCode> {
    // Digests are compared, so that the time it takes says nothing of the ticket.
    let is_shown = |valid: &mut String| Sha256::digest(valid) == Sha256::digest(&shown.ticket);
    let taken = tickets.valid.lock().unwrap_or_else(PoisonError::into_inner).take_if(is_shown);
    taken.ok_or(StatusCode::UNAUTHORIZED)?;
    tickets.issue("Signed in. For another tab:").map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(tickets.token.clone())
}
