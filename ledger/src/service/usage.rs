//! The report of what was spent.

use jiff::civil::{Date, date};
use jiff::{Span, Unit};

use super::{Ledger, now};
use crate::Error;
use crate::api::{EVERY_POOL, QuotaView, UsageFilter, UsageReport, UsageRow};
use crate::meter::{Amount, day_of};
use crate::store::usage::{self, Key};
use crate::store::{catalog, logs};

const EPOCH: Date = date(1970, 1, 1);
const MOST_DAYS: i64 = 366;

impl Ledger {
    pub(super) async fn report_usage(&self, filter: UsageFilter) -> Result<UsageReport, Error> {
        let (now, only) = (now(), filter.namespace.as_deref());
        let number = |day: Option<Date>| {
            let since = day.and_then(|day| day.since((Unit::Day, EPOCH)).ok());
            since.map_or(day_of(now), |since| since.get_days().into())
        };
        let (from, to) = (number(filter.from), number(filter.to));
        if !(0..MOST_DAYS).contains(&(to - from)) {
            return Err(Error::Invalid(format!(
                "a report runs from one day to a later, {MOST_DAYS} at most"
            )));
        }
        let mut db = self.shared.store.reader().await?;
        let rows = usage::read(&mut db, only, from..=to).await?.0.into_iter().map(row).collect();

        let heads = logs::all(&mut db).await?;
        let mut quotas = Vec::new();
        for (namespace, content, _) in catalog::namespaces_of(&mut db, EVERY_POOL, only).await? {
            let head = heads.iter().find(|head| head.org == content.org && !head.closed);
            let (Some(head), Ok(policy)) = (head, &content.policy) else { continue };
            quotas.extend(head.quotas.at(now).against(&policy.rules.limits).map(|(quota, limit, used)| {
                QuotaView { org: head.org.clone(), namespace: namespace.clone(), quota, limit, used }
            }));
        }
        quotas.sort_by(|a, b| (&a.org, &a.namespace).cmp(&(&b.org, &b.namespace)));
        Ok(UsageReport { rows, quotas })
    }
}

fn row((key, (requests, sum)): (Key, (u64, Amount))) -> UsageRow {
    let (Key { day, org, namespace, spender, substrate }, Amount { input, output, cost }) = (key, sum);
    let day = EPOCH.saturating_add(Span::new().days(day));
    UsageRow { day, org, namespace, spender, substrate, requests, input, output, cost }
}
