//! Scenarios against servers on loopback. `recorded/` holds responses from llama-server and Presidio.

mod calls;
mod child;
mod connecting;
mod health;
mod pool;
mod presidio;
mod requests;
mod streams;
mod weights;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use aedile_crds::SubstrateSpec;
use aedile_engine::{Completion, Message, ModelRequest};
use aedile_stub::{Reply, Stub};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Failure, Health, Settings, State, Substrate, Substrates, lock};

const FORMATS: [&str; 2] = ["openai", "anthropic"];

/// A registry with one substrate, named `llm`.
struct Fixture {
    substrates: Substrates,
    spec: SubstrateSpec,
}

impl Fixture {
    fn new(settings: Settings, spec: SubstrateSpec) -> Self {
        let mut fixture = Self { substrates: Substrates::new(settings), spec };
        fixture.edit(|_| {});
        fixture
    }

    async fn with_stub(format: &str) -> (Self, Stub) {
        let stub = Stub::start().await;
        (Self::new(Settings::default(), remote(format, &stub.url(), json!({}))), stub)
    }

    fn edit(&mut self, change: impl FnOnce(&mut SubstrateSpec)) {
        change(&mut self.spec);
        self.substrates.update(&BTreeMap::from([("llm".to_owned(), self.spec.clone())]));
    }

    fn substrate(&self) -> Arc<Substrate> {
        self.substrates.get("llm", &self.spec).unwrap()
    }

    async fn send(&self, request: &ModelRequest) -> Result<Completion, Failure> {
        let mut streamed = String::new();
        let completion =
            self.substrate().slot().await.attempt(request, &mut |text| streamed.push_str(text)).await?;
        assert!(streamed == completion.text);
        Ok(completion)
    }

    async fn ask(&self) -> Result<Completion, Failure> {
        self.send(&hello()).await
    }

    fn ask_in_background(&self) -> AbortOnDropHandle<Result<Completion, Failure>> {
        let substrate = self.substrate();
        AbortOnDropHandle::new(tokio::spawn(async move {
            substrate.slot().await.attempt(&hello(), &mut |_| {}).await
        }))
    }

    async fn health(&self) -> Health {
        self.substrates.health(["llm"]).await.remove("llm").unwrap()
    }

    async fn becomes(&self, state: State) {
        eventually(async || self.health().await.state == state).await;
    }
}

fn hello() -> ModelRequest {
    ModelRequest { messages: vec![Message::User("Hello".into())], ..ModelRequest::default() }
}

fn spec(backend: &str, settings: Value) -> SubstrateSpec {
    serde_json::from_value(json!({"jurisdiction": "eu", "maxClass": "public", backend: settings})).unwrap()
}

fn remote(format: &str, url: &str, mut more: Value) -> SubstrateSpec {
    (more["baseUrl"], more["model"]) = (url.into(), "large".into());
    spec(format, more)
}

/// What a fresh substrate makes of this reply.
async fn outcome_of(format: &str, reply: Reply) -> Result<Completion, Failure> {
    let (fixture, stub) = Fixture::with_stub(format).await;
    stub.queue([reply]);
    fixture.ask().await
}

fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// The limit is only there so that a broken test ends.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.expect("it never came true");
}

/// Tunnels every CONNECT to one address, whatever host it names.
pub(crate) struct TestProxy {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl TestProxy {
    pub async fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, requests) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let seen = requests.clone();
        let task = tokio::spawn(async move {
            loop {
                let mut client = BufReader::new(listener.accept().await.unwrap().0);
                let mut head = String::new();
                while client.read_line(&mut head).await.unwrap() > 2 {}
                lock(&seen).push(head);
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let mut server = TcpStream::connect(target).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
            }
        });
        Self { address, requests, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        lock(&self.requests).clone()
    }
}
