//! A model server on this machine's loopback: whether it is alive, and whether it is ready.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use ::http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use aedile_engine::{Message, ModelRequest};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};
use url::Url;

use super::{Figures, LACKS_TOOLS_HEADER};
use crate::{Failure, Network, Reason, Secret, State, http, lock, server::Server};

const CHECK_EVERY: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_secs(5);

pub struct Sidecar {
    name: String,
    embeds: bool,
    server: Arc<Server>,
    /// How long a server may do no work before it is given some.
    quiet: Duration,
    /// This life of the server has answered a prompt.
    proven: AtomicBool,
    hung: AtomicBool,
    figures: Mutex<Figures>,
    state: watch::Sender<State>,
}

impl Sidecar {
    /// The server of the substrate `name`, whose model either `embeds` or takes conversations.
    pub fn new(name: &str, port: u16, embeds: bool, network: &Network) -> Self {
        Self::with_key(name, port, embeds, None, Arc::new(network.clone()))
    }

    pub(super) fn with_key(
        name: &str,
        port: u16,
        embeds: bool,
        key: Option<Secret>,
        network: Arc<Network>,
    ) -> Self {
        let base = Url::parse(&format!("http://127.0.0.1:{port}")).expect("valid for every port");
        Self {
            name: name.to_owned(),
            embeds,
            quiet: network.read_timeout / 3,
            server: Arc::new(Server::managed(base, name, key, http::Client::new(network))),
            proven: AtomicBool::new(false),
            hung: AtomicBool::new(false),
            figures: Mutex::default(),
            state: watch::Sender::new(State::Loading),
        }
    }

    /// Keeps [`Self::state`], [`Self::figures`] and [`Self::alive`] current. It never returns.
    pub async fn monitor(&self) {
        tokio::join!(self.follow(), self.watch_for_hangs(), async {
            loop {
                self.measure().await;
                sleep(MEASURE_EVERY).await;
            }
        });
    }

    /// Asks the server now; false means that it should be killed. One that is loading is alive, however
    /// long it takes. So is one that does not listen: vLLM does not while it loads, and a process that
    /// has exited is started again in any case.
    pub async fn alive(&self) -> bool {
        let alive = match self.probe().await.err().map(|failure| failure.reason) {
            None | Some(Some(Reason::Loading | Reason::Unreachable)) => true,
            Some(Some(Reason::Timeout)) => !self.proven.load(Relaxed),
            Some(_) => false,
        };
        alive && !self.hung.load(Relaxed)
    }

    pub fn figures(&self) -> Figures {
        *lock(&self.figures)
    }

    /// Ready means that the server has answered a real prompt since it last started.
    pub fn state(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// What the relay tells a probe: the state, in the words llama-server would use.
    pub fn health_response(&self) -> Response<String> {
        match *self.state.borrow() {
            State::Ready => {
                let mut response = json_response(StatusCode::OK, json!({"status": "ok"}).to_string());
                let lacks = if self.server.lacks_tools.load(Relaxed) { "true" } else { "false" };
                response.headers_mut().insert(LACKS_TOOLS_HEADER, HeaderValue::from_static(lacks));
                response
            }
            State::Loading => unavailable(Reason::Loading),
            State::Down(reason) => unavailable(reason),
        }
    }

    /// Passes a request on and streams back whatever the server says. Dropping the body cancels it.
    pub async fn forward(
        &self,
        embeddings: bool,
        body: Bytes,
    ) -> Response<BoxStream<'static, Result<Bytes, Failure>>> {
        match self.server.forward(embeddings, body).await {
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
            self.read_template().await?;
            self.prompt().await?;
            self.proven.store(true, Relaxed);
        }
        Ok(())
    }

    async fn follow(&self) {
        loop {
            let state = match State::after(self.check().await.err().as_ref()) {
                _ if self.hung.load(Relaxed) => State::Down(Reason::Timeout),
                State::Down(Reason::Unreachable) => State::Loading,
                State::Down(Reason::Timeout) if !self.proven.load(Relaxed) => State::Loading,
                state => state,
            };
            if self.state.send_if_modified(|known| std::mem::replace(known, state) != state) {
                tracing::info!(?state, "the model server's health changed");
            }
            sleep(CHECK_EVERY).await;
        }
    }

    /// Both servers pass their health checks while generation hangs. A busy server may leave a prompt
    /// unanswered too, but its count of steps moves.
    async fn watch_for_hangs(&self) {
        loop {
            let steps = self.measure().await;
            sleep(self.quiet).await;
            let hung = self.measure().await == steps
                && self.probe().await.is_ok()
                && self.prompt().await.is_err_and(|failure| failure.reason == Some(Reason::Timeout))
                && self.measure().await == steps;
            self.hung.store(hung, Relaxed);
        }
    }

    /// Returns the latest count of steps. A hung llama-server does not answer this either.
    async fn measure(&self) -> f64 {
        if let Ok(Ok(Some(page))) = tokio::time::timeout(self.quiet, self.server.page("/metrics")).await {
            *lock(&self.figures) = Figures::parse(&String::from_utf8_lossy(&page));
        }
        self.figures().steps
    }

    /// Only llama-server has this page. vLLM refuses tools that it cannot call.
    async fn read_template(&self) -> Result<(), Failure> {
        let page = self.server.page("/props").await?.unwrap_or_default();
        let properties: Value = serde_json::from_slice(&page).unwrap_or_default();
        let lacks = properties["chat_template_caps"]["supports_tool_calls"] == false;
        self.server.lacks_tools.store(lacks, Relaxed);
        Ok(())
    }

    async fn prompt(&self) -> Result<(), Failure> {
        if !self.embeds {
            let messages = vec![Message::User("Hello".to_owned())];
            let prompt = ModelRequest { messages, max_tokens: Some(1), ..ModelRequest::default() };
            return self.server.complete(&prompt, &mut |_| {}).await.map(drop);
        }
        let request = json!({"model": self.name, "input": "Hello"});
        let reply = self.server.forward(true, request.to_string().into()).await?;
        if reply.status().is_success() { Ok(()) } else { Err(http::refusal(reply).await) }
    }

    async fn probe(&self) -> Result<(), Failure> {
        let outcome = self.server.probe().await;
        // A timeout may only mean that it is busy; anything else, that it has been or will be restarted.
        if outcome.as_ref().is_err_and(|failure| failure.reason != Some(Reason::Timeout)) {
            self.proven.store(false, Relaxed);
            self.hung.store(false, Relaxed);
        }
        outcome
    }
}

fn unavailable(why: impl ToString) -> Response<String> {
    json_response(StatusCode::SERVICE_UNAVAILABLE, json!({"error": {"message": why.to_string()}}).to_string())
}

fn json_response(status: StatusCode, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
