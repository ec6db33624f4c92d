//! The servers that a run's text is sent to: models, and the Presidio analyzer.
//!
//! [`Substrates`] keeps one [`Substrate`] for each in the catalog. A substrate pairs a circuit breaker,
//! which gives its [`Health`], with a route: a remote server, a model server as a child process, or the
//! relays of a model pool. Every route ends at a `Server`, which sends one format (`wire`) through the one
//! HTTP module (`http`), with keys from [`Secrets`]. In a model pool's own pod, [`prepare`] fetches the
//! weights and a [`Sidecar`] watches the server and relays to it.
//!
//! A call is one attempt, which dropping its future cancels. Recording and retrying are the gate's.

mod failure;
mod health;
pub mod http;
mod llama;
mod presidio;
mod registry;
mod secrets;
mod server;
mod substrate;
#[cfg(test)]
mod tests;
mod wire;

pub use failure::{Failure, FailureKind};
pub use health::{Health, Reason, State};
pub use http::Network;
pub use llama::{
    Children, Endpoints, Figures, PrepareError, RELAY_CHAT_PATH, RELAY_EMBEDDINGS_PATH, RELAY_HEALTH_PATH,
    Sidecar, prepare,
};
pub use presidio::Presidio;
pub use registry::{Settings, Substrates};
pub use secrets::{Secret, SecretError, Secrets};
pub use server::pass::{Passed, Piece, Stream};
#[cfg(any(test, fuzzing))]
pub use server::replay;
pub use substrate::{Slot, Substrate};

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
