//! What a run and its descendants have spent of the budget that they share.

use aedile_crds::Target;
use aedile_policies::{Caps, Permission, Rules};
use serde::{Deserialize, Serialize};

use super::{Amount, Charge, Reserved, Settled};
use crate::api::{Cause, Meter, Spent};
use crate::history::{is_default, require};
use crate::{Entry, Event};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Account {
    pub spent: Spent,
    /// From its last `spawned`. Until it has a child, its node keeps it within its budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Caps>,
    #[serde(skip_serializing_if = "is_default")]
    workflow: bool,
    /// For its own model call that has no result yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    reserved: Option<Reserved>,
    /// The time of its own last entry, and of the last result in all that it covers.
    last_entry: i64,
    last_result: i64,
}

impl Account {
    pub fn of(agent: &str) -> Self {
        Self { workflow: matches!(Target::parse(agent), Target::Workflow(_)), ..Self::default() }
    }

    /// Whether the run has ever had a child.
    pub fn is_shared(&self) -> bool {
        self.budget.is_some()
    }

    /// Takes in the run's own next entry, and says what its ancestors are to be charged.
    pub fn follow(&mut self, entry: &Entry, rules: Option<&Rules>) -> Result<Option<Charge>, Cause> {
        // A reservation that the next entry does not settle was cut short by a crash, and stays spent.
        let reserved = self.reserved.take();
        let before = std::mem::replace(&mut self.last_entry, entry.time);
        let charge = match (&entry.event, rules) {
            (Event::Inference { facts, placement, .. }, Some(rules)) => {
                let reserve = |substrate| Reserved::undivided(rules, substrate, facts.tokens, entry.time);
                self.reserved = placement.destination().map(reserve);
                self.reserved.clone().map(Charge::ModelCall)
            }
            (Event::Tool { permission: Permission::Allowed, .. }, _) => Some(Charge::ToolCall),
            (Event::Result { usage, failure, .. }, _) => Some(Charge::Result {
                during: if before == 0 { entry.time } else { before }..entry.time,
                settled: reserved.map(|reserved| reserved.settle(*usage, *failure)),
            }),
            (Event::Spawned(spawn), _) => {
                self.budget = Some(spawn.budget);
                None
            }
            _ => None,
        };
        if let Some(charge) = &charge {
            self.check(charge, rules)?;
            self.add(charge);
        }
        Ok(charge)
    }

    /// Whether there is room, in the budget and under the limits of the policy that the step cites.
    pub fn check(&self, charge: &Charge, rules: Option<&Rules>) -> Result<(), Cause> {
        let (Some(budget), Some(Rules { limits, .. })) = (self.budget, rules) else { return Ok(()) };
        let caps = budget.within(if self.workflow { limits.workflow } else { limits.agent() });
        let fits = |meter, spent: u64, more: u64, cap: Option<u64>| {
            require(cap.is_none_or(|cap| spent.saturating_add(more) <= cap), Cause::OverBudget(meter))
        };
        let Spent { steps, tool_calls, tokens, wall_clock_ms } = self.spent;
        match charge {
            Charge::ModelCall(reserved) => {
                fits(Meter::Steps, steps.into(), 1, caps.steps.map(u64::from))?;
                fits(Meter::Tokens, tokens, reserved.amount.tokens(), caps.tokens)?;
            }
            Charge::ToolCall => fits(Meter::ToolCalls, tool_calls.into(), 1, caps.tool_calls.map(u64::from))?,
            Charge::Result { .. } => return Ok(()),
        }
        fits(Meter::WallClock, wall_clock_ms, 1, caps.wall_clock_ms)
    }

    pub fn add(&mut self, charge: &Charge) {
        let spent = &mut self.spent;
        match charge {
            Charge::ModelCall(reserved) => {
                spent.steps = spent.steps.saturating_add(1);
                spent.tokens = spent.tokens.saturating_add(reserved.amount.tokens());
            }
            Charge::ToolCall => spent.tool_calls = spent.tool_calls.saturating_add(1),
            Charge::Result { during, settled } => {
                // Time in which several steps ran counts once.
                let more = during.end.saturating_sub(during.start.max(self.last_result)).max(0);
                spent.wall_clock_ms = spent.wall_clock_ms.saturating_add(more.cast_unsigned());
                self.last_result = self.last_result.max(during.end);
                if let Some(Settled { reserved, amount }) = settled {
                    spent.steps = spent.steps.saturating_sub(amount.is_none().into());
                    let released = spent.tokens.saturating_sub(reserved.amount.tokens());
                    spent.tokens = released.saturating_add(amount.map_or(0, Amount::tokens));
                }
            }
        }
    }
}
