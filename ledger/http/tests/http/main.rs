//! A real ledger behind its real routes on loopback, with a stand-in for the API server.

#![expect(clippy::unwrap_used, reason = "fixtures are test code too")]

mod anchor;
mod api_server;
mod audit;
mod components;
mod console;
mod events;
mod openapi;
mod overload;
mod release;
mod requests;
mod rotation;
mod serving;
mod users;
