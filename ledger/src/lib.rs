//! The signed Merkle log, the run queue built from it, and its verifier.
