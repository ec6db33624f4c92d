//! The ledger over mutual TLS: server, client and certificates.
