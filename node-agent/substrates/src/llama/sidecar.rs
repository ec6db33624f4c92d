//! A llama-server on this machine's loopback: whether it has started, is alive and is ready.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use ::http::{Response, StatusCode, header::CONTENT_TYPE};
use aedile_engine::{Message, ModelRequest};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use serde_json::json;
use tokio::sync::watch;
use url::Url;

use crate::{Failure, Network, Reason, Secret, State, http, server::Server};

const CHECK_EVERY: Duration = Duration::from_secs(1);

pub struct Sidecar {
    server: Arc<Server>,
    started: AtomicBool,
    /// This life of the server has answered a prompt.
    proven: AtomicBool,
    state: watch::Sender<State>,
}

impl Sidecar {
    /// The server of the substrate `name`.
    pub fn new(name: &str, port: u16, network: &Network) -> Self {
        Self::with_key(name, port, None, Arc::new(network.clone()))
    }

    pub(super) fn with_key(name: &str, port: u16, key: Option<Secret>, network: Arc<Network>) -> Self {
        let base = Url::parse(&format!("http://127.0.0.1:{port}")).expect("valid for every port");
        Self {
            server: Arc::new(Server::managed(base, name, key, http::Client::new(network))),
            started: AtomicBool::new(false),
            proven: AtomicBool::new(false),
            state: watch::Sender::new(State::Loading),
        }
    }

    /// Keeps [`Self::state`] current. It never returns.
    pub async fn monitor(&self) {
        loop {
            let state = match self.check().await {
                Err(_) if !self.started() => State::Loading,
                outcome => State::after(outcome.err().as_ref()),
            };
            if self.state.send_if_modified(|known| std::mem::replace(known, state) != state) {
                tracing::info!(?state, "the model server's health changed");
            }
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    /// The server has answered at least once, if only to say that it is loading.
    pub fn started(&self) -> bool {
        self.started.load(Relaxed)
    }

    /// Asks the server now. One that is loading is alive, however long it takes.
    pub async fn alive(&self) -> bool {
        is_alive(&self.probe().await)
    }

    /// Ready means that the server has answered a real prompt since it last started.
    pub fn state(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// What the relay tells a probe: the state, in the words llama-server would use.
    pub fn health_response(&self) -> Response<String> {
        match *self.state.borrow() {
            State::Ready => json_response(StatusCode::OK, json!({"status": "ok"}).to_string()),
            State::Loading => unavailable(Reason::Loading),
            State::Down(reason) => unavailable(reason),
        }
    }

    /// Passes a chat request on and streams back whatever the server says. Dropping the body cancels it.
    pub async fn forward(&self, body: Bytes) -> Response<BoxStream<'static, Result<Bytes, Failure>>> {
        match self.server.forward(body).await {
            Ok(reply) => {
                let mut response = Response::new(());
                *response.status_mut() = reply.status();
                response
                    .headers_mut()
                    .extend(reply.headers().get(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind.clone())));
                response.map(|()| reply.bytes_stream().map_err(http::transport).boxed())
            }
            Err(failure) => unavailable(failure).map(|body| stream::iter([Ok(body.into())]).boxed()),
        }
    }

    pub(super) fn server(&self) -> Arc<Server> {
        self.server.clone()
    }

    /// A server that lacks a library can pass its health check and die on the first prompt, so send one.
    pub(super) async fn check(&self) -> Result<(), Failure> {
        self.probe().await?;
        if !self.proven.load(Relaxed) {
            let messages = vec![Message::User("Hello".to_owned())];
            let prompt = ModelRequest { messages, max_tokens: Some(1), ..ModelRequest::default() };
            self.server.complete(&prompt, &mut |_| {}).await?;
            self.proven.store(true, Relaxed);
        }
        Ok(())
    }

    async fn probe(&self) -> Result<(), Failure> {
        let outcome = self.server.probe().await;
        self.started.fetch_or(is_alive(&outcome), Relaxed);
        // A timeout may only mean that it is busy; anything else, that it has been or will be restarted.
        if outcome.as_ref().is_err_and(|failure| failure.reason != Some(Reason::Timeout)) {
            self.proven.store(false, Relaxed);
        }
        outcome
    }
}

fn is_alive(probe: &Result<(), Failure>) -> bool {
    !matches!(State::after(probe.as_ref().err()), State::Down(_))
}

fn unavailable(why: impl ToString) -> Response<String> {
    json_response(StatusCode::SERVICE_UNAVAILABLE, json!({"error": {"message": why.to_string()}}).to_string())
}

fn json_response(status: StatusCode, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, ::http::HeaderValue::from_static("application/json"));
    response
}
