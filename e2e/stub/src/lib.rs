//! A scripted, recording model server for tests.
//!
//! A [`Stub`] listens in the test's own process. It records every [`Request`], and answers each call
//! with a [`Reply`]: the next one queued, or else the one its closure returns. The path decides the
//! format: `…/chat/completions` is OpenAI, `…/messages` is Anthropic, `…/analyze` is Presidio, and any
//! GET is a health probe.
//!
//! ```
//! use aedile_stub::{Reply, Stub};
//! use serde_json::json;
//!
//! # async fn example() {
//! let stub = Stub::start().await;
//! stub.answer(|request| match request.tool_results().last() {
//!     None => Reply::call("file_read", json!({"path": "contract.txt"})),
//!     Some(text) => Reply::say(format!("It says: {text}")),
//! });
//! stub.queue([Reply::status(429).header("retry-after", "1")]);
//! // Point the code under test at `stub.url()`, then:
//! assert!(!stub.saw("CANARY"));
//! # }
//! ```

mod listener;
mod mcp;
pub mod official;
mod reply;
mod request;
mod script;
mod tls;
mod wire;

use std::{net::SocketAddr, sync::Arc};

use listener::Listener;
pub use mcp::McpStub;
pub use reply::{Latch, Reply};
pub use request::Request;
use script::Script;
pub use tls::TestCa;
use tokio::sync::Mutex;

/// The server. It stops when dropped. Its methods panic on failure, as a test wants.
pub struct Stub {
    address: SocketAddr,
    scheme: &'static str,
    script: Arc<Script>,
    listener: Mutex<Listener>,
}

impl Stub {
    /// Listens on a free loopback port. Until told otherwise it answers every call with "ok".
    pub async fn start() -> Self {
        Self::start_on(ANY_LOOPBACK_PORT).await
    }

    pub async fn start_on(address: SocketAddr) -> Self {
        Self::listen(address, None)
    }

    /// Serves HTTPS on a free loopback port; see [`TestCa::server`].
    pub async fn start_tls(config: Arc<rustls::ServerConfig>) -> Self {
        Self::listen(ANY_LOOPBACK_PORT, Some(config))
    }

    fn listen(address: SocketAddr, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let script = Arc::new(Script::new());
        let mut listener = Listener::reserve(address, tls, Script::router(&script));
        listener.open();
        Self { address: listener.address(), scheme, script, listener: Mutex::new(listener) }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, without a path.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Cuts every connection and refuses new ones. The port stays reserved.
    pub async fn down(&self) {
        self.listener.lock().await.close().await;
    }

    pub async fn up(&self) {
        self.listener.lock().await.open();
    }

    /// Each of these answers one call, in order, ahead of the closure.
    pub fn queue(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.replies().queue.extend(replies);
    }

    /// Answers the calls for which nothing is queued.
    pub fn answer(&self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.script.replies().calls = Arc::new(answer);
    }

    /// Answers every GET, in place of the list of models.
    pub fn answer_gets(&self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.script.replies().gets = Arc::new(answer);
    }

    /// Answers what is neither a GET nor a call to a model or an analyzer, in place of 404.
    pub fn answer_others(&self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.script.replies().others = Arc::new(answer);
    }

    /// Makes `/analyze` report each occurrence of `text` as an `entity`.
    pub fn recognise(&self, text: &str, entity: &str) {
        self.script.replies().entities.push((text.to_owned(), entity.to_owned()));
    }

    /// Everything received so far, probes included.
    pub fn requests(&self) -> Vec<Request> {
        self.script.record.borrow().requests.clone()
    }

    /// Everything received so far but GETs.
    pub fn calls(&self) -> Vec<Request> {
        self.script.record.borrow().calls().cloned().collect()
    }

    /// Whether `text` was in any path, header or body, as it is or JSON-escaped.
    pub fn saw(&self, text: &str) -> bool {
        self.script.record.borrow().requests.iter().any(|request| request.contains(text))
    }

    /// Returns once `count` calls have arrived in all, answered or not.
    pub async fn wait_for_calls(&self, count: usize) {
        self.script.wait(|record| record.calls().count() >= count).await;
    }

    /// Returns once every request has been answered, or abandoned by its client.
    pub async fn wait_until_idle(&self) {
        self.script.wait(|record| record.open == 0).await;
    }
}

const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 0);
