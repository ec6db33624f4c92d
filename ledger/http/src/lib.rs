//! The ledger on a network.
//!
//! [`server`] puts a ledger behind routes that authenticate and authorise each caller. [`client`]
//! implements the ledger's own traits over those routes, so that no caller can tell the two apart.
//! Components know each other by certificates from the release's authority ([`pki`]); users are
//! Kubernetes identities. [`tls`] and [`health`] are the two ports of every pod, and
//! [`ConfigMapAnchor`] keeps the ledger's checkpoints in the cluster.

mod anchor;
pub mod client;
mod door;
pub mod health;
pub mod pki;
mod rotation;
pub mod server;
pub mod tls;
mod wire;

pub use anchor::ConfigMapAnchor;
pub use door::{App, Door, PATIENCE, outwait};
pub use rotation::rotate_key;

/// An error with its causes, on one line. HTTP libraries keep what is useful at the end of the chain.
fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
