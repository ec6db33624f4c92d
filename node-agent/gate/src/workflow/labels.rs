//! The label of a workflow's inputs and of each step's result.
//!
//! An expression can disguise what it reads, and a condition tells of it, so a step takes the labels
//! of all that it mentions, with their findings as provenance. A step that mentions nothing
//! sensitive stays at its own class, however high the rest of the run has gone.

use std::sync::Arc;

use aedile_policies::Label;
use aedile_workflows::Reads;

use crate::Perimeter;

pub(super) struct Labels {
    /// What the run was started at. Nothing in it is lower.
    start: Label,
    inputs: Source,
    steps: Vec<Source>,
    /// The policy that the sources were scanned under.
    scanned: Option<Arc<Perimeter>>,
    /// Every label in the run's journal, joined.
    pub recorded: Label,
}

#[derive(Default)]
struct Source {
    entered: Label,
    texts: Vec<String>,
    /// `entered`, with what the rules in force find in `texts`.
    label: Option<Label>,
}

impl Labels {
    pub fn new(start: Label, inputs: String, steps: usize) -> Self {
        Self {
            inputs: Source { texts: vec![inputs], ..Source::default() },
            steps: (0..steps).map(|_| Source::default()).collect(),
            scanned: None,
            recorded: start.clone(),
            start,
        }
    }

    /// Takes in something that decides the step's result, or is part of it.
    pub fn add(&mut self, step: usize, label: &Label, text: Option<String>) {
        let source = &mut self.steps[step];
        source.entered.join(&label.fixed());
        source.texts.extend(text);
        source.label = None;
    }

    /// What has been recorded of the step.
    pub fn entered(&self, step: usize) -> &Label {
        &self.steps[step].entered
    }

    /// The label of a value that was made from `reads`.
    pub fn of(&mut self, reads: &Reads, perimeter: &Arc<Perimeter>) -> Label {
        if !self.scanned.as_ref().is_some_and(|scanned| Arc::ptr_eq(scanned, perimeter)) {
            self.steps.iter_mut().chain([&mut self.inputs]).for_each(|source| source.label = None);
            self.scanned = Some(perimeter.clone());
        }
        let mut label = self.start.clone();
        label.add_source("default", perimeter.policy.rules.default_class, false);
        if reads.inputs {
            label.join(self.inputs.label(perimeter));
        }
        reads.steps.iter().for_each(|step| label.join(self.steps[*step].label(perimeter)));
        label
    }

    /// The label of all that the run has seen, under the rules in force.
    pub fn whole(&mut self, perimeter: &Arc<Perimeter>) -> Label {
        let mut label = self.of(&Reads { inputs: true, steps: (0..self.steps.len()).collect() }, perimeter);
        label.join(&self.recorded);
        label
    }
}

impl Source {
    fn label(&mut self, perimeter: &Perimeter) -> &Label {
        self.label.get_or_insert_with(|| {
            let mut label = self.entered.clone();
            self.texts.iter().for_each(|text| label.join(&perimeter.classifier.label(text)));
            label.fixed()
        })
    }
}
