use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry, exponential_buckets,
};

use crate::api::Cause;

pub(super) struct Metrics {
    pub entries: IntCounter,
    pub commit_seconds: Histogram,
    pub failed_commits: IntCounter,
    pub claims: IntCounter,
    refusals: IntCounterVec,
    pub failed_anchorings: IntCounter,
    pub failed_sweeps: IntCounter,
    pub diverged_logs: IntGauge,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("aedile_ledger");
        let counter = |name, help| register(registry, IntCounter::with_opts(opts(name, help))?);
        let commits =
            HistogramOpts::from(opts("commit_seconds", "Time to apply and commit a group of changes."))
                .buckets(exponential_buckets(0.000_25, 2.0, 14)?);
        let refusals = opts("refusals_total", "Runs whose entries a batch was refused for, by cause.");
        let diverged = opts("diverged_logs", "Logs that do not extend their anchored checkpoint.");
        Ok(Self {
            entries: counter("entries_total", "Entries committed.")?,
            commit_seconds: register(registry, Histogram::with_opts(commits)?)?,
            failed_commits: counter(
                "failed_commits_total",
                "Groups of changes that could not be committed.",
            )?,
            claims: counter("claims_total", "Runs handed to nodes.")?,
            refusals: register(registry, IntCounterVec::new(refusals, &["cause"])?)?,
            failed_anchorings: counter("failed_anchorings_total", "Failed attempts to anchor checkpoints.")?,
            failed_sweeps: counter("failed_sweeps_total", "Failed attempts to erase what is due.")?,
            diverged_logs: register(registry, IntGauge::with_opts(diverged)?)?,
        })
    }

    pub fn count_refusal(&self, cause: Cause) {
        let cause = match cause {
            Cause::LeaseLost => "lease_lost",
            Cause::OutOfSequence { .. } => "out_of_sequence",
            Cause::SupersededPolicy => "superseded_policy",
            Cause::WrongPool => "wrong_pool",
            Cause::WrongNamespace => "wrong_namespace",
            Cause::DoesNotFollow => "does_not_follow",
            Cause::ClassFell => "class_fell",
            Cause::NotAllowed => "not_allowed",
            Cause::OverBudget(_) => "over_budget",
            Cause::OverQuota { .. } => "over_quota",
            Cause::NotApproved => "not_approved",
            Cause::NoConsent => "no_consent",
            Cause::TooDeep => "too_deep",
            Cause::TooManyChildren => "too_many_children",
        };
        self.refusals.with_label_values(&[cause]).inc();
    }
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
