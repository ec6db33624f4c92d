//! Replacing pieces of a text, and finding the way back.

use std::{borrow::Cow, ops::Range};

/// A list of replacements that can be produced again, so no table of offsets is kept: most texts have no
/// findings, and those that do are walked a second time.
pub(crate) trait Rewrite {
    /// Calls `edit` with each piece to replace and its replacement, from left to right.
    fn edits(&self, text: &str, edit: impl FnMut(Range<usize>, &str));

    fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut rewritten = String::new();
        let mut copied = 0;
        self.edits(text, |piece, replacement| {
            if copied == 0 {
                rewritten.reserve(text.len());
            }
            rewritten.push_str(&text[copied..piece.start]);
            match *replacement.as_bytes() {
                // Nearly always the case, and far quicker than a copy of unknown length.
                [byte] => rewritten.push(char::from(byte & 0x7f)),
                _ => rewritten.push_str(replacement),
            }
            copied = piece.end;
        });
        if copied == 0 {
            return Cow::Borrowed(text);
        }
        rewritten.push_str(&text[copied..]);
        Cow::Owned(rewritten)
    }

    /// Turns spans of `self.apply(text)` into spans of `text` that cover all they came from.
    fn map_back<'a>(&self, text: &str, spans: impl Iterator<Item = &'a mut Range<usize>>) {
        let (mut starts, mut ends): (Vec<_>, Vec<_>) = spans.map(|s| (&mut s.start, &mut s.end)).unzip();
        if starts.is_empty() {
            return;
        }
        starts.sort();
        ends.sort();
        let (mut starts, mut ends) = (starts.into_iter().peekable(), ends.into_iter().peekable());

        // Where the last edit ended, before and after rewriting.
        let (mut old, mut new) = (0, 0);
        self.edits(text, |piece, replacement| {
            let from = new + (piece.start - old);
            let to = from + replacement.len();
            while let Some(start) = starts.next_if(|start| **start < to) {
                *start = old + ((*start).min(from) - new);
            }
            // An end at `to` waits, and so takes in what was deleted there, such as a combining accent.
            while let Some(end) = ends.next_if(|end| **end < to) {
                *end = if *end > from { piece.end } else { old + (*end - new) };
            }
            (old, new) = (piece.end, to);
        });
        for offset in starts.chain(ends) {
            *offset = old + (*offset - new);
        }
    }
}
