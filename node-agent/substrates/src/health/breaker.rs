//! The circuit breaker: probes and calls go in, health comes out. It reads no clock.
//!
//! A probe says whether the server is there; only calls say whether it works. So a passing probe never
//! closes the breaker, and a server that fails every call is tried at growing intervals.

use std::time::{Duration, Instant};

use crate::{Failure, FailureKind, Health, State};

const FAILURES_TO_OPEN: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const SHORTEST_TRUST: Duration = Duration::from_millis(100);
const LONGEST_TRUST: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Breaker {
    seen: Option<Seen>,
    failures_in_a_row: u32,
    open: Option<(Instant, Failure)>,
    call_latency: Option<Duration>,
    probe_latency: Option<Duration>,
}

/// The latest word on whether the server is there.
#[derive(Debug)]
struct Seen {
    failure: Option<Failure>,
    trusted_until: Instant,
}

impl Breaker {
    pub fn probed(&mut self, now: Instant, took: Duration, outcome: Result<(), Failure>) {
        // A refusal that came at once is cheap to check again; a probe that timed out is not.
        let trust =
            if outcome.is_ok() { LONGEST_TRUST } else { (took * 10).clamp(SHORTEST_TRUST, LONGEST_TRUST) };
        self.probe_latency = outcome.is_ok().then_some(took).or(self.probe_latency);
        self.seen = Some(Seen { failure: outcome.err(), trusted_until: now + trust });
    }

    /// It leaves an open breaker open: the call began before the server asked for a pause.
    pub fn succeeded(&mut self, now: Instant, latency: Duration) {
        self.failures_in_a_row = 0;
        self.call_latency = Some(self.call_latency.map_or(latency, |before| (before * 4 + latency) / 5));
        self.seen = Some(Seen { failure: None, trusted_until: now + LONGEST_TRUST });
    }

    pub fn failed(&mut self, now: Instant, failure: &Failure) {
        if failure.reason.is_none() {
            return;
        }
        if failure.kind == FailureKind::Unreachable {
            self.seen = Some(Seen { failure: Some(failure.clone()), trusted_until: now });
        }
        // Calls that were already under way when the breaker opened are the same incident.
        let pause = self.pause_left(now).unwrap_or_else(|| self.count_failure());
        let pause = pause.max(failure.retry_after.unwrap_or_default());
        self.open = Some((now + pause, failure.clone()));
    }

    /// Makes the next question probe again.
    pub fn distrust(&mut self, now: Instant) {
        if let Some(seen) = &mut self.seen {
            seen.trusted_until = now;
        }
    }

    pub fn wants_probe(&self, now: Instant) -> bool {
        self.seen.as_ref().is_none_or(|seen| now >= seen.trusted_until)
    }

    /// `None` until the server has been seen or missed.
    pub fn health(&self, now: Instant) -> Option<Health> {
        let absent = self.seen.as_ref()?.failure.as_ref();
        let retry_in = self.pause_left(now).filter(|_| absent.is_none());
        let failure = absent.or(retry_in.and(self.open.as_ref()).map(|(_, failure)| failure));
        let latency = self.call_latency.or(self.probe_latency);
        Some(Health {
            state: State::after(failure),
            latency,
            retry_in,
            failure: failure.cloned(),
            lacks_tools: false,
        })
    }

    fn pause_left(&self, now: Instant) -> Option<Duration> {
        self.open
            .as_ref()
            .map(|(until, _)| until.saturating_duration_since(now))
            .filter(|left| !left.is_zero())
    }

    fn count_failure(&mut self) -> Duration {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        let doublings = self.failures_in_a_row.checked_sub(FAILURES_TO_OPEN);
        doublings.map_or(Duration::ZERO, |n| (FIRST_PAUSE * 2u32.saturating_pow(n)).min(LONGEST_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    const MILLI: Duration = Duration::from_millis(1);
    const SECOND: Duration = Duration::from_secs(1);

    fn ready() -> (Breaker, Instant) {
        let (mut breaker, now) = (Breaker::default(), Instant::now());
        assert!(breaker.wants_probe(now) && breaker.health(now).is_none());
        breaker.probed(now, MILLI, Ok(()));
        (breaker, now)
    }

    fn fault(reason: Reason) -> Failure {
        Failure::because(reason, "")
    }

    fn state(breaker: &Breaker, now: Instant) -> State {
        breaker.health(now).unwrap().state
    }

    #[test]
    fn passing_probes_do_not_shorten_the_growing_pauses() {
        let (mut breaker, mut now) = ready();
        let mut pauses = Vec::new();
        for _ in 0..50 {
            assert_eq!(state(&breaker, now), State::Ready);
            breaker.failed(now, &fault(Reason::ServerError));
            breaker.probed(now, MILLI, Ok(()));
            let pause = breaker.health(now).unwrap().retry_in.unwrap_or_default();
            pauses.push(pause.as_secs());
            now += pause;
        }
        assert_eq!(pauses[..10], [0, 0, 1, 2, 4, 8, 16, 32, 60, 60]);
        assert_eq!(pauses[49], 60);

        breaker.succeeded(now, MILLI);
        breaker.failed(now, &fault(Reason::ServerError));
        assert_eq!(state(&breaker, now), State::Ready);
    }

    #[test]
    fn a_burst_of_failures_is_one_incident() {
        let (mut breaker, now) = ready();
        (0..64).for_each(|_| breaker.failed(now, &fault(Reason::ServerError)));
        assert_eq!(state(&breaker, now), State::Down(Reason::ServerError));
        assert_eq!(state(&breaker, now + SECOND), State::Ready);
    }

    #[test]
    fn retry_after_holds_whatever_else_arrives() {
        let (mut breaker, now) = ready();
        breaker.failed(now, &Failure { retry_after: Some(SECOND * 20), ..fault(Reason::Overloaded) });
        breaker.failed(now + SECOND, &fault(Reason::Overloaded));
        breaker.succeeded(now + SECOND, MILLI);
        assert_eq!(state(&breaker, now + SECOND * 19), State::Down(Reason::Overloaded));
        assert_eq!(state(&breaker, now + SECOND * 20), State::Ready);
    }

    #[test]
    fn bad_requests_do_not_count_against_the_server() {
        let (mut breaker, now) = ready();
        (0..10).for_each(|_| breaker.failed(now, &Failure::new(FailureKind::ContextOverflow, "")));
        assert_eq!(state(&breaker, now), State::Ready);
    }

    #[test]
    fn a_broken_connection_is_down_until_a_probe_says_otherwise() {
        let (mut breaker, now) = ready();
        breaker.failed(now, &fault(Reason::Unreachable));
        assert_eq!(state(&breaker, now), State::Down(Reason::Unreachable));
        assert!(breaker.wants_probe(now));
        breaker.probed(now, MILLI, Ok(()));
        assert_eq!(state(&breaker, now), State::Ready);
    }

    #[test]
    fn a_slow_probe_is_repeated_less_often_than_a_quick_one() {
        let (mut breaker, now) = ready();
        breaker.probed(now, MILLI, Err(fault(Reason::Unreachable)));
        assert!(!breaker.wants_probe(now) && breaker.wants_probe(now + SECOND));
        breaker.probed(now, SECOND * 5, Err(fault(Reason::Timeout)));
        assert!(!breaker.wants_probe(now + SECOND * 29) && breaker.wants_probe(now + SECOND * 30));
    }

    #[test]
    fn latency_follows_calls_smoothly_once_there_are_any() {
        let (mut breaker, now) = ready();
        assert_eq!(breaker.health(now).unwrap().latency, Some(MILLI));
        breaker.succeeded(now, MILLI * 100);
        breaker.succeeded(now, MILLI * 600);
        breaker.probed(now, MILLI, Ok(()));
        assert_eq!(breaker.health(now).unwrap().latency, Some(MILLI * 200));
    }
}
