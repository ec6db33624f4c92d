//! Renews the node's lease, and trades the health of substrates and MCP servers for the addresses of the
//! model pools and the notices for webhooks.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{
    NodeApi,
    api::{Health, Heartbeat},
};
use aedile_ledger_http::pki::Server;
use aedile_policies::catalog::model_pool;
use aedile_substrates::{Endpoints, State};
use backon::Retryable;
use tokio::time::{Instant, timeout};

use crate::{Context, Error, Site, patience};

/// A model pod that comes or goes is noticed within this time.
pub(crate) const EVERY: Duration = Duration::from_secs(2);

pub(crate) async fn keep(context: Arc<Context>, mut lease: Duration) -> Error {
    let mut changes = context.substrates.changes();
    loop {
        let _ = timeout(EVERY.min(lease / 3), changes.changed()).await;
        match beat(&context).await {
            Ok(granted) => lease = granted,
            Err(error) => return error.into(),
        }
    }
}

/// Returns the length of the lease, once the ledger has granted one.
pub(crate) async fn beat(context: &Context) -> Result<Duration, aedile_ledger::Error> {
    let attempt = || async {
        let health = context
            .substrates
            .last_known()
            .into_iter()
            .map(|(name, health)| (name, reported(health.state)))
            .collect();
        let servers = context.outside.reports(&context.catalog.current());
        let sent = Instant::now();
        Ok((
            sent,
            context.ledger.heartbeat(Heartbeat { health, holding: context.runs.holding(), servers }).await?,
        ))
    };
    let (sent, reply) = attempt.retry(patience()).when(aedile_ledger::Error::is_retryable).await?;
    context.runs.abort(&reply.lost);
    context.lease.renew(sent + reply.lease);
    context.outside.tell(&context.catalog.current(), &reply.notices);
    if let Site::Pod { credentials } = &context.site {
        for name in context.catalog.current().managed() {
            let pool = model_pool(name);
            let server = Server::Pool(&pool);
            let addresses = reply
                .endpoints
                .get(name)
                .into_iter()
                .flatten()
                .filter_map(|endpoint| endpoint.address.parse().ok());
            let (tls, server_name) = (credentials.client_config(server)?, server.dns_name());
            context
                .substrates
                .set_endpoints(name, &Endpoints { tls, server_name, addresses: addresses.collect() });
        }
    }
    Ok(reply.lease)
}

/// If the ledger does not hear this, the lease runs out instead.
pub(crate) async fn leave(ledger: &dyn NodeApi) {
    if !matches!(timeout(Duration::from_secs(3), ledger.leave()).await, Ok(Ok(()))) {
        tracing::warn!("could not tell the ledger that this node is leaving");
    }
}

pub(crate) fn reported(state: State) -> Health {
    match state {
        State::Ready => Health::Ready,
        State::Loading => Health::Loading,
        State::Down(reason) => Health::Down { reason: reason.code().to_owned() },
    }
}
