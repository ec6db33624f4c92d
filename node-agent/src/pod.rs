//! What a runtime pod runs. The paths are where the operator mounts things.

mod gateway;

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use aedile_crds::Managed;
use aedile_ledger::SecretKey;
use aedile_ledger_http::{
    client::{self, Enrolled},
    health,
    pki::Trust,
    tls,
};
use aedile_substrates::{Network, Secrets};
use backon::Retryable;
use prometheus::Registry;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::gateway::Listeners;
use crate::{Error, Node, Options, Site, metrics::SubstrateHealth, patience, relay::Relay};

const TRUST: &str = "/var/run/aedile/trust";
const TOKEN: &str = "/var/run/aedile/token/token";
const SECRETS: &str = "/var/run/aedile/secrets";

pub struct Config {
    /// The ledger's URL.
    pub ledger: String,
    /// The managed substrate whose sidecar is in this pod. Such a pod claims no runs.
    pub serves: Option<String>,
    /// Whether that substrate is an embedding model.
    pub embeds: bool,
    /// Whether the gateway serves `/mcp`.
    pub mcp: bool,
}

pub async fn run(config: Config, shutdown: CancellationToken) -> Result<(), Error> {
    let relay = config.serves.map(|substrate| Relay::start(substrate, config.embeds));
    let (registry, enrolled) = (Registry::new(), Arc::new(AtomicBool::new(false)));

    // Health answers from the first moment to the last, ledger or not: the sidecar's life hangs on it.
    let ready = enrolled.clone();
    let mut router = health::router(registry.clone(), move || ready.load(Relaxed));
    if let Some(relay) = &relay {
        router = router.merge(relay.liveness());
    }
    let listener = tls::listen(health::PORT).await.map_err(Error::setup)?;
    let _health =
        AbortOnDropHandle::new(tokio::spawn(health::serve(listener, router, CancellationToken::new())));

    let key = SecretKey::generate();
    let address = Some(own_address()?);
    let Some(enrolment) = shutdown.run_until_cancelled(enrol(&config.ledger, &key, address)).await else {
        return Ok(());
    };
    let Enrolled { ledger, credentials, pool } = enrolment?;
    tracing::info!(pool, "enrolled");
    if let Some(relay) = relay {
        enrolled.store(true, Relaxed);
        return relay.serve(&*ledger, &credentials, &registry, shutdown).await;
    }

    let (secrets, site) = (Secrets::directory(SECRETS), Site::Pod { credentials: credentials.clone() });
    let starting =
        Node::start(Options { ledger, key, secrets, site, only: None, registry: registry.clone() });
    let Some(node) = shutdown.run_until_cancelled(starting).await.transpose()? else { return Ok(()) };
    registry.register(Box::new(SubstrateHealth::new(node.context.substrates.clone())?))?;
    let gateway = Listeners {
        ledger: &config.ledger,
        credentials: &credentials,
        pool: &pool,
        mcp: config.mcp,
        registry: &registry,
    };
    let served = tokio::select! {
        served = gateway.serve(&node, &enrolled, shutdown) => served,
        failure = node.failed() => Err(failure),
    };
    node.settle_calls().await;
    node.shutdown().await;
    served
}

/// What a model pod's init container runs. `managed` is a [`Managed`], as JSON.
pub async fn prepare(managed: &str) -> Result<(), Error> {
    let managed: Managed = serde_json::from_str(managed).map_err(Error::setup)?;
    let token = std::env::var("HF_TOKEN").ok();
    aedile_substrates::prepare(&managed, &managed.pod_layout(), token.as_deref(), &Network::from_env())
        .await
        .map_err(Error::setup)
}

async fn enrol(url: &str, key: &SecretKey, address: Option<String>) -> Result<Enrolled, Error> {
    let trust = Trust::load(Path::new(TRUST)).map_err(Error::setup)?;
    let attempt = || client::enrol(url, trust.clone(), Path::new(TOKEN), key, address.clone());
    let waiting = |error: &aedile_ledger::Error, _| tracing::warn!(%error, "waiting to enrol");
    Ok(attempt.retry(patience()).when(aedile_ledger::Error::is_retryable).notify(waiting).await?)
}

fn own_address() -> Result<String, Error> {
    let ip = std::env::var("POD_IP").ok().and_then(|ip| ip.parse::<IpAddr>().ok());
    let ip = ip.ok_or_else(|| Error::setup("set POD_IP to the pod's address"))?;
    Ok(SocketAddr::new(ip, tls::PORT).to_string())
}
