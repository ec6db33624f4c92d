//! The signed Merkle log, the run queue built from it, and its verifier.
//!
//! A node turns each [`Entry`] into a [`Record`], signs records as a [`Batch`] and appends that through
//! [`NodeApi`]. The [`Ledger`] checks the lease, the policy and the decision, adds the entries to the
//! organisation's tree, updates the run in the same transaction, and answers with a [`Receipt`] once all of
//! it is on disk. It signs a [`Checkpoint`] of each tree and keeps the latest in an [`anchor`] outside the
//! database. [`verify`] checks an export of one tree, and [`proof`] one run, with only the [`VerifierKey`].
//!
//! Inside, `history`, `meter`, `run` and `merkle` are pure, `store` has all the SQL, for SQLite and PostgreSQL alike,
//! and `service` joins them.

pub mod anchor;
pub mod api;
mod batch;
mod chain;
mod checkpoint;
mod digest;
pub mod entry;
mod export;
mod framing;
mod hex_bytes;
mod history;
mod keys;
mod merkle;
mod meter;
#[cfg(test)]
mod model_check;
pub mod proof;
mod ranking;
mod run;
mod service;
mod store;
pub mod verify;

pub use api::{AuditApi, Error, NodeApi, OperatorApi, UserApi};
pub use batch::{Batch, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, Receipt};
pub use checkpoint::{Checkpoint, VerifierKey};
pub use digest::Digest;
pub use entry::{Entry, Event, Payload, Reason, Record, RunId, StepId};
pub use keys::{PublicKey, SecretKey, Signature};
pub use service::{Config, Ledger, Timetable};
pub use store::{Database, PostgresUrl, backup, move_to_postgres};

/// What is under these locks is valid whatever a panic interrupted.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
