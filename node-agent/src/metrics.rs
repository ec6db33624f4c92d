//! Metrics and traces. Labels and attributes come from closed sets, from ids and from the names of
//! resources, never from material.

mod model_call;
mod sidecar;
mod substrates;

use std::sync::Arc;

use prometheus::{
    CounterVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, core::Collector,
    exponential_buckets,
};
pub(crate) use sidecar::SidecarMetrics;
pub(crate) use substrates::SubstrateHealth;

pub(crate) struct Metrics {
    pub running: IntGauge,
    pub tool_calls: IntCounterVec,
    pub stops: IntCounterVec,
    models: Arc<ModelSeries>,
}

struct ModelSeries {
    model_calls: IntCounterVec,
    model_seconds: HistogramVec,
    first_token_seconds: HistogramVec,
    tokens: IntCounterVec,
    cost: CounterVec,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let counter = |name, help, labels| add(registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let seconds = |name, help| {
            let options = HistogramOpts::new(name, help).buckets(exponential_buckets(0.025, 2.5, 11)?);
            add(registry, HistogramVec::new(options, &["substrate"])?)
        };
        let cost =
            Opts::new("aedile_cost_total", "The price of those tokens, in the unit of the Substrates' cost.");
        Ok(Self {
            running: add(registry, IntGauge::new("aedile_node_runs", "Runs that this node is working on.")?)?,
            tool_calls: counter("aedile_tool_calls_total", "Tool calls decided.", &["class", "outcome"])?,
            stops: counter(
                "aedile_run_stops_total",
                "Runs that ended or were parked here.",
                &["phase", "reason"],
            )?,
            models: Arc::new(ModelSeries {
                model_calls: counter(
                    "aedile_model_calls_total",
                    "Model calls made.",
                    &["class", "substrate", "outcome"],
                )?,
                model_seconds: seconds("aedile_model_call_seconds", "How long model calls took.")?,
                first_token_seconds: seconds(
                    "aedile_first_token_seconds",
                    "How long until an answer began.",
                )?,
                tokens: counter(
                    "aedile_tokens_total",
                    "Tokens, as servers counted them.",
                    &["substrate", "direction"],
                )?,
                cost: add(registry, CounterVec::new(cost, &["substrate"])?)?,
            }),
        })
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}
