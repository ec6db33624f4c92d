//! Holds dependencies until the crates that need them exist.
