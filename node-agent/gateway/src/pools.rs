//! Passes a call on to the pool of the caller's namespace, over mutual TLS.
//!
//! The caller's credential goes with it, so that pool takes nobody's word for who is calling.

use std::{
    collections::HashMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use aedile_ledger::{Error, api::Home};
use aedile_ledger_http::{
    App, Door, outwait,
    pki::{Credentials, Server},
};
use axum::{
    body::{Body, Bytes},
    http::{Version, request::Parts},
    response::Response,
};

use crate::Refusal;

/// A pod that has gone answers nothing, and the next one should be tried soon.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const PING_EVERY: Duration = Duration::from_secs(10);
/// A pod that has stopped may have left a connection that looks open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const PASSED_HEADERS: [&str; 9] = [
    "accept",
    "api-key",
    "authorization",
    "content-type",
    "idempotency-key",
    "mcp-",
    "origin",
    "x-aedile-",
    "x-api-key",
];

pub struct Pools {
    home: String,
    /// Absent where calls come from other pods, so that none goes round in a circle.
    others: Option<Others>,
}

struct Others {
    credentials: Credentials,
    clients: Mutex<HashMap<String, reqwest::Client>>,
    turn: AtomicUsize,
}

impl Pools {
    /// For a pod of the pool `home`. Without `credentials` it passes nothing on.
    pub fn new(home: String, credentials: Option<Credentials>) -> Self {
        let others =
            |credentials| Others { credentials, clients: Mutex::default(), turn: AtomicUsize::new(0) };
        Self { home, others: credentials.map(others) }
    }

    pub(crate) fn is_home_of(&self, app: &App) -> bool {
        app.home.pool == self.home
    }

    /// It outwaits a pool that is restarting, but never repeats a call that may have arrived.
    pub(crate) async fn pass_on(
        &self,
        door: &Door,
        token: &str,
        parts: &Parts,
        body: Bytes,
    ) -> Result<Response, Refusal> {
        let others = self
            .others
            .as_ref()
            .ok_or_else(|| Refusal::unavailable("the namespace is moving to another pool"))?;
        let attempt = || async { others.send(&door.admit(token).await?.home, parts, &body).await };
        let answer = Box::pin(outwait(attempt)).await.map_err(|error| match error {
            Error::Unavailable(why) => Refusal::unavailable(why),
            other => other.into(),
        })?;
        let answer = answer.map_err(|_| Refusal::unavailable("the pod that had the call has stopped"))?;
        let (mut parts, body) = axum::http::Response::<reqwest::Body>::from(answer).into_parts();
        parts.version = Version::default();
        Ok(Response::from_parts(parts, Body::new(body)))
    }
}

impl Others {
    async fn send(
        &self,
        home: &Home,
        parts: &Parts,
        body: &Bytes,
    ) -> Result<reqwest::Result<reqwest::Response>, Error> {
        let client = self.client(&home.pool)?;
        let passed = parts
            .headers
            .iter()
            .filter(|(name, _)| PASSED_HEADERS.iter().any(|start| name.as_str().starts_with(start)));
        let headers: reqwest::header::HeaderMap =
            passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        let first = self.turn.fetch_add(1, Relaxed).checked_rem(home.pods.len()).unwrap_or(0);
        for pod in home.pods[first..].iter().chain(&home.pods[..first]) {
            let request = client.request(parts.method.clone(), format!("https://{pod}{}", parts.uri.path()));
            match request.headers(headers.clone()).body(body.clone()).send().await {
                Err(error) if error.is_connect() => {}
                sent => return Ok(sent),
            }
        }
        Err(Error::Unavailable(format!("no pod of the pool {} answers", home.pool)))
    }

    fn client(&self, pool: &str) -> Result<reqwest::Client, Error> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(pool) {
            return Ok(client.clone());
        }
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .tls_backend_preconfigured(self.credentials.client_config(Server::Pool(pool))?)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http2_keep_alive_interval(PING_EVERY)
            .build()
            .map_err(|error| Error::Unusable(error.to_string()))?;
        clients.insert(pool.to_owned(), client.clone());
        Ok(client)
    }
}

#[cfg(test)]
mod tests {
    use aedile_ledger::SecretKey;
    use aedile_ledger_http::{
        pki::{Identity, Keys},
        tls::{self, Callers},
    };
    use axum::{
        Router,
        http::{HeaderMap, Request},
        routing::post,
    };
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_call_goes_only_to_a_pod_that_proves_to_be_of_the_pool() {
        let authority = Keys::generate().unwrap().authority().unwrap();
        let of = |pool: &str| {
            authority
                .credentials(Identity::Node { id: SecretKey::generate().public(), pool: pool.into() })
                .unwrap()
        };
        let mut pods = Vec::new();
        for pool in ["org-sales", "org-legal"] {
            let (listener, credentials) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), of(pool));
            pods.push(listener.local_addr().unwrap().to_string());
            let echo = async move |headers: HeaderMap, body: String| {
                format!("{pool} {:?} {:?} {body}", headers.get("x-api-key"), headers.get("cookie"))
            };
            let router = Router::new().route("/v1/messages", post(echo));
            tokio::spawn(async move {
                tls::serve(listener, &credentials, Callers::Components, router, Default::default()).await
            });
        }
        let others = Pools::new("shared".into(), Some(of("shared"))).others.unwrap();
        let request = Request::post("/v1/messages").header("x-api-key", "k").header("cookie", "c");
        let (parts, body) = request.body(Bytes::from("Hi")).unwrap().into_parts();

        let mut home = Home { org: "legal".into(), pool: "org-legal".into(), pods };
        for _ in 0..2 {
            let answer = others.send(&home, &parts, &body).await.unwrap().unwrap();
            assert_eq!(answer.text().await.unwrap(), r#"org-legal Some("k") None Hi"#);
        }
        home.pods.pop();
        assert!(matches!(others.send(&home, &parts, &body).await, Err(Error::Unavailable(_))));
    }
}
