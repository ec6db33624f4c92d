//! `aedile policy diff`.

use std::{path::PathBuf, pin::pin};

use aedile_gate::{Perimeter, Review, ToolPlan};
use aedile_ledger::{
    Error, Event, StepId,
    api::{Logged, RunView},
};
use aedile_policies::{
    Form, Health, Label, PlacementFacts, Rules, ToolFacts, Verdict, candidates, permit, place,
};
use aedile_tools::{Folders, Grant};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::{
    files,
    outcome::{Decision, Outcome},
    perimeter,
};
use crate::{
    exit::Exit,
    manifests,
    options::Options,
    output,
    session::{CitedRules, Session},
    words::count,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many of the namespace's latest runs to look at
    #[arg(long, value_name = "N", default_value_t = 1000)]
    runs: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Comparison {
    runs: u64,
    steps: u64,
    /// Steps that were decided at their recorded class, for want of a payload.
    not_reclassified: u64,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    step: StepId,
    kind: &'static str,
    reclassified: bool,
    recorded: Decision,
    proposed: Decision,
}

impl Comparison {
    fn add(&mut self, change: Change) {
        self.steps += 1;
        self.not_reclassified += u64::from(!change.reclassified);
        if !change.proposed.agrees_with(&change.recorded) {
            self.changes.push(change);
        }
    }
}

impl Change {
    fn both_reduce(&self) -> bool {
        let outcome = self.proposed.outcome;
        outcome == self.recorded.outcome && matches!(outcome, Outcome::Redacted | Outcome::Briefed)
    }
}

impl Args {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let manifests = manifests::load(files(options)?)?;
        manifests.warnings().iter().for_each(output::warn);
        let comparison = Session::with(options, async |session| {
            let mut differ = Differ {
                session,
                proposed: &perimeter(&manifests, &session.namespace)?,
                cited: CitedRules::default(),
                payloads: true,
                comparison: Comparison::default(),
            };
            let mut runs = pin!(session.runs(Some(session.namespace.clone())).take(self.runs));
            while let Some(run) = runs.try_next().await? {
                differ.run(&run).await?;
            }
            Ok(differ.comparison)
        })
        .await?;
        if options.json { output::json(&comparison) } else { print(&comparison) }?;
        Ok(Exit::Success)
    }
}

fn print(Comparison { runs, steps, not_reclassified, changes }: &Comparison) -> anyhow::Result<()> {
    for Change { step, kind, reclassified, recorded, proposed } in changes {
        let caveat = if *reclassified { "" } else { ", not reclassified" };
        output::print(format_args!("{step} ({kind}{caveat})\n  - {recorded}\n  + {proposed}"))?;
    }
    output::print(format_args!(
        "{} of {} in {} would change.",
        changes.len(),
        count(*steps, "step"),
        count(*runs, "run")
    ))?;
    if *not_reclassified > 0 {
        output::print(format_args!(
            "For {} the payload is gone or you may not read it, so changes to classification and deny rules cannot show.",
            count(*not_reclassified, "step")
        ))?;
    }
    Ok(())
}

struct Differ<'a> {
    session: &'a Session,
    proposed: &'a Perimeter,
    cited: CitedRules,
    /// Until the ledger refuses them.
    payloads: bool,
    comparison: Comparison,
}

impl Differ<'_> {
    async fn run(&mut self, run: &RunView) -> anyhow::Result<()> {
        let mut review = Review::new(self.proposed, aedile_tools::specs());
        // Whether the proposed policy would have asked for the redaction or brief that comes next.
        let mut reduces = false;
        let mut next = 0;
        while next < run.entries {
            let page = self.entries(run, next).await?;
            anyhow::ensure!(
                !page.is_empty(),
                "run {} lacks some of its entries; run `aedile verify`",
                run.run
            );
            self.cited.fetch(self.session.api.as_ref(), &page).await?;
            for Logged { entry, payload, .. } in page {
                let moot = !reduces && is_reduced(&entry.event);
                let step = StepId { run: run.run, seq: next };
                if !moot && let Some(change) = self.compare(&review, step, &entry.event) {
                    reduces = change.both_reduce();
                    self.comparison.add(change);
                }
                review.apply(&entry, payload.as_ref());
                next += 1;
            }
        }
        self.comparison.runs += 1;
        Ok(())
    }

    async fn entries(&mut self, run: &RunView, from: u32) -> Result<Vec<Logged>, Error> {
        match self.session.api.entries(run.run, from, self.payloads).await {
            Err(Error::Forbidden(_)) if self.payloads => {
                self.payloads = false;
                self.session.api.entries(run.run, from, false).await
            }
            page => page,
        }
    }

    /// Both decisions, if the event is a model call or a tool call.
    fn compare(&self, review: &Review, step: StepId, event: &Event) -> Option<Change> {
        let (rules, relabelled) = (&self.proposed.policy.rules, review.label(event));
        let (recorded, proposed) = match event {
            Event::Inference { policy, label, facts, placement } => {
                let mut facts = with_unprobed_up(facts, label, &self.cited[policy], rules);
                facts.needs_tools = review.offered().map_or(facts.needs_tools, |tools| !tools.is_empty());
                let now = relabelled.as_ref().unwrap_or(label);
                (Decision::placement(label, placement), Decision::placement(now, &place(rules, now, &facts)))
            }
            Event::Tool { label, facts, permission, .. } => {
                let facts = self.tool_facts(review, facts).unwrap_or_else(|| facts.clone());
                let now = relabelled.as_ref().unwrap_or(label);
                (
                    Decision::permission(label, *permission),
                    Decision::permission(now, permit(rules, now, &facts)),
                )
            }
            _ => return None,
        };
        Some(Change { step, kind: event.kind(), reclassified: relabelled.is_some(), recorded, proposed })
    }

    /// The folders are not on this machine, so a path resolves to its spelling in the call and no further.
    fn tool_facts(&self, review: &Review, recorded: &ToolFacts) -> Option<ToolFacts> {
        let (call, agent) = (review.call()?, review.agent()?);
        if !aedile_policies::catalog::FILE_TOOLS.contains(&call.name.as_str()) {
            return aedile_node::foresee(self.proposed, &call.arguments, recorded.clone()).ok();
        }
        let folders = Folders::new(agent.folders.iter().map(|grant| Grant {
            name: grant.name.clone(),
            root: PathBuf::new(),
            sub_path: grant.sub_path.clone(),
            class: aedile_crds::Class::Restricted,
        }));
        let prepared = aedile_tools::prepare(&folders, call).ok()?;
        let denied_by = self.proposed.deny.denying(&call.name, prepared.subjects()).map(str::to_owned);
        Some(ToolFacts { denied_by, ..recorded.clone() })
    }
}

fn is_reduced(event: &Event) -> bool {
    matches!(event, Event::Inference { facts, .. } if facts.form != Form::Whole)
}

/// A node records the health of the candidates alone, and an absent one reads as down.
fn with_unprobed_up(facts: &PlacementFacts, label: &Label, then: &Rules, now: &Rules) -> PlacementFacts {
    let verdicts = candidates(then, label, facts);
    let mut facts = facts.clone();
    for name in now.substrates.keys().filter(|name| !verdicts.contains(&(name, Verdict::Down))) {
        facts.health.entry(name.clone()).or_insert(Health::Up(u32::MAX));
    }
    facts
}
