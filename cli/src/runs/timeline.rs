//! A run's entries, one line each.

use aedile_crds::Class;
use aedile_ledger::Entry;
use aedile_words::Teller;

use crate::{
    output::{DIM, paint},
    words,
};

const WIDEST_CLASS: usize = Class::Confidential.name().len();

#[derive(Default)]
pub struct Timeline(Teller);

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
        let (phrase, notable) = self.0.tell(&entry.event);
        let text = words::phrase(&phrase);
        let number = paint(DIM, format_args!("{:>3}", entry.seq.unwrap_or_default()));
        let padding = " ".repeat(WIDEST_CLASS - class.map_or(0, |class| class.name().len()));
        (format!("{number}  {}{padding}  {text}", class.map(words::class).unwrap_or_default()), notable)
    }
}
