//! What model calls came to, by day.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::columns::FromRow;
use super::{Db, chunks};
use crate::Error;
use crate::meter::Amount;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub day: i64,
    pub org: String,
    pub namespace: String,
    pub spender: String,
    pub substrate: String,
}

/// Requests, and what they came to together.
#[derive(Default)]
pub struct Tally(pub BTreeMap<Key, (u64, Amount)>);

impl Tally {
    pub fn add(&mut self, key: Key, more: Amount) {
        let (requests, sum) = self.0.entry(key).or_default();
        *requests += 1;
        sum.input += more.input;
        sum.output += more.output;
        sum.cost += more.cost;
    }
}

pub async fn add(db: &mut Db, Tally(tally): Tally) -> Result<(), Error> {
    for chunk in chunks(&Vec::from_iter(tally)) {
        let rows = chunk.iter().map(|(key, (requests, sum))| {
            let names = [&key.org, &key.namespace, &key.spender, &key.substrate].map(Into::into);
            let counts = [*requests, sum.input, sum.output, sum.cost].map(Into::into);
            [key.day.into()].into_iter().chain(names).chain(counts)
        });
        let upsert = db.query("INSERT INTO usage").values(rows).push(
            " ON CONFLICT (day, org, namespace, spender, substrate) DO UPDATE SET \
             requests = usage.requests + excluded.requests, input = usage.input + excluded.input, \
             output = usage.output + excluded.output, cost = usage.cost + excluded.cost",
        );
        upsert.execute().await?;
    }
    Ok(())
}

pub async fn read(db: &mut Db, namespace: Option<&str>, days: RangeInclusive<i64>) -> Result<Tally, Error> {
    let select = db.query("SELECT * FROM usage WHERE day >= ").param(*days.start());
    let select = select.push(" AND day <= ").param(*days.end()).filter(" AND namespace = ", namespace);
    let mut tally = Tally::default();
    for row in select.rows().await? {
        let (day, org, namespace, spender) = FromRow::from_row(&row)?;
        let sum = Amount { input: row.get(6)?, output: row.get(7)?, cost: row.get(8)? };
        tally.0.insert(Key { day, org, namespace, spender, substrate: row.get(4)? }, (row.get(5)?, sum));
    }
    Ok(tally)
}
