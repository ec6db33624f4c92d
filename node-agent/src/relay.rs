//! A model pool's pod: the only way to its sidecar, and the judge of whether that is alive.

use std::sync::Arc;

use aedile_crds::managed::POD_PORT;
use aedile_ledger::{NodeApi, api::Heartbeat};
use aedile_ledger_http::{
    pki::{Credentials, Identity},
    tls::{self, Callers, Peer},
};
use aedile_substrates::{Network, RELAY_CHAT_PATH, RELAY_EMBEDDINGS_PATH, RELAY_HEALTH_PATH, Sidecar};
use axum::{
    Extension, Router,
    body::{Body, Bytes},
    extract::{self, DefaultBodyLimit},
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use backon::Retryable;
use prometheus::Registry;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Error, heartbeat, metrics::SidecarMetrics, patience};

/// More than the context of any model.
const MOST_BYTES: usize = 64 << 20;

pub(crate) struct Relay {
    substrate: String,
    sidecar: Arc<Sidecar>,
    _monitor: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn start(substrate: String, embeds: bool) -> Self {
        let sidecar = Arc::new(Sidecar::new(&substrate, POD_PORT, embeds, &Network::default()));
        let watched = sidecar.clone();
        let _monitor = AbortOnDropHandle::new(tokio::spawn(async move { watched.monitor().await }));
        Self { substrate, sidecar, _monitor }
    }

    /// The sidecar's liveness probe.
    pub fn liveness(&self) -> Router {
        let sidecar = self.sidecar.clone();
        let alive = async move || {
            if sidecar.alive().await { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        Router::new().route("/sidecar/healthz", get(alive))
    }

    /// Relays until `shutdown`, and then lets the calls in flight finish.
    pub async fn serve(
        &self,
        ledger: &dyn NodeApi,
        credentials: &Credentials,
        registry: &Registry,
        shutdown: CancellationToken,
    ) -> Result<(), Error> {
        registry.register(Box::new(SidecarMetrics::new(&self.substrate, self.sidecar.clone())?))?;
        let router = Router::new()
            .route(RELAY_CHAT_PATH, post(forward))
            .route(RELAY_EMBEDDINGS_PATH, post(forward))
            .layer(DefaultBodyLimit::max(MOST_BYTES))
            .route(RELAY_HEALTH_PATH, get(async |extract::State(sidecar): Shared| sidecar.health_response()))
            .with_state(self.sidecar.clone());
        let listener = tls::listen(tls::PORT).await.map_err(Error::setup)?;
        let serving = tls::serve(listener, credentials, Callers::Components, router, shutdown.clone());
        let announcing = async {
            let failure = shutdown.run_until_cancelled(self.announce(ledger)).await;
            heartbeat::leave(ledger).await;
            failure.map_or(Ok(()), Err)
        };
        tokio::try_join!(async { serving.await.map_err(Error::setup) }, announcing).map(drop)
    }

    /// The ledger gives this pod's address to other nodes only while it reports the model Ready.
    async fn announce(&self, ledger: &dyn NodeApi) -> Error {
        let mut state = self.sidecar.state();
        loop {
            let attempt = || {
                let health = heartbeat::reported(*state.borrow());
                ledger.heartbeat(Heartbeat {
                    health: [(self.substrate.clone(), health)].into(),
                    ..Heartbeat::default()
                })
            };
            if let Err(error) = attempt.retry(patience()).when(aedile_ledger::Error::is_retryable).await {
                return error.into();
            }
            let _ = timeout(heartbeat::EVERY, state.changed()).await;
        }
    }
}

type Shared = extract::State<Arc<Sidecar>>;

/// Only nodes have a gate, so only they may call.
async fn forward(
    extract::State(sidecar): Shared,
    Extension(peer): Extension<Arc<Peer>>,
    uri: Uri,
    body: Bytes,
) -> Response {
    match peer.identity {
        Some(Identity::Node { .. }) => {
            sidecar.forward(uri.path() == RELAY_EMBEDDINGS_PATH, body).await.map(Body::from_stream)
        }
        _ => StatusCode::FORBIDDEN.into_response(),
    }
}
