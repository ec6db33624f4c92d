//! Labels come from closed sets and from the names of Substrates, never from material.

mod sidecar;

use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, core::Collector};
pub(crate) use sidecar::SidecarMetrics;

pub(crate) struct Metrics {
    pub running: IntGauge,
    pub model_calls: IntCounterVec,
    pub model_seconds: HistogramVec,
    pub tool_calls: IntCounterVec,
    pub stops: IntCounterVec,
}

impl Metrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        fn registered<C: Collector + Clone + 'static>(
            registry: &Registry,
            collector: C,
        ) -> prometheus::Result<C> {
            registry.register(Box::new(collector.clone())).map(|()| collector)
        }
        let counter =
            |name, help, labels| registered(registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let seconds = HistogramOpts::new("aedile_model_call_seconds", "How long model calls took.")
            .buckets(prometheus::exponential_buckets(0.05, 3.0, 9)?);
        Ok(Self {
            running: registered(
                registry,
                IntGauge::new("aedile_node_runs", "Runs that this node is working on.")?,
            )?,
            model_calls: counter(
                "aedile_model_calls_total",
                "Model calls made.",
                &["class", "substrate", "outcome"],
            )?,
            model_seconds: registered(registry, HistogramVec::new(seconds, &["substrate"])?)?,
            tool_calls: counter("aedile_tool_calls_total", "Tool calls decided.", &["outcome"])?,
            stops: counter(
                "aedile_run_stops_total",
                "Runs that ended or were parked here.",
                &["phase", "reason"],
            )?,
        })
    }
}
