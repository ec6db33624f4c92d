//! A Run's status. Only the answer is material, and the ledger gives that only if policy allows.

use aedile_crds::{Phase, Run, RunStatus};
use aedile_ledger::{Error, api::RunView};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::ledger_unavailable;
use crate::{
    cluster::Observed,
    status::{Outcome, State, reason},
};

/// A longer answer stays in the ledger: every watcher of Runs would carry it.
const LONGEST_ANSWER: usize = 32 * 1024;
const CANCELLED: &str = "it was cancelled";

pub struct Report {
    pub outcome: Outcome,
    /// All but the conditions.
    fields: RunStatus,
}

impl Report {
    pub fn of(view: &RunView) -> Self {
        let answer = view.answer.clone().filter(|answer| answer.len() <= LONGEST_ANSWER);
        let fields = RunStatus {
            phase: Some(view.phase),
            run: Some(view.run.to_string()),
            class: Some(view.class),
            steps: Some(view.steps.max(view.spent.steps)),
            tool_calls: Some(view.tool_calls.max(view.spent.tool_calls)),
            workflow_steps: view.progress.clone(),
            refusals: Some(view.refusals),
            answer,
            ..RunStatus::default()
        };
        Self { outcome: outcome(view, fields.answer.is_some()), fields }
    }

    pub fn pending(outcome: Outcome) -> Self {
        Self { outcome, fields: RunStatus { phase: Some(Phase::Pending), ..RunStatus::default() } }
    }

    /// The spec is at fault, and it cannot be edited.
    pub fn refused(fault: String) -> Self {
        let fields = RunStatus { phase: Some(Phase::Failed), ..RunStatus::default() };
        Self { outcome: Outcome::new(State::Stalled, reason::INVALID, fault), fields }
    }

    /// Cancelled, with no run in the ledger.
    pub fn withdrawn() -> Self {
        let fields = RunStatus { phase: Some(Phase::Cancelled), ..RunStatus::default() };
        Self { outcome: Outcome::new(State::Stalled, Phase::Cancelled.name(), CANCELLED), fields }
    }

    pub fn not_submitted(error: &Error) -> Self {
        match error {
            Error::Invalid(_) | Error::TooLarge { .. } => Self::refused(error.to_string()),
            Error::Unavailable(_) => Self::pending(ledger_unavailable()),
            // Without the count, which would change the status at each attempt.
            Error::Backlog { .. } => Self::pending(Outcome::new(
                State::Progressing,
                "Backlog",
                "too many runs are waiting for a node",
            )),
            _ => Self::pending(Outcome::new(State::Blocked, "NotSubmitted", error.to_string())),
        }
    }

    pub fn lost(last: &RunStatus) -> Self {
        let message = "the ledger has no such run; its database was replaced or restored";
        let fields = RunStatus { phase: Some(Phase::Failed), ..last.clone() };
        Self { outcome: Outcome::new(State::Stalled, "UnknownToLedger", message), fields }
    }

    pub fn is_shown_by(&self, run: &Observed<Run>) -> bool {
        self.status(run, Timestamp::UNIX_EPOCH) == run.status
    }

    pub fn status(&self, run: &Observed<Run>, now: Timestamp) -> RunStatus {
        let is_finished = self.fields.phase.is_some_and(Phase::is_finished);
        let finished_at = is_finished.then(|| run.status.finished_at.clone().unwrap_or(Time(now)));
        RunStatus { common: self.outcome.status(run, now), finished_at, ..self.fields.clone() }
    }
}

fn outcome(view: &RunView, has_answer: bool) -> Outcome {
    let run = view.run;
    let (state, advice) = match view.phase {
        Phase::Pending => (State::Progressing, "it waits for a node-agent".to_owned()),
        Phase::Running => (State::Progressing, format!("`aedile logs {run}` shows its steps")),
        Phase::Queued => (State::Blocked, "it continues when a permitted substrate is back".to_owned()),
        Phase::Waiting => (State::Blocked, format!("`aedile answer {run}` continues it")),
        Phase::Held => (State::Stalled, format!("`aedile resume {run}` continues it")),
        Phase::Failed => (State::Stalled, format!("`aedile logs {run}` says more")),
        Phase::Cancelled => (State::Stalled, CANCELLED.to_owned()),
        Phase::Succeeded if has_answer => (State::Ready, "the answer is in status.answer".to_owned()),
        Phase::Succeeded => (
            State::Ready,
            format!(
                "the answer is above statusMaxClass, too long for a status, or erased; see `aedile logs {run}`"
            ),
        ),
    };
    match view.reason {
        Some(reason) => Outcome::new(state, reason.to_string(), format!("{}; {advice}", reason.message())),
        None => Outcome::new(state, view.phase.name(), advice),
    }
}
