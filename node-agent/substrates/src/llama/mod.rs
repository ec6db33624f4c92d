//! The llama.cpp servers that aedile runs itself.

mod child;
mod download;
mod prepare;
mod process;
mod relays;
mod sidecar;

pub(crate) use child::Child;
pub use child::Children;
pub use prepare::{PrepareError, prepare};
pub use relays::Endpoints;
pub(crate) use relays::Relays;
pub use sidecar::Sidecar;

/// A relay has llama-server's own paths. A POST here is answered by [`Sidecar::forward`].
pub const RELAY_CHAT_PATH: &str = "/v1/chat/completions";
/// A GET here is answered by [`Sidecar::health_response`].
pub const RELAY_HEALTH_PATH: &str = "/health";
