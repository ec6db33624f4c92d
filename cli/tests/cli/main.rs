//! The binary as a person uses it, embedded, against scripted model servers.

#![expect(clippy::unwrap_used, reason = "fixtures are test code too")]

mod answer;
mod audit;
mod batch;
mod care;
mod desk;
mod evidence;
mod explain;
mod gateway;
mod package;
mod people;
mod policy;
mod reach;
mod run;
mod starting;
mod status;
mod stopping;
mod tamper;
mod usage;
mod verify;
