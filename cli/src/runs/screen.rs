//! Keeps a run's progress and its answer in order on a terminal, though they arrive by different ways.

use aedile_ledger::api::LiveText;

use crate::output;

#[derive(Default)]
pub struct Screen {
    /// The last entry that got a line of progress.
    reached: u32,
    /// The latest model call that has said something, and what it has said without a gap.
    step: u32,
    said: String,
    /// How much of that has been shown.
    shown: usize,
    is_mid_line: bool,
}

impl Screen {
    /// Makes way for the line of entry `seq`, which `print` writes.
    pub fn progress(&mut self, seq: u32, print: impl FnOnce()) {
        self.end_line();
        print();
        self.reached = seq;
        self.show();
    }

    pub fn hear(&mut self, LiveText { step, offset, text }: LiveText) {
        if step.seq > self.step {
            (self.step, self.said, self.shown) = (step.seq, String::new(), 0);
        }
        if (step.seq, offset) == (self.step, self.said.len() as u64) {
            self.said += &text;
            self.show();
        }
    }

    /// Completes the answer, and says whether it did. It does not if something else was shown last.
    pub fn complete(&mut self, answer: &str) -> bool {
        let is_begun = self.shown > 0 && answer.starts_with(&self.said[..self.shown]);
        let completes = is_begun && (self.reached == self.step || self.shown == answer.len());
        if completes {
            answer.clone_into(&mut self.said);
            self.show();
        }
        self.end_line();
        completes
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            output::piece("\n");
        }
    }

    fn show(&mut self) {
        if self.reached == self.step && self.shown < self.said.len() {
            output::piece(&output::text(&self.said[self.shown..]));
            (self.shown, self.is_mid_line) = (self.said.len(), !self.said.ends_with('\n'));
        }
    }
}
