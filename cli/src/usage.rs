//! `aedile usage`: what was spent, and what is left of each quota.

use aedile_ledger::api::{Quota, QuotaView, UsageFilter, UsageReport, UsageRow};
use jiff::civil::Date;

use crate::{
    exit::Exit,
    options::Options,
    output::{self, BAD, BOLD, paint},
    session::Session,
};

#[derive(Debug, clap::Args)]
pub struct Usage {
    /// Of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The first day, in UTC [default: the last]
    #[arg(long, value_name = "YYYY-MM-DD")]
    from: Option<Date>,
    /// The last day, in UTC [default: today]
    #[arg(long, value_name = "YYYY-MM-DD")]
    to: Option<Date>,
}

impl Usage {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let report = Session::with(options, async |session| {
            let namespace = (!self.all_namespaces).then(|| session.namespace.clone());
            Ok(session.api.usage(UsageFilter { namespace, from: self.from.or(self.to), to: self.to }).await?)
        });
        match report.await? {
            report if options.json => output::json(&report)?,
            UsageReport { rows, quotas } if quotas.is_empty() => output::print(spending(&rows))?,
            UsageReport { rows, quotas } => {
                output::print(format_args!("{}\n\n{}", spending(&rows), limits(&quotas)))?
            }
        }
        Ok(Exit::Success)
    }
}

fn spending(rows: &[UsageRow]) -> String {
    if rows.is_empty() {
        return "No model was called.".to_owned();
    }
    let head = ["DAY", "NAMESPACE", "SPENDER", "SUBSTRATE", "REQUESTS", "INPUT", "OUTPUT", "COST"];
    let lines = rows.iter().map(|row| {
        let [requests, input, output] = [row.requests, row.input, row.output].map(|count| count.to_string());
        let (namespace, spender) = (row.namespace.clone(), output::line(&row.spender));
        [
            row.day.to_string(),
            namespace,
            spender,
            row.substrate.clone(),
            requests,
            input,
            output,
            money(row.cost),
        ]
    });
    let sum = |part: fn(&UsageRow) -> u64| rows.iter().map(part).fold(0, u64::saturating_add);
    let [requests, input, output] =
        [sum(|row| row.requests), sum(|row| row.input), sum(|row| row.output)].map(|count| count.to_string());
    let total = [
        "Total".into(),
        String::new(),
        String::new(),
        String::new(),
        requests,
        input,
        output,
        money(sum(|row| row.cost)),
    ];
    output::columns(
        &[head.map(|title| paint(BOLD, title))].into_iter().chain(lines).chain([total]).collect::<Vec<_>>(),
    )
}

fn limits(quotas: &[QuotaView]) -> String {
    let head = ["ORGANISATION", "NAMESPACE", "QUOTA", "USED", "LIMIT"].map(|title| paint(BOLD, title));
    let lines = quotas.iter().map(|view| {
        let amount =
            |amount: u64| if view.quota == Quota::CostPerDay { money(amount) } else { amount.to_string() };
        let used = if view.used < view.limit { amount(view.used) } else { paint(BAD, amount(view.used)) };
        [view.org.clone(), view.namespace.clone(), view.quota.to_string(), used, amount(view.limit)]
    });
    output::columns(&[head].into_iter().chain(lines).collect::<Vec<_>>())
}

fn money(millionths: u64) -> String {
    format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000)
}
