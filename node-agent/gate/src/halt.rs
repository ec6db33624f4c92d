//! The ways in which a run stops going forward.

use aedile_crds::Phase;
use aedile_engine::Exhausted;
use aedile_ledger::{Event, Reason, api::Cause};

use crate::{Expired, recorder::NotRecorded, state::Unreadable};

/// Why a run cannot take its next step.
#[derive(Debug)]
pub enum Halt {
    /// The policy changed while the step was being decided. Fetch it and decide again.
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
    /// The placement that led here, not yet recorded.
    pub(crate) decision: Option<Box<Event>>,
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
        Self { phase, reason, awaits: Vec::new(), detail: None, decision: None }
    }

    pub fn held(reason: Reason) -> Self {
        Self::new(Phase::Held, reason)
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
            NotRecorded::Refused(Cause::SupersededPolicy) => Self::Superseded,
            NotRecorded::Refused(Cause::LeaseLost | Cause::WrongPool) => Self::Lost,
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
            Exhausted::WallClock => Reason::BudgetWallClock,
        })
    }
}
