//! The clients against servers that each test starts on loopback.

#![allow(clippy::unwrap_used)]

mod conformance;
mod mcp;
mod search;
mod web;
mod webhook;

use std::sync::Arc;

use aedile_reach::mcp::Dialler;
use aedile_substrates::{Network, Secrets, http::Outbound};

aedile_sandbox::test_entry!();

fn outbound() -> Arc<Outbound> {
    Arc::new(Outbound::new(&Network::default()))
}

/// The Secret `s`, with its key `k`.
fn secret(value: &str) -> Secrets {
    Secrets::memory([("s".into(), "k".into(), value.into())])
}

fn dialler(secrets: Secrets) -> Dialler {
    Dialler::new(outbound(), secrets)
}

fn from_json<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}
