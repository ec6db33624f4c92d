//! What a run may spend, asked before each step.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Model calls.
    pub steps: u32,
    pub tool_calls: u32,
    /// Time in calls; waiting does not count.
    pub wall_clock: Duration,
    /// Sent and generated.
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    pub steps: u32,
    pub tool_calls: u32,
    pub wall_clock: Duration,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    Steps,
    ToolCalls,
    WallClock,
    Tokens,
}

impl Budget {
    /// The time that one more model call may take, if there is room for it.
    pub fn for_step(&self, spent: &Spent) -> Result<Duration, Exhausted> {
        if spent.steps >= self.steps { Err(Exhausted::Steps) } else { self.time_left(spent) }
    }

    /// The time that one more tool call may take, if there is room for it.
    pub fn for_tool_call(&self, spent: &Spent) -> Result<Duration, Exhausted> {
        if spent.tool_calls >= self.tool_calls { Err(Exhausted::ToolCalls) } else { self.time_left(spent) }
    }

    /// The most that a reply to `input` tokens may have, if tokens are counted.
    pub fn for_reply(&self, spent: &Spent, input: u64) -> Result<Option<u64>, Exhausted> {
        let left = |tokens: u64| tokens.checked_sub(spent.tokens + input).filter(|left| *left > 0);
        self.tokens.map(|tokens| left(tokens).ok_or(Exhausted::Tokens)).transpose()
    }

    pub fn time_left(&self, spent: &Spent) -> Result<Duration, Exhausted> {
        self.wall_clock
            .checked_sub(spent.wall_clock)
            .filter(|left| !left.is_zero())
            .ok_or(Exhausted::WallClock)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Budget =
        Budget { steps: 2, tool_calls: 1, wall_clock: Duration::from_secs(10), tokens: Some(100) };

    #[test]
    fn each_limit_stops_only_what_it_counts() {
        let spent = Spent { steps: 1, tool_calls: 1, wall_clock: Duration::from_secs(4), tokens: 60 };
        assert_eq!(BUDGET.for_reply(&spent, 30), Ok(Some(10)));
        assert_eq!(BUDGET.for_reply(&spent, 40), Err(Exhausted::Tokens));
        assert_eq!(BUDGET.for_step(&spent), Ok(Duration::from_secs(6)));
        assert_eq!(BUDGET.for_tool_call(&spent), Err(Exhausted::ToolCalls));

        let spent = Spent { steps: 2, ..Spent::default() };
        assert_eq!(BUDGET.for_step(&spent), Err(Exhausted::Steps));
        assert_eq!(BUDGET.for_tool_call(&spent), Ok(Duration::from_secs(10)));
    }

    #[test]
    fn no_time_left_stops_everything() {
        for seconds in [10, 11] {
            let spent = Spent { wall_clock: Duration::from_secs(seconds), ..Spent::default() };
            assert_eq!(BUDGET.for_step(&spent), Err(Exhausted::WallClock));
            assert_eq!(BUDGET.for_tool_call(&spent), Err(Exhausted::WallClock));
        }
    }
}
