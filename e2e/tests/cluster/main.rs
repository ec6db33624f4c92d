//! The chart on two real nodes. These tests run inside the cluster's namespaces, side by side, each
//! with an organisation of its own; one that disturbs the release has the cluster to itself.

mod access;
mod app;
mod batch;
mod burst;
mod care;
mod chaos;
mod chart;
mod cluster;
mod folders;
mod gateway;
mod managed;
mod model;
mod monitoring;
mod observability;
mod outages;
mod policies;
mod reach;
mod resources;
mod sandbox;
mod scale;
mod stand_in;
mod tenants;
mod tools;
mod upgrade;
mod workflows;
