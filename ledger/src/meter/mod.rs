//! Spending is reserved before a step and settled after it, in each [`Account`] from the run to its root and
//! in the organisation's [`Quotas`]. All of it is pure.

mod account;
mod quotas;

use std::ops::Range;

use aedile_policies::Rules;
use serde::{Deserialize, Serialize};

pub(crate) use self::account::Account;
pub(crate) use self::quotas::{Quotas, day_of};
use crate::entry::{Failure, Usage};

/// No call counts for more tokens or millionths than this, so that no sum overflows whatever a server claims.
const MOST: u64 = 1 << 40;

pub(crate) enum Charge {
    ModelCall(Reserved),
    ToolCall,
    /// A step that took this span of milliseconds has its result.
    Result {
        during: Range<i64>,
        settled: Option<Settled>,
    },
}

/// What a model call may come to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reserved {
    pub substrate: String,
    pub time: i64,
    pub amount: Amount,
    price: Price,
}

/// What it came to.
pub(crate) struct Settled {
    pub reserved: Reserved,
    /// Absent if the call never reached a model.
    pub amount: Option<Amount>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Amount {
    pub input: u64,
    pub output: u64,
    /// In millionths.
    pub cost: u64,
}

impl Amount {
    pub fn tokens(self) -> u64 {
        self.input + self.output
    }
}

/// Of a million tokens in, and of a million out.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Price(u64, u64);

impl Price {
    fn of(self, usage: Usage) -> Amount {
        let (input, output) = (usage.input.min(MOST), usage.output.min(MOST));
        let cost = u128::from(input) * u128::from(self.0) + u128::from(output) * u128::from(self.1);
        Amount { input, output, cost: cost.div_ceil(1_000_000).min(MOST.into()) as u64 }
    }
}

impl Reserved {
    pub fn new(rules: Option<&Rules>, substrate: &str, tokens: Usage, time: i64) -> Self {
        let facts = rules.and_then(|rules| rules.substrates.get(substrate));
        let price = facts.map(|facts| Price(facts.input_cost, facts.cost.saturating_sub(facts.input_cost)));
        let price = price.unwrap_or_default();
        Self { substrate: substrate.to_owned(), time, amount: price.of(tokens), price }
    }

    /// For tokens of which it is not known how many will be output: all are at the higher price.
    fn undivided(rules: &Rules, substrate: &str, tokens: u64, time: i64) -> Self {
        let tokens = Usage { input: tokens, output: 0 };
        let mut reserved = Self::new(Some(rules), substrate, tokens, time);
        reserved.amount = Price(reserved.price.0.max(reserved.price.1), 0).of(tokens);
        reserved
    }

    pub fn settle(self, usage: Option<Usage>, failure: Option<Failure>) -> Settled {
        let unreported = failure.is_none_or(Failure::is_charged).then_some(self.amount);
        Settled { amount: usage.map(|usage| self.price.of(usage)).or(unreported), reserved: self }
    }
}
