//! `aedile runs`.

use std::time::Duration;

use aedile_crds::Phase;
use aedile_ledger::api::{RunFilter, RunView};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::report::Report;
use crate::{
    exit::Exit,
    options::Options,
    output::{self, BOLD, line, paint},
    session::Session,
    words,
};

#[derive(Debug, clap::Args)]
pub struct List {
    /// List the runs of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Only runs in this phase
    #[arg(long, ignore_case = true, value_parser = phase())]
    phase: Option<Phase>,

    /// Only runs of this Agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// List the runs that this run started, and theirs, in place of those that callers started
    #[arg(long, value_name = "RUN")]
    under: Option<String>,

    /// Show this many of the newest runs
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

fn phase() -> impl TypedValueParser<Value = Phase> {
    PossibleValuesParser::new(Phase::ALL.map(Phase::name)).try_map(|given| {
        Phase::ALL.into_iter().find(|phase| phase.name().eq_ignore_ascii_case(&given)).ok_or("not a phase")
    })
}

impl List {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let (namespace, mut runs) = Session::with(options, async |session| {
            let namespace = Some(session.namespace.clone()).filter(|_| !self.all_namespaces);
            let (agent, phase) = (self.agent.clone(), self.phase);
            let mut root = None;
            if let Some(run) = &self.under {
                root = Some(session.find_run(run).await?);
            }
            let filter = RunFilter {
                namespace: namespace.clone(),
                agent,
                phase,
                root,
                roots: root.is_none(),
                limit: self.limit.saturating_add(1).try_into().ok(),
                ..RunFilter::default()
            };
            let runs = session.matching_runs(filter).take(self.limit.saturating_add(1));
            Ok((namespace, runs.try_collect::<Vec<_>>().await?))
        })
        .await?;
        let more = runs.len() > self.limit;
        runs.truncate(self.limit);

        let such =
            if self.agent.is_some() || self.phase.is_some() || self.under.is_some() { " such" } else { "" };
        match (options.json, runs.is_empty() && !more, namespace) {
            (true, ..) => output::json(&runs.iter().map(Report::new).collect::<Vec<_>>())?,
            (_, true, Some(namespace)) => {
                output::note(format_args!("No{such} runs in the namespace {namespace:?}."))
            }
            (_, true, None) => output::note(format_args!("No{such} runs.")),
            _ => output::print(table(&runs))?,
        }
        if more {
            output::note("There are older runs; raise --limit to see them.");
        }
        Ok(Exit::Success)
    }
}

fn table(runs: &[RunView]) -> String {
    let now = Timestamp::now();
    let headings = ["RUN", "NAMESPACE", "AGENT", "PHASE", "CLASS", "STEPS", "AGE", "BY", "REASON"];
    let rows = runs.iter().map(|view| {
        [
            view.run.to_string(),
            line(&view.namespace),
            line(&view.agent),
            words::phase(view.phase),
            words::class(view.class),
            view.steps.to_string(),
            age(now.duration_since(view.submitted).try_into().unwrap_or_default()),
            line(
                &view
                    .object
                    .as_ref()
                    .map_or_else(|| view.by.clone(), |object| format!("run/{}", object.name)),
            ),
            view.reason.map(|reason| reason.to_string()).unwrap_or_default(),
        ]
    });
    output::columns(
        &[headings.map(|heading| paint(BOLD, heading))].into_iter().chain(rows).collect::<Vec<_>>(),
    )
}

fn age(elapsed: Duration) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| elapsed.as_secs() >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", elapsed.as_secs() / size)
}
