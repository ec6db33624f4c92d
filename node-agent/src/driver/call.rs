//! Takes one request to the gateway to a substrate.
