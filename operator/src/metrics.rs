use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

#[derive(Clone)]
pub struct Metrics {
    pub registry: Registry,
    pub leader: IntGauge,
    pub passes: HistogramVec,
    pub failures: IntCounterVec,
    pub status_writes: IntCounterVec,
    pub objects: IntGaugeVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let passes = HistogramOpts::new("pass_duration_seconds", "How long a controller's passes take")
            .buckets(vec![0.001, 0.01, 0.1, 1.0, 10.0, 60.0]);
        let metrics = Self {
            registry: Registry::new_custom(Some("aedile_operator".to_owned()), None)?,
            leader: IntGauge::new("leader", "1 while this replica holds the lease")?,
            passes: HistogramVec::new(passes, &["controller"])?,
            failures: IntCounterVec::new(
                Opts::new("pass_failures_total", "Passes that failed"),
                &["controller"],
            )?,
            status_writes: IntCounterVec::new(
                Opts::new("status_writes_total", "Statuses written"),
                &["kind"],
            )?,
            objects: IntGaugeVec::new(
                Opts::new("objects", "Resources, by whether they are Ready"),
                &["kind", "ready"],
            )?,
        };
        metrics.registry.register(Box::new(metrics.leader.clone()))?;
        metrics.registry.register(Box::new(metrics.passes.clone()))?;
        metrics.registry.register(Box::new(metrics.failures.clone()))?;
        metrics.registry.register(Box::new(metrics.status_writes.clone()))?;
        metrics.registry.register(Box::new(metrics.objects.clone()))?;
        Ok(metrics)
    }
}
