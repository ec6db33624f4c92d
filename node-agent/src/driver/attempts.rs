//! What to do when a model call fails: pass it on, try again, or give up.

use std::{collections::BTreeMap, time::Duration};

use aedile_ledger::Reason;
use aedile_policies::Verdict;
use aedile_substrates::{Failure, FailureKind, Health, State};

/// How often each permitted substrate is tried for one step.
const ROUNDS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Attempts {
    failed: BTreeMap<String, Failure>,
    rounds: u32,
    waits: u32,
}

#[derive(Debug, PartialEq)]
pub(super) enum Then {
    /// Place the step again without the failed substrates. With none left, the policy decides.
    PlaceAgain,
    /// Wait, and give the substrates whose failure may pass another turn.
    Retry(Duration),
    /// Every permitted substrate is up and has refused the request itself.
    Fail(Reason),
}

impl Attempts {
    pub fn failed(&self) -> impl Iterator<Item = &String> {
        self.failed.keys()
    }

    /// Whether asking `substrate` again would only bring the same refusal.
    pub fn refused_by(&self, substrate: &str) -> bool {
        self.failed.get(substrate).and_then(refusal).is_some()
    }

    /// Another run's failures may have opened the circuit breaker. If nothing else is up, waiting
    /// for it is this step's retry.
    pub fn worth_waiting(&mut self, known: &BTreeMap<String, Health>) -> Option<Duration> {
        let untried =
            || known.iter().filter(|(name, _)| !self.failed.contains_key(*name)).map(|(_, health)| health);
        if self.waits == ROUNDS - 1 || untried().any(|health| health.state == State::Ready) {
            return None;
        }
        let pause = untried().filter_map(|health| health.retry_in).min()?;
        self.waits += 1;
        Some(pause)
    }

    /// `others` is how the rest of the substrates stood when the step was placed.
    pub fn after(&mut self, substrate: &str, failure: Failure, others: &[Verdict]) -> Then {
        let refused = refusal(&failure);
        self.failed.insert(substrate.to_owned(), failure);
        if others.contains(&Verdict::Eligible) {
            return Then::PlaceAgain;
        }
        self.rounds += 1;
        let pause = FIRST_PAUSE * 2u32.pow(self.rounds.min(ROUNDS) - 1);
        let passing = self.failed.values().filter(|failure| may_pass(failure));
        let soonest = passing.map(|failure| failure.retry_after.unwrap_or(pause)).min();
        if let Some(pause) = soonest.filter(|_| self.rounds < ROUNDS) {
            self.failed.retain(|_, failure| !may_pass(failure) || failure.retry_after > Some(pause));
            return Then::Retry(pause);
        }
        let may_return = others.iter().any(|verdict| matches!(verdict, Verdict::Down | Verdict::Missing));
        let all_refused = !may_return && self.failed.values().all(|failure| refusal(failure).is_some());
        refused.filter(|_| all_refused).map_or(Then::PlaceAgain, Then::Fail)
    }
}

/// A model that wrote a broken reply may well write a whole one next time.
fn may_pass(failure: &Failure) -> bool {
    !matches!(failure.kind, FailureKind::Rejected | FailureKind::ContextOverflow)
}

/// Why the run would fail, if the fault lies with the request. An expired key is an outage.
fn refusal(failure: &Failure) -> Option<Reason> {
    match (failure.kind, failure.reason) {
        (FailureKind::Rejected, None) => Some(Reason::SubstrateError),
        (FailureKind::ContextOverflow, None) => Some(Reason::ContextOverflow),
        (FailureKind::InvalidResponse, None) => Some(Reason::InvalidResponse),
        _ => None,
    }
}
