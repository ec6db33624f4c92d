//! A Python workflow's journal, folded: the calls that it made, and their answers in the order they came.

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::{Definitions, StepState};
use aedile_ledger::{Entry, Event, Payload, Reason, Record, RunId, entry::Submitted};
use aedile_policies::Label;
use serde_json::{Value, json};

use super::call::{Call, Request};
use crate::{
    Ended, Perimeter,
    state::{Unreadable, parse},
    workflow::child::output,
};

pub(super) struct State {
    pub definitions: Definitions,
    pub inputs: String,
    /// Whether another run started this one, and will read its answer as JSON.
    pub is_nested: bool,
    pub calls: Vec<Call>,
    /// Each with the number of its call.
    answers: Vec<(usize, Ended)>,
    /// By child, the number of its call.
    pub open: BTreeMap<RunId, usize>,
    /// By call.
    gives_json: Vec<bool>,
    pub reported: BTreeMap<String, StepState>,
    /// Of the journal's labels, and of what has been found in the texts so far.
    label: Label,
    /// The policy under which the inputs and so many answers have been scanned.
    scanned: Option<(Arc<Perimeter>, usize)>,
}

impl State {
    pub fn fold(records: &[Record]) -> Result<Self, Unreadable> {
        let (first, rest) = records.split_first().ok_or(Unreadable)?;
        let event = first.entry().map_err(|_| Unreadable)?.event;
        let Event::Submitted { class, origin, .. } = &event else { return Err(Unreadable) };
        let Submitted { text, workflow: Some(definitions), .. } = parse(first.payload())? else {
            return Err(Unreadable);
        };
        let mut label = event.label().map(Label::fixed).unwrap_or_default();
        class.iter().for_each(|class| label.add_source("run", *class, false));
        let mut state = Self {
            definitions,
            inputs: text,
            is_nested: origin.as_ref().is_some_and(|origin| origin.parent.is_some()),
            calls: Vec::new(),
            answers: Vec::new(),
            open: BTreeMap::new(),
            gives_json: Vec::new(),
            reported: BTreeMap::new(),
            label,
            scanned: None,
        };
        for record in rest {
            state.apply(&record.entry().map_err(|_| Unreadable)?, record.payload())?;
        }
        Ok(state)
    }

    pub fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        if let Some(label) = entry.event.label() {
            self.label.join(&label.fixed());
        }
        match &entry.event {
            Event::Spawned(spawn) => {
                let submitted: Submitted = parse(payload)?;
                self.open.insert(spawn.child, self.calls.len());
                self.gives_json.push(submitted.workflow.is_some() || submitted.agent.output.is_some());
                self.calls.push(Call::recorded(spawn, submitted).ok_or(Unreadable)?);
            }
            Event::Joined { child, label } => {
                self.answers.push((self.open.remove(child).ok_or(Unreadable)?, Ended::read(label, payload)?));
            }
            Event::Progress { step, .. } => drop(self.reported.insert(step.name.clone(), step.state)),
            Event::Stopped(stop) if stop.class > self.label.class() => {
                self.label.add_source("earlier", stop.class, false)
            }
            Event::Stopped(_) | Event::Resumed { .. } | Event::Answered { .. } => {}
            _ => return Err(Unreadable),
        }
        Ok(())
    }

    /// The `nth` answer to have come, as the SDK takes it, and the number of its call.
    pub fn answer(&self, nth: usize) -> Option<(usize, Value)> {
        let (call, ended) = self.answers.get(nth)?;
        let declined =
            self.is_question(*call) && matches!(ended.reason, Some(Reason::Refused | Reason::Unanswered));
        Some((
            *call,
            match output(ended, self.gives_json[*call]) {
                Ok(output) => json!({"call": call, "output": output}),
                Err(error) => json!({"call": call, "error": error, "declined": declined}),
            },
        ))
    }

    pub fn is_question(&self, call: usize) -> bool {
        matches!(self.calls[call].request, Request::Ask { .. })
    }

    /// The label of whatever the code says. It can disguise all that it was given, so findings count as
    /// provenance.
    pub fn label(&mut self, perimeter: &Arc<Perimeter>) -> Label {
        let known =
            self.scanned.take().filter(|(known, _)| Arc::ptr_eq(known, perimeter)).map(|(_, count)| count);
        let texts = self.answers[known.unwrap_or(0)..].iter().map(|(_, ended)| ended.text.as_str());
        for text in texts.chain(known.is_none().then_some(self.inputs.as_str())) {
            self.label.join(&perimeter.classifier.label(text).fixed());
        }
        self.label.add_source("default", perimeter.policy.rules.default_class, false);
        self.scanned = Some((perimeter.clone(), self.answers.len()));
        self.label.clone()
    }

    /// Takes in a text that the code made up.
    pub fn said(&mut self, text: &str, perimeter: &Perimeter) {
        self.label.join(&perimeter.classifier.label(text).fixed());
    }

    pub fn recorded(&self) -> &Label {
        &self.label
    }
}
