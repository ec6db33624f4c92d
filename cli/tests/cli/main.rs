//! The binary as a person uses it, embedded, against scripted model servers.

#![expect(clippy::unwrap_used, reason = "fixtures are test code too")]

mod answer;
mod audit;
mod desk;
mod explain;
mod policy;
mod run;
mod stopping;
mod usage;
mod verify;
