//! What a run's state says should happen next, and within what budget.

use std::time::Duration;

use aedile_crds::Phase;
use aedile_engine::{Budget, ModelRequest, Next, ToolCall};
use aedile_ledger::Reason;
use aedile_policies::Rules;

use crate::{
    Ending, Halt,
    state::{Kind, State},
};

/// What a run may spend if neither its agent nor a policy says.
const DEFAULT_BUDGET: Budget = Budget { steps: 30, tool_calls: 60, wall_clock: Duration::from_secs(600) };

#[derive(Debug)]
pub enum Step {
    Infer,
    Call(ToolCall),
    Answer,
}

impl State {
    pub fn next(&self) -> Result<Step, Halt> {
        // Anything else that was cut short is simply done again.
        if self.open.as_ref().is_some_and(|open| open.kind == Kind::Tool { writes: true }) {
            return Err(Halt::End(Ending::new(Phase::Waiting, Reason::UnknownOutcome)));
        }
        Ok(match self.conversation.next() {
            Next::Infer(_) => Step::Infer,
            Next::Call(call) => Step::Call(call.clone()),
            Next::Answer(_) => Step::Answer,
        })
    }

    /// The whole conversation, with the tools that the policy allows.
    pub fn request(&self, rules: &Rules) -> ModelRequest {
        let mut request = self.conversation.transcript().clone();
        request.tools.retain(|tool| rules.tools.allows(&tool.name));
        request
    }

    /// The name of the tool that `call` asks for, if the agent has one of that name.
    pub fn granted(&self, call: &ToolCall) -> Option<String> {
        let mut tools = self.conversation.transcript().tools.iter();
        tools.find(|tool| tool.name == call.name).map(|tool| tool.name.clone())
    }

    /// The agent's budget, within the policy's limits.
    pub fn budget(&self, Rules { limits, .. }: &Rules) -> Budget {
        fn capped<T: Ord>(asked: Option<T>, default: T, limit: Option<T>) -> T {
            limit.into_iter().fold(asked.unwrap_or(default), T::min)
        }
        let asked = &self.agent.budget;
        Budget {
            steps: capped(asked.steps, DEFAULT_BUDGET.steps, limits.steps),
            tool_calls: capped(asked.tool_calls, DEFAULT_BUDGET.tool_calls, limits.tool_calls),
            wall_clock: capped(
                asked.wall_clock.map(|span| span.0),
                DEFAULT_BUDGET.wall_clock,
                limits.wall_clock_ms.map(Duration::from_millis),
            ),
        }
    }
}
