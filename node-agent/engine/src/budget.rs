//! What a run may spend, asked before each step.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Model calls.
    pub steps: u32,
    pub tool_calls: u32,
    /// Time in calls; waiting does not count.
    pub wall_clock: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    pub steps: u32,
    pub tool_calls: u32,
    pub wall_clock: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    Steps,
    ToolCalls,
    WallClock,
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

    const BUDGET: Budget = Budget { steps: 2, tool_calls: 1, wall_clock: Duration::from_secs(10) };

    #[test]
    fn each_limit_stops_only_what_it_counts() {
        let spent = Spent { steps: 1, tool_calls: 1, wall_clock: Duration::from_secs(4) };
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
