//! The ways in which a run stops going forward.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aedile_crds::Phase;
use aedile_engine::Exhausted;
use aedile_ledger::{Event, Payload, Reason, api::Cause, entry::Asked};

use crate::{Expired, recorder::NotRecorded, state::Unreadable};

/// Why a run cannot take its next step.
#[derive(Debug)]
pub enum Halt {
    /// The policy or a consent changed while the step was being decided. Fetch it and decide again.
    Superseded,
    /// The run was cancelled, or is another node's now.
    Lost,
    /// The run must [`stop`](crate::Gate::stop).
    End(Ending),
    /// The ledger will not take the run's entries. The text holds no material.
    Unrecorded(String),
}

#[derive(Debug)]
pub struct Ending {
    pub phase: Phase,
    pub reason: Reason,
    pub awaits: Vec<String>,
    /// Shown to the run's caller alone. If absent, the last failure is.
    pub detail: Option<String>,
    /// When the run goes on by itself, or its request expires, in milliseconds since 1970.
    pub until: Option<i64>,
    pub(crate) grounds: Option<Box<Grounds>>,
}

/// What is recorded with a stop.
#[derive(Debug)]
pub(crate) enum Grounds {
    /// The decision that led to it. Its payload is what a person is shown.
    Decision(Box<Event>, Option<Payload>),
    Request(Asked),
}

impl Halt {
    pub fn held(reason: Reason) -> Self {
        Self::End(Ending::held(reason))
    }

    pub fn failed(reason: Reason) -> Self {
        Self::End(Ending::new(Phase::Failed, reason))
    }
}

impl Ending {
    pub fn new(phase: Phase, reason: Reason) -> Self {
        Self { phase, reason, awaits: Vec::new(), detail: None, until: None, grounds: None }
    }

    pub fn held(reason: Reason) -> Self {
        Self::new(Phase::Held, reason)
    }

    /// Waits for a person, who has `patience` to answer.
    pub fn asking(reason: Reason, asked: Asked, patience: Duration) -> Self {
        Self::new(Phase::Waiting, reason).on(Grounds::Request(asked)).within(patience)
    }

    #[must_use]
    pub fn within(self, span: Duration) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { until: now.saturating_add(span).as_millis().try_into().ok(), ..self }
    }

    pub(crate) fn on(self, grounds: Grounds) -> Self {
        Self { grounds: Some(Box::new(grounds)), ..self }
    }

    #[must_use]
    pub fn because(self, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }
}

impl From<Expired> for Halt {
    fn from(_: Expired) -> Self {
        Self::Lost
    }
}

impl From<NotRecorded> for Halt {
    fn from(error: NotRecorded) -> Self {
        match error {
            NotRecorded::Refused(Cause::SupersededPolicy | Cause::NoConsent) => Self::Superseded,
            NotRecorded::Refused(Cause::LeaseLost | Cause::WrongPool) => Self::Lost,
            NotRecorded::Refused(Cause::OverBudget(meter)) => Self::failed(meter.into()),
            NotRecorded::Refused(cause @ Cause::OverQuota { until, .. }) => Self::End(
                Ending { until: Some(until), ..Ending::new(Phase::Queued, Reason::Quota) }.because(cause),
            ),
            NotRecorded::Refused(cause @ Cause::BeyondQuota(_)) => {
                Self::End(Ending::held(Reason::Quota).because(cause))
            }
            NotRecorded::Refused(cause @ (Cause::TooDeep | Cause::TooManyChildren)) => {
                Self::End(Ending::new(Phase::Failed, Reason::StepFailed).because(cause))
            }
            other => Self::Unrecorded(other.to_string()),
        }
    }
}

impl From<aedile_ledger::Error> for Halt {
    fn from(error: aedile_ledger::Error) -> Self {
        NotRecorded::Ledger(error).into()
    }
}

impl From<Unreadable> for Halt {
    fn from(_: Unreadable) -> Self {
        Self::held(Reason::JournalUnreadable)
    }
}

impl From<Exhausted> for Halt {
    fn from(exhausted: Exhausted) -> Self {
        Self::failed(match exhausted {
            Exhausted::Steps => Reason::BudgetSteps,
            Exhausted::ToolCalls => Reason::BudgetToolCalls,
            Exhausted::Tokens => Reason::BudgetTokens,
            Exhausted::WallClock => Reason::BudgetWallClock,
        })
    }
}
