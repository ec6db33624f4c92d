//! `aedile why`: each decision of a run, from what the ledger recorded and the rules it cites.

mod candidates;

use aedile_crds::Class;
use aedile_ledger::{
    Event, StepId,
    api::{Logged, RunView},
    entry::Failure,
};
use aedile_policies::{Label, PlacementRule, Rules, ToolFacts};
use anyhow::bail;
use serde::Serialize;

use self::candidates::{Candidate, keyword};
use crate::{
    exit::{Exit, Usage},
    options::Options,
    output::{self, BOLD, DIM, GOOD, line, paint},
    runs::report::{Report, Step},
    session::{CitedRules, Session},
    words,
};

#[derive(Debug, clap::Args)]
pub struct Why {
    /// A run's id or the name of a Run object, followed by `:NUMBER` for one step of it
    #[arg(value_name = "RUN|STEP")]
    subject: String,
}

impl Why {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let (run, only) = match self.subject.split_once(':') {
            None => (self.subject.as_str(), None),
            Some((run, number)) => match number.parse::<u32>() {
                Ok(number) => (run, Some(number)),
                Err(_) => bail!(Usage("a step is written RUN:NUMBER".into())),
            },
        };
        Session::with(options, async |session| {
            let run = session.find_run(run).await?;
            let view = session.api.run(run, false).await?;
            let entries = session.api.entries(run, 0, false).await?;
            let steps = explain(session, &entries, only).await?;
            if let (Some(seq), true) = (only, steps.is_empty()) {
                let step = StepId { run, seq };
                bail!(Usage(format!("{step} is not a decision; `aedile why {run}` shows those that are")));
            }
            print(options, &view, &steps).map(|()| Exit::Success)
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
    for (index, logged) in entries.iter().enumerate().filter(|(_, at)| only.is_none() || at.entry.seq == only)
    {
        let event = &logged.entry.event;
        let (Some(step), Some(label), Some(policy)) =
            (Step::of(&logged.entry), event.label(), event.policy())
        else {
            continue;
        };
        let rules = &cited[&policy];
        let failure = match entries.get(index + 1).map(|next| &next.entry.event) {
            Some(Event::Result { failure, .. }) => *failure,
            _ => None,
        };
        steps.push(Explanation::new(step, label, rules, failure, logged));
    }
    Ok(steps)
}

fn print(options: &Options, view: &RunView, steps: &[Explanation]) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        run: Report<'a>,
        steps: &'a [Explanation<'a>],
    }
    if options.json {
        return output::json(&Json { run: Report::new(view), steps });
    }
    let (agent, namespace) = (line(&view.agent), line(&view.namespace));
    output::print(format_args!("{} {} of {namespace}/{agent}", paint(BOLD, "Run"), view.run))?;
    output::print(words::summary(view))?;
    steps.iter().try_for_each(|step| output::print(format_args!("\n{}", step.describe())))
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
    rule: Option<String>,
    candidates: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    entry: &'a Logged,
}

impl<'a> Explanation<'a> {
    fn new(
        step: Step<'a>,
        label: &'a Label,
        rules: &Rules,
        failure: Option<Failure>,
        entry: &'a Logged,
    ) -> Self {
        let (rule, candidates) = match &entry.entry.event {
            Event::Inference { facts, .. } => {
                (rules.rule_for(label.class()).map(placement_rule), candidates::explain(rules, label, facts))
            }
            Event::Tool { facts, .. } => (Some(tool_rule(rules, facts)), Vec::new()),
            Event::Analysis { analyzer, .. } => (
                rules.analyzers.get(analyzer).map(|class| format!("the analyzer is cleared for {class}")),
                Vec::new(),
            ),
            _ => (None, Vec::new()),
        };
        let (raised_by, policies) = (label.raised_by().collect(), rules.policies.clone());
        Self { step, label, raised_by, policies, rule, candidates, failure, entry }
    }

    fn describe(&self) -> String {
        let Logged { position, leaf, entry, .. } = self.entry;
        let (subject, outcome) = words::decision(&entry.event).unwrap_or_default();
        let outcome = [Some(outcome), self.failure.map(words::failure)].into_iter().flatten();
        let sealed = if self.label.sealed { ", sealed" } else { "" };
        let fields = [
            ("Class", format!("{}{sealed}", words::class(self.label.class()))),
            ("Raised by", self.raised_by.iter().map(|id| words::cause(id)).collect::<Vec<_>>().join("\n")),
            ("Policies", words::list(&self.policies)),
            ("Rule", line(self.rule.as_deref().unwrap_or("none covers this class"))),
            ("Candidates", output::columns(&self.candidates.iter().map(candidate_row).collect::<Vec<_>>())),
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

fn placement_rule((class, rule): (Class, &PlacementRule)) -> String {
    let prefer = (!rule.prefer.is_empty())
        .then(|| format!("; prefer {}", words::list(rule.prefer.iter().map(keyword))));
    let (allow, otherwise) = (words::list(&rule.allow), keyword(&rule.on_unavailable));
    format!("for {class}, allow {allow}{}; otherwise {otherwise}", prefer.unwrap_or_default())
}

fn tool_rule(rules: &Rules, facts: &ToolFacts) -> String {
    let allow: Vec<_> = rules.tools.allow.iter().map(|list| format!("allow {}", words::list(list))).collect();
    let mut parts = if allow.is_empty() { vec!["no policy allows any tool".to_owned()] } else { allow };
    parts.extend(facts.denied_by.iter().map(|rule| format!("denied by {rule}")));
    parts.extend((!rules.tools.ask.is_empty()).then(|| format!("ask for {}", words::list(&rules.tools.ask))));
    let written = facts.write.as_ref().and_then(|write| rules.folders.get_key_value(&write.folder));
    parts.extend(written.map(|(name, folder)| format!("the folder {name} takes up to {}", folder.clearance)));
    parts.join("; ")
}
