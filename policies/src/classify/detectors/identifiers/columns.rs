//! What the header of a table calls the numbers under it.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::keywords::{self, Mentions};
use crate::classify::index::Index;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A longer cell is a sentence, not the name of a column.
const MAX_NAME: usize = 48;

/// Follows the tables in a text. It only moves forwards, and only when asked about a cell.
pub(super) struct Columns<'a> {
    index: &'a Index<'a>,
    header: Option<Header>,
    /// The line of the last cell asked about, with its line break.
    line: Range<usize>,
    cursor: Cursor,
}

struct Header {
    delimiter: u8,
    columns: Vec<Mentions>,
}

/// A place in a row.
#[derive(Default)]
struct Cursor {
    at: usize,
    column: usize,
    quoted: bool,
}

impl<'a> Columns<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        Self { index, header: None, line: 0..0, cursor: Cursor::default() }
    }

    /// What the header names, if `span` opens a cell under one.
    pub fn header(&mut self, span: &Range<usize>) -> Mentions {
        let text = self.index.bytes();
        if !opens_cell(text, span.start) {
            return Mentions::default();
        }
        self.advance_to(span.start);
        let Some(header) = &self.header else { return Mentions::default() };
        let cursor = &mut self.cursor;
        while cursor.at < span.start {
            cursor.quoted ^= text[cursor.at] == b'"';
            cursor.column += usize::from(text[cursor.at] == header.delimiter && !cursor.quoted);
            cursor.at += 1;
        }
        header.columns.get(cursor.column).copied().unwrap_or_default()
    }

    fn advance_to(&mut self, offset: usize) {
        /// Lines are read one by one, unless there are enough to make a search for a blank one pay.
        const FAR: usize = 1024;
        let text = self.index.bytes();
        if offset > self.line.end + FAR
            && let Some(blank) = memmem::rfind(&text[self.line.end..offset], b"\n\n")
        {
            self.line.end += blank + 1;
        }
        while self.line.end <= offset {
            let start = self.line.end;
            self.line = start..memchr(b'\n', &text[start..]).map_or(text.len(), |len| start + len + 1);
            self.cursor = Cursor { at: start, ..Cursor::default() };
            if text[self.line.clone()].trim_ascii().is_empty() {
                self.header = None;
            } else if !self.line_has_number() {
                self.read_header();
            }
        }
    }

    /// Whether the line has five digits in a row, or more digits than letters: no header does.
    fn line_has_number(&self) -> bool {
        self.line.clone().step_by(64).any(|from| {
            let in_line = u64::MAX >> 64usize.saturating_sub(self.line.end - from);
            let digits = self.index.ahead(from, |block| block.digit) & in_line;
            let letters = || self.index.ahead(from, |block| block.letter) & in_line;
            (1..5).fold(digits, |run, step| run & digits >> step) != 0
                || digits.count_ones() > letters().count_ones().max(4)
        })
    }

    fn read_header(&mut self) {
        let line = &self.index.bytes()[self.line.clone()];
        let count = |delimiter: &u8| memchr::memchr_iter(*delimiter, line).count();
        let delimiter = DELIMITERS.into_iter().max_by_key(count).unwrap_or(b',');
        // A table inside a string literal has the literal's opening quote in its first line.
        let (has_quotes, mut quoted) = (count(&b'"') % 2 == 0, false);
        let names = line.split(|&byte| {
            quoted ^= has_quotes && byte == b'"';
            byte == delimiter && !quoted
        });
        let mention = |name: &[u8]| match name.trim_ascii() {
            name if name.len() <= MAX_NAME => keywords::in_label(name),
            _ => Mentions::default(),
        };
        let columns: Vec<_> = names.map(mention).collect();
        if columns.iter().all(|&column| column == Mentions::default()) {
            return;
        }
        match &mut self.header {
            // This may be a row with no numbers in it, so it adds to the header and takes nothing away.
            Some(header) if header.delimiter == delimiter && header.columns.len() == columns.len() => {
                let named = header.columns.iter_mut().zip(columns).filter(|(_, new)| !new.names_other());
                named.for_each(|(old, new)| *old = *old | new);
            }
            header => *header = Some(Header { delimiter, columns }),
        }
    }
}

/// Whether `start` is at the head of a line, of a delimited field or of a JSON value.
pub(super) fn opens_cell(text: &[u8], start: usize) -> bool {
    let padding = text[..start].iter().rev().take(32).take_while(|byte| b" \"'(+".contains(byte)).count();
    matches!(text[..start - padding], [] | [.., b',' | b';' | b'\t' | b'|' | b'\n' | b'['] | [.., b'"', b':'])
}

/// Whether `rest`, which follows a number, opens with a delimiter and not with the punctuation of prose.
pub(super) fn row_continues(rest: &[u8]) -> bool {
    matches!(rest, [b',' | b';' | b'|' | b':', b'!'..=b'~', ..] | [b'\t', ..])
}
