//! What an organisation has spent today and this minute, on all nodes together.

use aedile_policies::Limits;
use serde::{Deserialize, Serialize};

use super::{Amount, Settled};
use crate::api::{Cause, Quota};

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// Days since 1970, in UTC.
pub(crate) fn day_of(milliseconds: i64) -> i64 {
    milliseconds.div_euclid(DAY)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quotas {
    day: i64,
    tokens: u64,
    cost: u64,
    /// A minute starts with the first request after the one before has ended.
    minute_ends: i64,
    requests: u64,
}

impl Quotas {
    /// Without what is past by `now`.
    #[must_use]
    pub fn at(mut self, now: i64) -> Self {
        if day_of(now) > self.day {
            (self.day, self.tokens, self.cost) = (day_of(now), 0, 0);
        }
        if now >= self.minute_ends {
            self.requests = 0;
        }
        self
    }

    /// Each quota that has a limit, with that limit and what is used of it. The longest to wait for come first.
    pub fn against(&self, limits: &Limits) -> impl Iterator<Item = (Quota, u64, u64)> + use<> {
        let all = [
            (Quota::TokensPerDay, limits.tokens_per_day, self.tokens),
            (Quota::CostPerDay, limits.cost_per_day, self.cost),
            (Quota::RequestsPerMinute, limits.requests_per_minute.map(u64::from), self.requests),
        ];
        all.into_iter().filter_map(|(quota, limit, used)| Some((quota, limit?, used)))
    }

    fn passed(&self, limits: &Limits) -> Option<Quota> {
        self.against(limits).find(|(_, limit, used)| used > limit).map(|(quota, ..)| quota)
    }

    pub fn reserve(&mut self, amount: Amount, limits: &Limits, now: i64) -> Result<(), Cause> {
        let alone = Self { tokens: amount.tokens(), cost: amount.cost, requests: 1, ..Self::default() };
        if let Some(quota) = alone.passed(limits) {
            return Err(Cause::BeyondQuota(quota));
        }
        let mut after = self.at(now);
        if after.requests == 0 {
            after.minute_ends = now + MINUTE;
        }
        after.requests += 1;
        after.add(amount);
        match after.passed(limits) {
            Some(quota @ Quota::RequestsPerMinute) => {
                Err(Cause::OverQuota { quota, until: after.minute_ends })
            }
            Some(quota) => Err(Cause::OverQuota { quota, until: (after.day + 1) * DAY }),
            None => {
                *self = after;
                Ok(())
            }
        }
    }

    /// A call counts on the day that it began.
    pub fn settle(&mut self, Settled { reserved, amount }: &Settled) {
        if day_of(reserved.time) == self.day {
            self.tokens = self.tokens.saturating_sub(reserved.amount.tokens());
            self.cost = self.cost.saturating_sub(reserved.amount.cost);
            self.add(amount.unwrap_or_default());
        }
    }

    fn add(&mut self, amount: Amount) {
        self.tokens = self.tokens.saturating_add(amount.tokens());
        self.cost = self.cost.saturating_add(amount.cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::Usage;
    use crate::meter::Reserved;

    const NOON: i64 = 20_000 * DAY + DAY / 2;

    fn tokens(input: u64) -> Amount {
        Amount { input, ..Amount::default() }
    }

    #[test]
    fn a_minute_and_a_day_each_start_afresh() {
        let limits = Limits { tokens_per_day: Some(30), requests_per_minute: Some(2), ..Limits::default() };
        let mut quotas = Quotas::default();
        let mut reserve = |now| quotas.reserve(tokens(10), &limits, now);
        assert_eq!((reserve(NOON), reserve(NOON + 5)), (Ok(()), Ok(())));
        let next_minute = NOON + MINUTE;
        assert_eq!(
            reserve(next_minute - 1),
            Err(Cause::OverQuota { quota: Quota::RequestsPerMinute, until: next_minute })
        );
        assert_eq!(reserve(next_minute), Ok(()));
        let midnight = NOON + DAY / 2;
        assert_eq!(
            reserve(midnight - 1),
            Err(Cause::OverQuota { quota: Quota::TokensPerDay, until: midnight })
        );
        assert_eq!(reserve(midnight), Ok(()));
    }

    #[test]
    fn a_call_that_no_day_or_minute_has_room_for_is_not_told_to_wait() {
        let call = Amount { input: 20, output: 10, cost: 5 };
        let reserve = |limits| Quotas::default().reserve(call, &limits, NOON);
        for (limits, quota) in [
            (Limits { tokens_per_day: Some(29), ..Limits::default() }, Quota::TokensPerDay),
            (Limits { cost_per_day: Some(4), ..Limits::default() }, Quota::CostPerDay),
            (Limits { requests_per_minute: Some(0), ..Limits::default() }, Quota::RequestsPerMinute),
        ] {
            assert_eq!(reserve(limits), Err(Cause::BeyondQuota(quota)));
        }
        assert_eq!(reserve(Limits { tokens_per_day: Some(30), ..Limits::default() }), Ok(()));
    }

    #[test]
    fn a_call_from_yesterday_frees_nothing_of_today() {
        let mut quotas = Quotas::default();
        quotas.reserve(tokens(10), &Limits::default(), NOON + DAY).unwrap();
        let yesterday = Reserved::new(None, "inside", Usage { input: 10, output: 0 }, NOON);
        quotas.settle(&yesterday.settle(Some(Usage::default()), None));
        assert_eq!(quotas.tokens, 10);
    }
}
