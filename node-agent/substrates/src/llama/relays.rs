//! A managed substrate as other pods reach it: through the node-agents of its pool.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use aedile_engine::ModelRequest;
use aedile_gate::call::Forward;
use futures::future::join_all;
use url::Url;

use super::affinity::Prefix;
use crate::{
    Failure, Network, Passed, Reason, http, lock,
    server::{Answer, OnText, Server},
};

/// Where a model pool's relays are, and how to know them.
pub struct Endpoints {
    /// An address keeps the configuration that it first came with, and so its connections.
    pub tls: rustls::ClientConfig,
    /// The DNS name to verify, whichever address is dialled.
    pub server_name: String,
    pub addresses: Vec<SocketAddr>,
}

pub(crate) struct Relays {
    name: String,
    network: Arc<Network>,
    relays: Mutex<BTreeMap<SocketAddr, Arc<Relay>>>,
}

struct Relay {
    server: Result<Server, Failure>,
    ready: AtomicBool,
    in_flight: AtomicUsize,
}

/// One call's place in a relay's count.
pub(crate) struct Booking(Arc<Relay>);

impl Booking {
    /// A relay at fault gets no more calls until a probe passes, if there is another.
    fn note<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        if outcome.as_ref().is_err_and(|failure| failure.reason.is_some()) {
            self.0.ready.store(false, Relaxed);
        }
        outcome
    }
}

impl Drop for Booking {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

impl Relays {
    pub fn new(name: &str, network: Arc<Network>) -> Self {
        Self { name: name.to_owned(), network, relays: Mutex::default() }
    }

    /// Returns whether the addresses differ from before.
    pub fn set(&self, endpoints: &Endpoints) -> bool {
        let mut relays = lock(&self.relays);
        let keep_or_add = |address: &SocketAddr| {
            (*address, relays.get(address).cloned().unwrap_or_else(|| self.relay(endpoints, *address)))
        };
        let current: BTreeMap<_, _> = endpoints.addresses.iter().map(keep_or_add).collect();
        let changed = !current.keys().eq(relays.keys());
        *relays = current;
        changed
    }

    fn relay(&self, endpoints: &Endpoints, address: SocketAddr) -> Arc<Relay> {
        let name = endpoints.server_name.clone();
        let base: Result<Url, _> = http::parse_url(&format!("https://{name}:{}", address.port()));
        let client = http::Client::to_peer(
            self.network.clone(),
            http::Peer { tls: endpoints.tls.clone(), name, address },
        );
        let server = base.map(|base| Server::managed(base, &self.name, None, client));
        Arc::new(Relay { server, ready: AtomicBool::new(false), in_flight: AtomicUsize::new(0) })
    }

    /// Passes if any relay does. Otherwise a model that is loading is the news, ahead of one that is down.
    pub async fn probe(&self) -> Result<(), Failure> {
        let relays: Vec<_> = lock(&self.relays).values().cloned().collect();
        let outcomes = join_all(relays.iter().map(|relay| relay.probe())).await;
        let rank =
            |outcome: &Result<(), Failure>| outcome.as_ref().err().map(|f| f.reason != Some(Reason::Loading));
        outcomes.into_iter().min_by_key(rank).unwrap_or_else(|| Err(no_endpoints()))
    }

    pub fn lacks_tools(&self) -> bool {
        let lacks = |relay: &Arc<Relay>| relay.server().is_ok_and(|server| server.lacks_tools.load(Relaxed));
        lock(&self.relays).values().any(lacks)
    }

    pub async fn complete(&self, request: &ModelRequest, on_text: OnText<'_>) -> Result<Answer, Failure> {
        let booking = self.book(Prefix::of_run(request))?;
        booking.note(booking.0.server()?.complete(request, on_text).await)
    }

    pub async fn pass(&self, forward: &Forward) -> Result<Passed, Failure> {
        let booking = self.book(Prefix::of_call(&forward.body))?;
        let mut passed = booking.note(booking.0.server()?.pass(forward).await)?;
        if let Passed::Stream(stream) = &mut passed {
            stream.booking = Some(booking);
        }
        Ok(passed)
    }

    fn book(&self, prefix: Prefix) -> Result<Booking, Failure> {
        let relays = lock(&self.relays);
        let any_ready = relays.values().any(|relay| relay.ready.load(Relaxed));
        let usable = relays.iter().filter(|(_, relay)| !any_ready || relay.ready.load(Relaxed));
        let loads: Vec<_> =
            usable.map(|(address, relay)| (*address, relay.in_flight.load(Relaxed))).collect();
        let relay = &relays[prefix.choose(&loads).ok_or_else(no_endpoints)?];
        relay.in_flight.fetch_add(1, Relaxed);
        Ok(Booking(relay.clone()))
    }
}

impl Relay {
    fn server(&self) -> Result<&Server, Failure> {
        self.server.as_ref().map_err(Failure::clone)
    }

    async fn probe(&self) -> Result<(), Failure> {
        let outcome = self.server()?.probe().await;
        self.ready.store(outcome.is_ok(), Relaxed);
        outcome
    }
}

fn no_endpoints() -> Failure {
    Failure::because(Reason::NoEndpoints, Reason::NoEndpoints.to_string())
}
