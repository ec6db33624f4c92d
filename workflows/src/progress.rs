//! One run of a graph. Asking what is next changes nothing; only the facts that it is told do, so
//! telling it the same facts again after a crash gives the same state. No call looks at every step or item.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::Duration,
};

use aedile_crds::{StepState, StepStatus};
use serde_json::{Value, json};

use crate::{
    Graph,
    expression::{Data, Scope, data},
};

pub const MAX_ITEMS: usize = 10_000;
const DEFAULT_PARALLELISM: u32 = 8;
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// One item of a step. A step without `forEach` has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub step: usize,
    pub index: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next<'a> {
    /// All that the step waits for has finished.
    Open(usize),
    Start(Item),
    /// For an item to end, or until this time, when a retry is due.
    Wait(Option<i64>),
    Succeed,
    Fail(&'a Failed),
}

/// What a step's `when` and `forEach` came to.
#[derive(Clone, Debug, PartialEq)]
pub enum Opening {
    Skip,
    Once,
    Each(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failed {
    pub item: Item,
    pub why: String,
}

pub struct Progress {
    graph: Graph,
    inputs: Data,
    steps: Vec<StepRun>,
    /// What `steps.NAME` is, once the step has finished.
    results: Vec<Option<Data>>,
    ready: BTreeSet<usize>,
    /// The steps that have an item to start, and room for it.
    startable: BTreeSet<usize>,
    /// By the time at which each is due, in milliseconds since 1970.
    retries: BTreeSet<(i64, Item)>,
    unfinished: usize,
    failed: Option<Failed>,
}

#[derive(Default)]
struct StepRun {
    state: StepState,
    waits: usize,
    /// The number of items, and of those that have been started, have succeeded and have failed.
    count: usize,
    started: usize,
    succeeded: usize,
    failed: usize,
    items: Vec<Value>,
    outputs: Vec<Value>,
    errors: BTreeMap<usize, String>,
    /// For each item that has failed and not ended: how often, and when its retry is due.
    attempts: BTreeMap<usize, (u32, i64)>,
}

impl Progress {
    /// `inputs` have been accepted by the graph's schema.
    pub fn new(graph: Graph, inputs: Value) -> Self {
        let steps: Vec<_> = graph
            .steps
            .iter()
            .map(|step| StepRun { waits: step.waits_for.len(), ..StepRun::default() })
            .collect();
        Self {
            inputs: data(inputs),
            results: steps.iter().map(|_| None).collect(),
            ready: (0..steps.len()).filter(|step| steps[*step].waits == 0).collect(),
            startable: BTreeSet::new(),
            retries: BTreeSet::new(),
            unfinished: steps.len(),
            failed: None,
            steps,
            graph,
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn next(&self, now: i64) -> Next<'_> {
        match (&self.failed, self.ready.first(), self.retries.first(), self.startable.first()) {
            (Some(failed), ..) => Next::Fail(failed),
            (_, Some(&step), ..) => Next::Open(step),
            (.., Some(&(due, item)), _) if due <= now => Next::Start(item),
            (.., Some(&step)) => Next::Start(Item { step, index: self.steps[step].started }),
            _ if self.unfinished == 0 => Next::Succeed,
            (.., retry, None) => Next::Wait(retry.map(|(due, _)| *due)),
        }
    }

    /// Evaluates the step's `when` and `forEach`.
    pub fn opening(&self, step: usize) -> Result<Opening, String> {
        let (step, scope) = (&self.graph.steps[step], [("inputs", &self.inputs)]);
        let scope = Scope { variables: &scope, steps: &self.results };
        match step
            .when
            .as_ref()
            .map(|when| when.render(&scope))
            .transpose()
            .map_err(|why| format!("when: {why}"))?
        {
            None | Some(Value::Bool(true)) => {}
            Some(Value::Bool(false)) => return Ok(Opening::Skip),
            Some(_) => return Err("when: it must give true or false".into()),
        }
        let Some(for_each) = &step.for_each else { return Ok(Opening::Once) };
        match for_each.render(&scope).map_err(|why| format!("forEach: {why}"))? {
            Value::Array(items) if items.len() <= MAX_ITEMS => Ok(Opening::Each(items)),
            Value::Array(_) => {
                Err(format!("forEach: it may give at most {MAX_ITEMS} items; use `aedile batch`"))
            }
            _ => Err("forEach: it must give a list".into()),
        }
    }

    /// The item's message, inputs, arguments or question.
    pub fn request(&self, Item { step, index }: Item) -> Result<Value, String> {
        let item = data(self.steps[step].items.get(index).cloned().unwrap_or_default());
        let variables = [("inputs", &self.inputs), ("item", &item), ("index", &data(index.into()))];
        self.graph.steps[step].request.render(&Scope { variables: &variables, steps: &self.results })
    }

    pub fn output(&self) -> Result<Value, String> {
        self.graph.output.render(&Scope { variables: &[("inputs", &self.inputs)], steps: &self.results })
    }

    pub fn status(&self, step: usize) -> StepStatus {
        let (spec, run) = (&self.graph.steps[step].spec, &self.steps[step]);
        let counted = |count: usize| if spec.for_each.is_some() { count as u32 } else { 0 };
        StepStatus {
            name: spec.name.clone(),
            state: run.state,
            items: counted(run.count),
            succeeded: counted(run.succeeded),
            failed: counted(run.failed),
        }
    }

    /// Like the other facts, this gives None, and changes nothing, if it cannot have happened.
    pub fn opened(&mut self, step: usize, opening: Opening) -> Option<()> {
        self.ready.take(&step)?;
        let run = &mut self.steps[step];
        let asks = self.graph.steps[step].spec.ask.is_some();
        run.state = if asks { StepState::Waiting } else { StepState::Running };
        match opening {
            Opening::Skip => run.state = StepState::Skipped,
            Opening::Once => run.count = 1,
            Opening::Each(items) => (run.count, run.items) = (items.len(), items),
        }
        run.outputs = vec![Value::Null; run.count];
        self.review(step);
        Some(())
    }

    pub fn started(&mut self, item: Item) -> Option<()> {
        let run = self.steps.get_mut(item.step)?;
        if item.index == run.started && self.startable.contains(&item.step) {
            run.started += 1;
            self.review(item.step);
        } else {
            self.retries.take(&(run.attempts.get(&item.index)?.1, item))?;
        }
        Some(())
    }

    /// The item must have been started, and not have ended since.
    pub fn succeeded(&mut self, Item { step, index }: Item, output: Value) {
        let run = &mut self.steps[step];
        run.attempts.remove(&index);
        run.outputs[index] = output;
        run.succeeded += 1;
        self.review(step);
    }

    /// `retry_from` is the time of the failure, or None if another attempt would be of no use.
    pub fn failed(&mut self, item: Item, why: String, retry_from: Option<i64>) {
        let (spec, run) = (&self.graph.steps[item.step].spec, &mut self.steps[item.step]);
        let failures = run.attempts.remove(&item.index).map_or(0, |(failures, _)| failures);
        if let Some(now) = retry_from.filter(|_| failures < spec.retries) {
            let first = spec.retry_delay.map_or(DEFAULT_RETRY_DELAY, |span| span.0);
            let due = now.saturating_add((first.as_millis() << failures).try_into().unwrap_or(i64::MAX));
            run.attempts.insert(item.index, (failures + 1, due));
            self.retries.insert((due, item));
            return;
        }
        run.failed += 1;
        if spec.continue_on_error {
            run.errors.insert(item.index, why);
            self.review(item.step);
        } else {
            run.state = StepState::Failed;
            self.failed.get_or_insert(Failed { item, why });
        }
    }

    /// Notes whether the step can start another item, or has finished.
    fn review(&mut self, step: usize) {
        let (declared, run) = (&self.graph.steps[step], &mut self.steps[step]);
        let ended = run.succeeded + run.failed;
        // An item that waits for its retry keeps its place, so a failing service is not asked faster.
        let has_room =
            run.started - ended < declared.spec.parallelism.unwrap_or(DEFAULT_PARALLELISM) as usize;
        if run.started < run.count && has_room {
            self.startable.insert(step);
        } else {
            self.startable.remove(&step);
        }
        if ended < run.count || run.state == StepState::Failed {
            return;
        }

        let mut outputs = mem::take(&mut run.outputs);
        let output;
        (run.state, output) = match (run.state, &declared.for_each) {
            (StepState::Skipped, _) => (StepState::Skipped, Value::Null),
            (_, Some(_)) => (StepState::Succeeded, Value::Array(outputs)),
            (_, None) if run.failed > 0 => (StepState::Failed, Value::Null),
            (_, None) => (StepState::Succeeded, outputs.pop().unwrap_or_default()),
        };
        let errors = mem::take(&mut run.errors)
            .into_iter()
            .map(|(index, why)| json!({"index": index, "message": why}));
        let mut result = json!({"state": run.state, "errors": errors.collect::<Value>()});
        result["output"] = output;
        run.items = Vec::new();
        self.results[step] = Some(data(result));
        self.unfinished -= 1;
        for &later in &declared.awaited_by {
            self.steps[later].waits -= 1;
            self.ready.extend((self.steps[later].waits == 0).then_some(later));
        }
    }
}
