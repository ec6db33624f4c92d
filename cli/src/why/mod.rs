//! `aedile why`: each decision of a run, from what the ledger recorded and the rules it cites.

use aedile_ledger::{
    Event, StepId,
    api::{Logged, RunView},
    entry::Failure,
};
use aedile_policies::{Label, Rules};
use aedile_words::{Candidate, Grounds, causes, decision, failure};
use anyhow::bail;
use serde::Serialize;

use crate::{
    exit::{Exit, Usage},
    options::Options,
    output::{self, BOLD, DIM, GOOD, line, paint},
    runs::{
        self,
        report::{Report, Step, failures},
    },
    session::{CitedRules, Session},
    words,
};

#[derive(Debug, clap::Args)]
pub struct Why {
    /// The id of a run or a gateway call, or the name of a Run object, followed by `:NUMBER` for one step of it
    #[arg(value_name = "RUN|STEP")]
    subject: String,
}

impl Why {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let (run, only) = runs::run_and_step(&self.subject)?;
        Session::with(options, async |session| {
            let run = session.find_run(run).await?;
            let view = if run.is_call() { None } else { Some(session.api.run(run, false).await?) };
            let entries = session.api.entries(run, 0, false).await?;
            let steps = explain(session, &entries, only).await?;
            if let (Some(seq), true) = (only, steps.is_empty()) {
                let step = StepId { run, seq };
                bail!(Usage(format!("{step} is not a decision; `aedile why {run}` shows those that are")));
            }
            print(options, view.as_ref(), &steps).map(|()| Exit::Success)
        })
        .await
    }
}

async fn explain<'a>(
    session: &Session,
    entries: &'a [Logged],
    only: Option<u32>,
) -> anyhow::Result<Vec<Explanation<'a>>> {
    let (mut cited, mut steps) = (CitedRules::default(), Vec::new());
    cited.fetch(&*session.api, entries).await?;
    let failures = failures(entries.iter().map(|logged| &logged.entry));
    for logged in entries.iter().filter(|at| only.is_none() || at.entry.seq == only) {
        let event = &logged.entry.event;
        let (Some(step), Some(label)) = (Step::of(&logged.entry), event.label()) else { continue };
        let (rules, failure) =
            (event.policy().map(|policy| &cited[&policy]), failures.get(&step.id.seq).copied());
        steps.push(Explanation::new(step, label, rules, failure, logged));
    }
    Ok(steps)
}

/// A gateway call has no `view`.
fn print(options: &Options, view: Option<&RunView>, steps: &[Explanation]) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        run: Option<Report<'a>>,
        steps: &'a [Explanation<'a>],
    }
    if options.json {
        return output::json(&Json { run: view.map(Report::new), steps });
    }
    let heading = view.map(|view| {
        let (agent, namespace) = (line(&view.agent), line(&view.namespace));
        let parent = view.parent.map(|parent| format!(", started by {parent}")).unwrap_or_default();
        format!(
            "{} {} of {namespace}/{agent}{parent}\n{}",
            paint(BOLD, "Run"),
            view.run,
            words::summary(view)
        )
    });
    output::print(
        heading.into_iter().chain(steps.iter().map(Explanation::describe)).collect::<Vec<_>>().join("\n\n"),
    )
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    #[serde(flatten)]
    step: Step<'a>,
    #[serde(skip)]
    label: &'a Label,
    raised_by: Vec<&'a str>,
    policies: Vec<String>,
    #[serde(flatten)]
    grounds: Grounds,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    entry: &'a Logged,
}

impl<'a> Explanation<'a> {
    fn new(
        step: Step<'a>,
        label: &'a Label,
        rules: Option<&Rules>,
        failure: Option<Failure>,
        entry: &'a Logged,
    ) -> Self {
        let grounds = Grounds::of(&entry.entry.event, rules);
        let raised_by = label.raised_by().collect();
        let policies = rules.map(|rules| rules.policies.clone()).unwrap_or_default();
        Self { step, label, raised_by, policies, grounds, failure, entry }
    }

    fn describe(&self) -> String {
        let Logged { position, leaf, entry, .. } = self.entry;
        let decision = decision(&entry.event).unwrap_or_default();
        let (subject, outcome) = (line(&decision.subject), line(&decision.outcome));
        let outcome = paint(words::style(decision.tone), outcome);
        let outcome = [outcome].into_iter().chain(self.failure.map(|why| words::phrase(&failure(why))));
        let sealed = if self.label.sealed { ", sealed" } else { "" };
        let caller = match &entry.event {
            Event::Call(call) => {
                Some(line(&format!("{} in {}", call.by, entry.namespace.as_deref().unwrap_or_default())))
            }
            _ => None,
        };
        let fields = [
            ("Class", format!("{}{sealed}", words::class(self.label.class()))),
            ("Raised by", causes(self.label).iter().map(|cause| line(cause)).collect::<Vec<_>>().join("\n")),
            ("Caller", caller.unwrap_or_default()),
            (
                "Policies",
                if entry.event.policy().is_some() { words::list(&self.policies) } else { String::new() },
            ),
            ("Rule", line(self.grounds.rule.as_deref().unwrap_or("none covers this class"))),
            (
                "Candidates",
                output::columns(&self.grounds.candidates.iter().map(candidate_row).collect::<Vec<_>>()),
            ),
            ("Outcome", outcome.collect::<Vec<_>>().join(", then ")),
            (
                "Entry",
                format!("{} at position {position}, {}\nleaf {leaf}", self.step.id, words::time(entry.time)),
            ),
        ];
        let rows = fields.iter().flat_map(|(name, value)| {
            let names = [*name].into_iter().chain(std::iter::repeat(""));
            names
                .zip(value.lines())
                .map(|(name, value)| format!("\n  {}  {value}", paint(DIM, format_args!("{name:10}"))))
        });
        [paint(BOLD, format_args!("Step {}: {subject}", self.step.id.seq))].into_iter().chain(rows).collect()
    }
}

fn candidate_row(candidate: &Candidate) -> [String; 4] {
    let name = line(&candidate.substrate);
    [
        if candidate.chosen { paint(GOOD.bold(), name) } else { name },
        line(candidate.jurisdiction.as_deref().unwrap_or_default()),
        candidate.max_class.map(|class| format!("up to {class}")).unwrap_or_default(),
        if candidate.chosen { paint(GOOD, &candidate.why) } else { line(&candidate.why) },
    ]
}
