//! A run's entries, one line each.

use aedile_crds::Class;
use aedile_ledger::{Entry, Event, entry::Answer};

use crate::{
    output::{DIM, line, paint},
    words,
};

const WIDEST_CLASS: usize = Class::Confidential.name().len();

#[derive(Default)]
pub struct Timeline {
    /// The highest class so far.
    class: Option<Class>,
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
            Event::Submitted { agent, by, .. } => {
                (format!("submitted to {} by {}", line(agent), line(by)), false)
            }
            Event::Result { failure: Some(failure), .. } => (words::failure(*failure), true),
            Event::Result { label, .. } if rose => {
                (format!("class raised by {}", words::raised_by(label)), true)
            }
            Event::Result { usage: Some(usage), .. } => {
                (format!("result ({} tokens in, {} out)", usage.input, usage.output), false)
            }
            Event::Stopped(stop) => {
                let why = stop.reason.map(|reason| format!(": {}", reason.message()));
                let by = stop.by.as_deref().map(|by| format!(" by {}", line(by)));
                (format!("{}{}", words::phase(stop.phase), why.or(by).unwrap_or_default()), false)
            }
            Event::Resumed { by } => (format!("resumed by {}", line(by)), true),
            Event::Answered { by, answer: Answer::Done } => (format!("{} says it was done", line(by)), true),
            Event::Answered { by, answer: Answer::Redo } => {
                (format!("{} says to do it again", line(by)), true)
            }
            event => match words::decision(event) {
                Some((subject, outcome)) => (format!("{subject} {outcome}"), true),
                None => (event.kind().to_owned(), false),
            },
        };
        let number = paint(DIM, format_args!("{:>3}", entry.seq.unwrap_or_default()));
        let padding = " ".repeat(WIDEST_CLASS - class.map_or(0, |class| class.name().len()));
        (format!("{number}  {}{padding}  {text}", class.map(words::class).unwrap_or_default()), notable)
    }
}
