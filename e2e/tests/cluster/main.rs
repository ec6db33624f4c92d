//! The chart on two real nodes. These tests run inside the cluster's namespaces, side by side, each
//! with an organisation of its own; one that disturbs the release has the cluster to itself.

mod access;
mod burst;
mod care;
mod chaos;
mod cluster;
mod folders;
mod model;
mod observability;
mod outages;
mod policies;
mod resources;
mod tools;
