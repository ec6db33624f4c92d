//! The ledger on a network.

pub mod health;
pub mod pki;
pub mod tls;
