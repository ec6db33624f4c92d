//! The binary with `--state`: the ledger and one node in one process.

mod console;
mod gateway;
mod ledger;
mod limits;
mod manual;
mod model;
mod perimeter;
mod purity;
mod traces;
mod workflows;
mod workspace;
