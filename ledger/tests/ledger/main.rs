//! The ledger through its public interfaces, on real SQLite files.

#![allow(clippy::unwrap_used)]

mod anchor;
mod append;
mod catalog;
mod fixture;
mod format;
mod queue;
mod runs;
mod samples;
mod storage;
mod tamper;
