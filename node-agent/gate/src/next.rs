//! What a run's state says should happen next.

use aedile_crds::Phase;
use aedile_engine::{GaveUp, Next, ToolCall};
use aedile_ledger::Reason;

use crate::{
    Ending, Halt,
    state::{Kind, State},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Infer,
    Call,
    /// Take a plan further.
    CarryOut,
    /// Put the question that is the whole task.
    Ask,
    Answer,
}

impl State {
    pub fn next(&self) -> Result<Step, Halt> {
        // Anything else that was cut short is simply done again.
        if self.open.iter().any(|open| open.kind == Kind::Tool { writes: true }) {
            return Err(Halt::End(Ending::new(Phase::Waiting, Reason::UnknownOutcome)));
        }
        if let Some(reason) = self.declined {
            return Err(Halt::failed(reason));
        }
        if self.question.is_some() {
            return Ok(if self.answer.is_some() { Step::Answer } else { Step::Ask });
        }
        Ok(match self.conversation.next() {
            Next::Infer => Step::Infer,
            Next::Call(_) => Step::Call,
            Next::CarryOut(_) => Step::CarryOut,
            Next::Answer => Step::Answer,
            Next::GiveUp(how, why) => {
                let reason = match how {
                    GaveUp::NoPlan => Reason::InvalidPlan,
                    GaveUp::NoVerdict => Reason::InvalidResponse,
                    GaveUp::NoAnswer => Reason::InvalidOutput,
                    GaveUp::Rejected => Reason::NotAccepted,
                    GaveUp::ToolFailed => Reason::ToolFailed,
                };
                return Err(Halt::End(Ending::new(Phase::Failed, reason).because(why)));
            }
        })
    }

    /// The `nth` call that has no result yet, from 0.
    pub fn call(&self, nth: usize) -> Option<&ToolCall> {
        if let Next::Call(calls) = self.conversation.next() { calls.get(nth) } else { None }
    }

    /// How many of those have been cleared.
    pub fn running(&self) -> usize {
        self.open.iter().filter(|open| matches!(open.kind, Kind::Tool { .. })).count()
    }
}
