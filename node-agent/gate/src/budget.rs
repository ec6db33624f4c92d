//! What a run may spend, and how far it may go alone.

use std::time::Duration;

use aedile_crds::{AgentSpec, Autonomy};
use aedile_engine::Budget;
use aedile_policies::{Caps, Rules};

use crate::state::State;

/// The agent's tier, within the policy's limit.
fn autonomy(agent: &AgentSpec, rules: &Rules) -> Autonomy {
    rules.limits.max_autonomy.into_iter().fold(agent.autonomy, Autonomy::min)
}

/// The agent's budget, or else its tier's, within the policy's limits.
pub(crate) fn caps(agent: &AgentSpec, rules: &Rules) -> Caps {
    let (steps, minutes) = match autonomy(agent, rules) {
        Autonomy::Assisted => (30, 10),
        Autonomy::Supervised => (100, 30),
        Autonomy::Bounded => (300, 120),
        Autonomy::Long => (1000, 480),
    };
    let asked = Caps::from(agent.budget);
    let own = Caps {
        steps: asked.steps.or(Some(steps)),
        tool_calls: asked.tool_calls.or(Some(2 * steps)),
        wall_clock_ms: asked.wall_clock_ms.or(Some(minutes * 60_000)),
        tokens: asked.tokens,
    };
    own.within(rules.limits.agent())
}

impl State {
    pub fn autonomy(&self, rules: &Rules) -> Autonomy {
        autonomy(&self.agent, rules)
    }

    pub fn caps(&self, rules: &Rules) -> Caps {
        caps(&self.agent, rules)
    }

    pub fn budget(&self, rules: &Rules) -> Budget {
        let Caps { steps, tool_calls, wall_clock_ms, tokens } = self.caps(rules);
        Budget {
            steps: steps.unwrap_or(u32::MAX),
            tool_calls: tool_calls.unwrap_or(u32::MAX),
            wall_clock: wall_clock_ms.map_or(Duration::MAX, Duration::from_millis),
            tokens,
        }
    }
}
