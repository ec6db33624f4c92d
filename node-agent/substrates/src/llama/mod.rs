//! The model servers that aedile runs itself: llama.cpp's and vLLM.

mod affinity;
mod assembly;
mod child;
mod download;
mod figures;
mod hub;
mod prepare;
mod process;
mod progress;
mod relays;
mod sidecar;

pub(crate) use child::Child;
pub use child::Children;
pub use figures::Figures;
pub use prepare::{PrepareError, prepare};
pub use relays::Endpoints;
pub(crate) use relays::{Booking, Relays};
pub use sidecar::Sidecar;

/// A relay has llama-server's own paths. A POST here is answered by [`Sidecar::forward`].
pub const RELAY_CHAT_PATH: &str = "/v1/chat/completions";
/// Likewise, for a model that embeds.
pub const RELAY_EMBEDDINGS_PATH: &str = "/v1/embeddings";
/// On the health response: whether the model's chat template cannot call tools.
pub(crate) const LACKS_TOOLS_HEADER: &str = "x-aedile-lacks-tools";
/// A GET here is answered by [`Sidecar::health_response`].
pub const RELAY_HEALTH_PATH: &str = "/health";
