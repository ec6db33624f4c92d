//! A workflow's run, which is nothing but its journal folded.
//!
//! What each `when` and `forEach` came to is in the journal, so folding evaluates no expression.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aedile_crds::{Definitions, Phase, StepState, StepStatus, Target};
use aedile_ledger::{Entry, Event, Payload, Reason, Record, RunId, entry::Submitted};
use aedile_policies::Label;
use aedile_workflows::{Graph, Item, Next, Opening, Progress};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{child, labels::Labels};
use crate::{
    Ended, Ending,
    state::{Unreadable, parse},
};

/// Beside a `progress` entry that does more than report.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Decided {
    /// What `forEach` gave.
    Items(Vec<Value>),
    /// An item failed before it had a run, because its request could not be made.
    NotStarted { index: usize, text: String },
}

pub(super) struct State {
    pub definitions: Definitions,
    /// Whether another run started this one, and will read its answer as JSON.
    pub is_nested: bool,
    pub progress: Progress,
    pub labels: Labels,
    /// The children that have not been joined, each with its item and its deadline.
    pub open: BTreeMap<RunId, (Item, Option<i64>)>,
    pub deadlines: BTreeSet<(i64, RunId)>,
    /// What was last recorded of each step, and the steps that may have changed since.
    pub reported: Vec<Option<StepStatus>>,
    pub changed: BTreeSet<usize>,
    /// Why the run has failed, once it has.
    pub reason: Option<Reason>,
    places: HashMap<String, usize>,
}

impl State {
    /// The inner error is how a run ends that cannot begin.
    pub fn fold(journal: &[Record]) -> Result<Result<Self, Ending>, Unreadable> {
        let (first, rest) = journal.split_first().ok_or(Unreadable)?;
        let mut begun = Self::submitted(&first.entry().map_err(|_| Unreadable)?, first.payload())?;
        if let Ok(state) = &mut begun {
            for record in rest {
                state.apply(&record.entry().map_err(|_| Unreadable)?, record.payload())?;
            }
        }
        Ok(begun)
    }

    pub fn submitted(entry: &Entry, payload: Option<&Payload>) -> Result<Result<Self, Ending>, Unreadable> {
        let Event::Submitted { class, origin, .. } = &entry.event else { return Err(Unreadable) };
        let Submitted { text, workflow: Some(definitions), .. } = parse(payload)? else {
            return Err(Unreadable);
        };
        let refused = |reason, why: String| Ok(Err(Ending::new(Phase::Failed, reason).because(why)));
        let graph = match Graph::compile(definitions.spec().ok_or(Unreadable)?) {
            Ok(graph) => graph,
            Err(faults) => return refused(Reason::InvalidWorkflow, faults[0].to_string()),
        };
        let inputs = match graph.inputs.accept_text(&text) {
            Ok(inputs) => inputs,
            Err(why) => return refused(Reason::InvalidInput, why),
        };

        let mut start = entry.event.label().map(Label::fixed).unwrap_or_default();
        class.iter().for_each(|class| start.add_source("run", *class, false));
        let steps = graph.steps.len();
        Ok(Ok(Self {
            definitions,
            is_nested: origin.as_ref().is_some_and(|origin| origin.parent.is_some()),
            places: graph.steps.iter().map(|step| step.spec.name.clone()).zip(0..).collect(),
            labels: Labels::new(start, inputs.to_string(), steps),
            progress: Progress::new(graph, inputs),
            open: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            reported: vec![None; steps],
            changed: (0..steps).collect(),
            reason: None,
        }))
    }

    pub fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        if let Some(label) = entry.event.label() {
            self.labels.recorded.join(label);
        }
        match &entry.event {
            Event::Progress { step: status, label } => {
                let step = *self.places.get(&status.name).ok_or(Unreadable)?;
                self.labels.add(step, label, None);
                self.reported[step] = Some(status.clone());
                self.decided(step, status.state, payload.map(|_| parse(payload)).transpose()?)?;
            }
            Event::Spawned(spawn) => {
                let item = self.item(&spawn.key).ok_or(Unreadable)?;
                self.progress.started(item).ok_or(Unreadable)?;
                let timeout = self.progress.graph().steps[item.step].spec.timeout;
                let deadline = timeout.map(|span| entry.time.saturating_add(super::milliseconds(span.0)));
                self.deadlines.extend(deadline.map(|deadline| (deadline, spawn.child)));
                self.open.insert(spawn.child, (item, deadline));
            }
            Event::Joined { child, label } => {
                let (item, ended) = (self.close(*child)?, Ended::read(label, payload)?);
                self.labels.add(item.step, label, Some(ended.text.clone()));
                self.ended(item, &ended, entry.time);
            }
            Event::Abandoned { child } => {
                let item = self.close(*child)?;
                self.failed(item, Reason::TimedOut, Reason::TimedOut.message().into(), Some(entry.time));
            }
            Event::Stopped(stop) if stop.class > self.labels.recorded.class() => {
                self.labels.recorded.add_source("earlier", stop.class, false);
            }
            Event::Stopped(_) | Event::Resumed { .. } | Event::Answered { .. } => {}
            _ => return Err(Unreadable),
        }
        Ok(())
    }

    /// The item's name in the journal and in errors: `fees[3]`, or `report`.
    pub fn key(&self, Item { step, index }: Item) -> String {
        let spec = &self.progress.graph().steps[step].spec;
        if spec.for_each.is_some() { format!("{}[{index}]", spec.name) } else { spec.name.clone() }
    }

    pub fn item(&self, key: &str) -> Option<Item> {
        let (name, index) = key.trim_end_matches(']').split_once('[').unwrap_or((key, "0"));
        Some(Item { step: *self.places.get(name)?, index: index.parse().ok()? })
    }

    /// The output as text. A parent reads it as JSON.
    pub fn answer(&self) -> Result<String, String> {
        self.progress
            .output()
            .map(|output| if self.is_nested { output.to_string() } else { aedile_workflows::as_text(output) })
    }

    fn decided(&mut self, step: usize, state: StepState, decided: Option<Decided>) -> Result<(), Unreadable> {
        let opening = match (decided, state) {
            (Some(Decided::NotStarted { index, text }), _) => {
                self.progress.started(Item { step, index }).ok_or(Unreadable)?;
                self.failed(Item { step, index }, Reason::InvalidWorkflow, text, None);
                self.changed.insert(step);
                return Ok(());
            }
            (Some(Decided::Items(items)), _) => Opening::Each(items),
            (None, StepState::Skipped) => Opening::Skip,
            (None, StepState::Running) if self.progress.status(step).state == StepState::Pending => {
                Opening::Once
            }
            (None, _) => return Ok(()),
        };
        self.changed.insert(step);
        self.progress.opened(step, opening).ok_or(Unreadable)
    }

    fn close(&mut self, child: RunId) -> Result<Item, Unreadable> {
        let (item, deadline) = self.open.remove(&child).ok_or(Unreadable)?;
        deadline.map(|deadline| self.deadlines.remove(&(deadline, child)));
        self.changed.insert(item.step);
        Ok(item)
    }

    fn ended(&mut self, item: Item, ended: &Ended, time: i64) {
        use Reason::{BudgetSteps, BudgetTokens, BudgetToolCalls, BudgetWallClock, InvalidInput, Refused};

        let why = match child::output(ended, self.gives_json(item.step)) {
            Ok(output) => return self.progress.succeeded(item, output),
            Err(why) => why,
        };
        match ended.reason {
            Some(spent @ (BudgetSteps | BudgetToolCalls | BudgetTokens | BudgetWallClock)) => {
                self.failed(item, spent, why, None);
            }
            // A person said no, or the same request would be refused again.
            None | Some(Refused | InvalidInput) => self.failed(item, Reason::StepFailed, why, None),
            Some(_) => self.failed(item, Reason::StepFailed, why, Some(time)),
        }
    }

    fn failed(&mut self, item: Item, reason: Reason, why: String, retry_from: Option<i64>) {
        self.progress.failed(item, why, retry_from);
        if matches!(self.progress.next(0), Next::Fail(_)) {
            self.reason.get_or_insert(reason);
        }
    }

    fn gives_json(&self, step: usize) -> bool {
        match self.progress.graph().steps[step].spec.target() {
            Some(Target::Agent(name)) => {
                self.definitions.agents.get(name).is_some_and(|agent| agent.output.is_some())
            }
            Some(Target::Workflow(_)) => true,
            None => false,
        }
    }
}
