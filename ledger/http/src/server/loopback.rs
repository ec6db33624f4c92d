//! The console on a user's own machine, for a ledger on a cluster.

use std::sync::Arc;

use aedile_ledger::Error;
use axum::{
    Router,
    extract::{Request, State},
    http::HeaderMap,
    response::Response,
    routing::{any, get},
};

use super::{Reply, browser, caller::bearer, local::Token};
use crate::{client::Tunnel, wire::API};

struct Loopback {
    tunnel: Tunnel,
    token: Token,
}

impl Loopback {
    fn admits(&self, headers: &HeaderMap) -> bool {
        bearer(headers).is_some_and(|shown| self.token.is(shown))
    }
}

/// Whoever shows `token` calls the native API as the user of `tunnel`.
pub fn loopback(tunnel: Tunnel, token: &str) -> Router {
    let page =
        async |State(own): State<Arc<Loopback>>, headers: HeaderMap| browser::page(own.admits(&headers));
    Router::new()
        .route("/", get(page))
        .route(&format!("{API}/{{*rest}}"), any(forward))
        .with_state(Arc::new(Loopback { tunnel, token: Token::new(token) }))
}

async fn forward(State(own): State<Arc<Loopback>>, request: Request) -> Reply<Response> {
    if !own.admits(request.headers()) {
        return Err(Error::Unauthenticated(
            "this needs the address that `aedile console` printed last".into(),
        )
        .into());
    }
    Ok(own.tunnel.pass(request).await?)
}
