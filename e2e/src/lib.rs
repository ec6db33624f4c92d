//! What the `embedded` and `cluster` tests share. They use aedile as a person does, through its
//! binary, `kubectl` and `helm`, and link none of its crates.
//!
//! A [`Team`] is one organisation: its manifests, and the two recording model servers that they
//! name. A [`Call`] runs a program; a [`Report`] is what `aedile run --json` printed, and a [`Log`]
//! what `aedile ledger export` wrote. Everything here panics on failure, as a test wants.

mod call;
mod demo;
mod fee_audit;
mod output;
mod page;
mod paths;
mod team;
mod wait;

pub use call::{Call, Output, exit};
pub use demo::{GEOGRAPHY_TEMPLATE, tell_the_demo};
pub use fee_audit::{FEE_REPORT, auditor};
pub use output::{Log, Report};
pub use page::{blocks, shell_commands};
pub use paths::{binary, cached, llama_server_folder, model, repository};
pub use team::{CANARY, Team, manifest, object, scripted_model};
pub use wait::{eventually, in_time};
