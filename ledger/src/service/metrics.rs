use aedile_crds::Phase;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    exponential_buckets,
};

use crate::api::Cause;

const UNFINISHED: [Phase; 5] = [Phase::Pending, Phase::Running, Phase::Queued, Phase::Waiting, Phase::Held];
/// The organisations with the most held runs are named, and the rest are added up.
const MOST_ORGANISATIONS: usize = 50;

pub(super) struct Metrics {
    pub entries: IntCounter,
    pub commit_seconds: Histogram,
    pub failed_commits: IntCounter,
    pub claims: IntCounter,
    refusals: IntCounterVec,
    pub failed_anchorings: IntCounter,
    pub failed_sweeps: IntCounter,
    pub diverged_logs: IntGauge,
    runs: IntGaugeVec,
    held_runs: IntGaugeVec,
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
        let refusals = IntCounterVec::new(refusals, &["cause"])?;
        // A counter that first appears at 1 shows no increase.
        refusals.with_label_values(&["lease_lost"]);
        let gauges = |name, help, label| register(registry, IntGaugeVec::new(opts(name, help), &[label])?);
        Ok(Self {
            runs: gauges("runs", "Runs that have not ended.", "phase")?,
            held_runs: gauges("held_runs", "Runs that are held until a person resumes them.", "org")?,
            entries: counter("entries_total", "Entries committed.")?,
            commit_seconds: register(registry, Histogram::with_opts(commits)?)?,
            failed_commits: counter(
                "failed_commits_total",
                "Groups of changes that could not be committed.",
            )?,
            claims: counter("claims_total", "Runs handed to nodes.")?,
            refusals: register(registry, refusals)?,
            failed_anchorings: counter("failed_anchorings_total", "Failed attempts to anchor checkpoints.")?,
            failed_sweeps: counter("failed_sweeps_total", "Failed attempts to erase what is due.")?,
            diverged_logs: register(registry, IntGauge::with_opts(diverged)?)?,
        })
    }

    /// Takes the number of unfinished runs in each phase, and of held ones in each organisation, the largest first.
    pub fn show_runs(&self, counts: &[(String, String, i64)]) {
        let of = |phase: Phase| counts.iter().filter(move |(name, ..)| name == phase.name());
        for phase in UNFINISHED {
            self.runs.with_label_values(&[phase.name()]).set(of(phase).map(|(.., count)| count).sum());
        }
        self.held_runs.reset();
        for (rank, (_, org, count)) in of(Phase::Held).enumerate() {
            let org = if rank < MOST_ORGANISATIONS { org } else { "(others)" };
            self.held_runs.with_label_values(&[org]).add(*count);
        }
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
            Cause::OverQuota { .. } | Cause::BeyondQuota(_) => "over_quota",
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
