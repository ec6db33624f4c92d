//! What a check found, in words and as JSON.

use aedile_crds::Phase;
use aedile_ledger::{
    Checkpoint, Event, RunId, VerifierKey,
    api::Logged,
    entry::Recovery,
    proof::RunProof,
    verify::{Fault, Report},
};
use serde::Serialize;

use crate::{
    output::{BAD, GOOD, WARNING, line, paint},
    words::{self, count},
};

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Finding {
    Verified {
        #[serde(flatten)]
        report: Box<Report>,
        /// The generations of the organisation's earlier logs, which were not checked.
        closed_logs: Vec<u32>,
    },
    Proved {
        run: RunId,
        /// How the entries say that it ended.
        phase: Option<Phase>,
        checkpoints: Vec<Checkpoint>,
        entries: Vec<Logged>,
    },
    Faulty {
        org: Option<String>,
        fault: Fault,
        message: String,
    },
}

impl Finding {
    pub fn of_log(org: Option<&str>, closed_logs: Vec<u32>, result: Result<Report, Fault>) -> Self {
        match result {
            Ok(report) => Self::Verified { report: report.into(), closed_logs },
            Err(fault) => Self::faulty(org, fault),
        }
    }

    pub fn of_proof(proof: RunProof, key: &VerifierKey) -> Self {
        let entries = match proof.check(key) {
            Ok(entries) => entries,
            Err(fault) => return Self::faulty(None, fault),
        };
        let phase = entries.iter().find_map(|logged| match &logged.entry.event {
            Event::Stopped(stop) if stop.phase.is_finished() => Some(stop.phase),
            _ => None,
        });
        let checkpoints = proof.logs.into_iter().map(|log| log.checkpoint).collect();
        Self::Proved { run: proof.run, phase, checkpoints, entries }
    }

    pub fn faulty(org: Option<&str>, fault: Fault) -> Self {
        Self::Faulty { org: org.map(str::to_owned), message: fault.to_string(), fault }
    }

    /// The present key of the ledger whose log verified.
    pub fn key(&self) -> Option<&VerifierKey> {
        if let Self::Verified { report, .. } = self { Some(&report.key) } else { None }
    }

    pub fn describe(&self, since: Option<&Checkpoint>) -> String {
        match self {
            Self::Faulty { org, message, .. } => {
                let of = org.as_deref().map(|org| format!(" {}", line(org))).unwrap_or_default();
                format!("{}{of}: {message}", paint(BAD.bold(), "FAILED"))
            }
            Self::Verified { report, closed_logs } => {
                let notes = caveats(report, closed_logs).map(|note| format!("\n  {}", paint(WARNING, note)));
                headline(report, since) + &notes.collect::<String>()
            }
            Self::Proved { run, phase, checkpoints, entries } => format!(
                "{} run {run}: {} in the log of {}; {}",
                paint(GOOD.bold(), "Proved"),
                count(entries.len() as u64, "entry"),
                line(checkpoints.first().map_or("", Checkpoint::org)),
                phase.map_or_else(
                    || paint(WARNING, "they do not end the run, so the log may have more"),
                    |phase| format!("it ended as {}", words::phase(phase))
                ),
            ),
        }
    }
}

fn headline(Report { org, checkpoint, counts, .. }: &Report, since: Option<&Checkpoint>) -> String {
    let extended = since.filter(|since| since.origin() == checkpoint.origin());
    let extends =
        extended.map(|since| format!("; extends the checkpoint of {}", count(since.size(), "entry")));
    format!(
        "{} {}: {}, {}, {} made again{}",
        paint(GOOD.bold(), "Verified"),
        line(org),
        count(checkpoint.size(), "entry"),
        count(counts.runs, "run"),
        count(counts.decisions, "decision"),
        extends.unwrap_or_default(),
    )
}

/// What a log that verifies does not cover.
fn caveats(report: &Report, closed_logs: &[u32]) -> impl Iterator<Item = String> {
    let closed =
        report.closed.then(|| "This is only what survived of a log that a recovery closed.".to_owned());
    let recovery = report.recovery.as_ref().map(|Recovery { by, lost, kept }| {
        format!(
            "It began with a recovery by {}. The log before it had reached {}, and the database had {}.",
            line(by),
            count(lost.size(), "entry"),
            kept.as_ref().map_or(0, Checkpoint::size),
        )
    });
    let earlier = closed_logs.iter().map(|generation| {
        format!(
            "Closed log {generation} was not checked; `ledger export --closed {generation}` writes it out."
        )
    });
    closed.into_iter().chain(recovery).chain(earlier)
}
