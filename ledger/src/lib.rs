//! The signed Merkle log, the run queue built from it, and its verifier.

pub mod anchor;
pub mod api;
mod batch;
mod checkpoint;
mod digest;
pub mod entry;
mod hex_bytes;
mod keys;

pub use api::{Error, NodeApi, OperatorApi, UserApi};
pub use batch::{Batch, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, Receipt};
pub use checkpoint::{Checkpoint, VerifierKey};
pub use digest::Digest;
pub use entry::{Entry, Event, Payload, Reason, Record, RunId, StepId};
pub use keys::{PublicKey, SecretKey, Signature};
