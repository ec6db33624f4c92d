//! Reconciles aedile's resources into a catalog, runtime pools and runs.
