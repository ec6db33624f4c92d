//! The gate of one request to the gateway.
