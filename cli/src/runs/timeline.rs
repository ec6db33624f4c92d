//! A run's entries, one line each.

use aedile_crds::{Class, Target};
use aedile_ledger::{
    Entry, Event,
    entry::{Origin, Served},
};

use crate::{
    output::{DIM, line, paint},
    words,
};

const WIDEST_CLASS: usize = Class::Confidential.name().len();

#[derive(Default)]
pub struct Timeline {
    /// The highest class so far.
    class: Option<Class>,
    is_workflow: bool,
}

impl Timeline {
    /// A line for what a person who waits for the answer cares about: decisions, failures and a rising class.
    pub fn progress(&mut self, entry: &Entry) -> Option<String> {
        let (line, notable) = self.describe(entry);
        notable.then_some(line)
    }

    pub fn line(&mut self, entry: &Entry) -> String {
        self.describe(entry).0
    }

    fn describe(&mut self, entry: &Entry) -> (String, bool) {
        let class = entry.event.label().map(|label| label.class());
        let rose = self.class.is_some() && class > self.class;
        self.class = self.class.max(class);
        let (text, notable) = match &entry.event {
            Event::Submitted { agent, by, origin, .. } => {
                self.is_workflow = matches!(Target::parse(agent), Target::Workflow(_));
                let from = match origin.as_deref() {
                    Some(Origin { parent: Some(step), .. }) => format!(", from {step}"),
                    Some(Origin { continues: Some(run), .. }) => format!(", continuing {run}"),
                    _ => String::new(),
                };
                (format!("submitted to {} by {}{from}", line(agent), line(by)), false)
            }
            Event::Result { failure: Some(failure), .. } => (words::failure(*failure), true),
            Event::Result { label, .. } if rose => {
                (format!("class raised by {}", words::raised_by(label)), true)
            }
            Event::Result { usage: Some(usage), .. }
            | Event::Served(Served { usage: Some(usage), failure: None, .. }) => {
                (format!("result ({} tokens in, {} out)", usage.input, usage.output), false)
            }
            Event::Stopped(stop) => {
                let why = stop.reason.map(|reason| format!(": {}", reason.message()));
                let by = stop.by.as_deref().map(|by| format!(" by {}", line(by)));
                (format!("{}{}", words::phase(stop.phase), why.or(by).unwrap_or_default()), false)
            }
            Event::Resumed { by } => (format!("resumed by {}", line(by)), true),
            Event::Answered { by, answer } => (words::answered(by, *answer), true),
            Event::Joined { child, .. } => (format!("took in the outcome of {child}"), false),
            Event::Abandoned { child } => (format!("gave up on {child}"), true),
            Event::Progress { step, .. } => (words::progress(step), true),
            Event::Served(Served { failure: Some(failure), .. }) => (words::failure(*failure), true),
            event => match words::decision(event) {
                // A workflow may start thousands of runs, and its steps say how they fare.
                Some((subject, outcome)) => (format!("{subject} {outcome}"), !self.is_workflow),
                None => (event.kind().to_owned(), false),
            },
        };
        let number = paint(DIM, format_args!("{:>3}", entry.seq.unwrap_or_default()));
        let padding = " ".repeat(WIDEST_CLASS - class.map_or(0, |class| class.name().len()));
        (format!("{number}  {}{padding}  {text}", class.map(words::class).unwrap_or_default()), notable)
    }
}
