//! A real node on a real ledger, with scripted servers in place of the models.

#![allow(clippy::unwrap_used)]

mod approvals;
mod canaries;
mod code;
mod conversation;
mod delegation;
mod durability;
mod files;
mod graphs;
mod keeping;
mod link;
mod mcp;
mod placement;
mod python;
mod reduction;
mod replay;
mod skills;
mod tools;
mod web;
mod webhook;
mod workflows;
mod world;

aedile_sandbox::test_entry!(aedile_tools::DOCUMENTS);
