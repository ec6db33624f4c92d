//! Tests of the built binary, embedded and on a real cluster.
