//! The binary with `--state`: the ledger and one node in one process.

mod ledger;
mod model;
mod perimeter;
mod purity;
mod workflows;
mod workspace;
