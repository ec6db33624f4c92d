//! Controllers report an [`Outcome`], and only this module turns one into conditions. They follow
//! kstatus, so `kubectl wait`, Flux and Helm read them alike.

mod write;

use aedile_crds::{Condition, Status};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
pub use write::{count, report_all, write};

use crate::cluster::{Kind, Observed};

pub const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
/// This generation has been usable at some time. Run objects wait for that and no longer: what
/// happens when a substrate fails later is for the policy to say.
pub const INITIALIZED: &str = "Initialized";

/// An Event's note may have a kilobyte.
const LONGEST_MESSAGE: usize = 1000;

/// Reasons that more than one module gives or reads.
pub mod reason {
    pub const INVALID: &str = "Invalid";
    pub const UNRESOLVED: &str = "UnresolvedReference";
    pub const LEDGER_UNAVAILABLE: &str = "LedgerUnavailable";
    pub const LOADING: &str = "Loading";
    pub const DOWN: &str = "Down";
    pub const ACCEPTED: &str = "Accepted";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// On its way.
    Progressing,
    /// Something is wrong, but it can heal without an edit to this object.
    Blocked,
    /// It stays so until a person acts.
    Stalled,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub state: State,
    pub reason: String,
    pub message: String,
    initialized: bool,
}

impl Outcome {
    pub fn new(state: State, reason: impl Into<String>, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push('…');
        }
        Self { state, reason: reason.into(), message, initialized: false }
    }

    /// One outcome for all the references that are missing, if any is.
    pub fn unresolved(missing: impl Iterator<Item = String>) -> Option<Self> {
        let missing: Vec<_> = missing.collect();
        (!missing.is_empty()).then(|| Self::new(State::Blocked, reason::UNRESOLVED, missing.join("; ")))
    }

    pub fn initialized(self) -> Self {
        Self { initialized: true, ..self }
    }

    /// The status of `object` with this outcome. If nothing has changed, it equals the present one.
    pub fn status<K: Kind>(&self, object: &Observed<K>, now: Timestamp) -> Status {
        let condition = |type_: &str, holds: bool, reason: &str, message: &str| {
            let status = if holds { "True" } else { "False" };
            let unchanged = object.status.as_ref().condition(type_).filter(|before| before.status == status);
            Condition {
                type_: type_.to_owned(),
                status: status.to_owned(),
                reason: reason.to_owned(),
                message: message.to_owned(),
                observed_generation: object.generation(),
                last_transition_time: unchanged
                    .map_or(Time(now), |before| before.last_transition_time.clone()),
            }
        };
        let mut conditions = vec![condition(READY, self.state == State::Ready, &self.reason, &self.message)];
        conditions.extend(match self.state {
            State::Ready => None,
            State::Progressing | State::Blocked => {
                Some(condition(RECONCILING, true, &self.reason, &self.message))
            }
            State::Stalled => Some(condition(STALLED, true, &self.reason, &self.message)),
        });
        if self.initialized || object.is(INITIALIZED) {
            conditions.push(condition(INITIALIZED, true, INITIALIZED, "Run objects no longer wait for it"));
        }
        Status { observed_generation: Some(object.generation()), conditions }
    }
}

#[cfg(test)]
mod tests {
    use aedile_crds::Agent;

    use super::*;
    use crate::fixtures::object;

    fn after(agent: &mut Observed<Agent>, outcome: &Outcome, second: i64) -> Vec<String> {
        agent.status = outcome.status(agent, Timestamp::from_second(second).unwrap());
        let brief =
            |c: &Condition| format!("{}={}@{}", c.type_, c.status, c.last_transition_time.0.as_second());
        agent.status.conditions.iter().map(brief).collect()
    }

    #[test]
    fn conditions_follow_kstatus_and_move_only_with_their_status() {
        let agent = &mut object("a", "{mission: m}");
        let outcome = |state| Outcome::new(state, "Because", "");
        assert_eq!(after(agent, &outcome(State::Blocked), 1), ["Ready=False@1", "Reconciling=True@1"]);
        assert_eq!(after(agent, &outcome(State::Stalled), 2), ["Ready=False@1", "Stalled=True@2"]);
        assert_eq!(after(agent, &outcome(State::Ready), 3), ["Ready=True@3"]);
        assert_eq!(outcome(State::Ready).status(agent, Timestamp::MAX), agent.status);
    }

    #[test]
    fn initialized_lasts_for_its_generation() {
        let agent = &mut object("a", "{mission: m}");
        let down = Outcome::new(State::Blocked, reason::DOWN, "");
        after(agent, &Outcome::new(State::Ready, "Up", "").initialized(), 1);
        after(agent, &down, 2);
        assert!(agent.is(INITIALIZED));
        agent.metadata.generation = Some(2);
        assert_eq!(after(agent, &down, 3), ["Ready=False@2", "Reconciling=True@2"]);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let outcome = Outcome::new(State::Stalled, reason::INVALID, "€".repeat(1000));
        assert!(outcome.message.len() <= 1024 && outcome.message.ends_with("€…"));
    }
}
