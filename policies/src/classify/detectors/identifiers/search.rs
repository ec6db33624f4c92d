//! Finds where an identifier may start in a text, and weighs what each judgement says.

use std::collections::BTreeSet;

use aedile_crds::Detector;

use super::{
    ALL, Claim, Evidence, Identifier,
    columns::{self, Columns},
    keywords::{self, Mentions},
    national,
    reading::{self, Reading},
};
use crate::classify::{
    index::{Around, Block, Index},
    scan::{Hit, Source},
};

/// The identifiers that some rule names.
pub struct Identifiers(Vec<&'static Identifier>);

impl Identifiers {
    pub fn new(named: &BTreeSet<Detector>) -> Self {
        Self(ALL.iter().copied().filter(|identifier| named.contains(&identifier.detector)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, index: &Index, hits: &mut Vec<Hit>) {
        if self.is_empty() {
            return;
        }
        let text = index.bytes();
        let mut search = Search::new(&self.0, index, hits);
        for digit in index.positions(|at| at.starts(|block| block.digit)) {
            if is_promising(index, digit) {
                starts_near(text, digit, |start| search.try_at(start));
            }
        }
        // An Italian fiscal code may have no digit at all.
        let long_words =
            |at: Around| at.starts(Block::alphanumeric) & at.here.letter & at.runs::<16>(Block::alphanumeric);
        for start in index.positions(long_words) {
            if !text.get(start + 16).is_some_and(u8::is_ascii_alphanumeric) {
                search.try_at(start);
            }
        }
        search.finish();
    }
}

/// Passes over years, prices and most other numbers in prose.
fn is_promising(index: &Index, digit: usize) -> bool {
    const NEAR: u64 = (1 << 40) - 1;
    let [digits, letters] =
        [index.ahead(digit, |block| block.digit), index.ahead(digit, |block| block.letter)];
    // The date in an Italian fiscal code, such as 85T10, may have more letters in place of its digits.
    let is_italian_date = letters & 0b100 != 0 && (digits | letters) & 0b11111 == 0b11111;
    (digits & NEAR).count_ones() >= 6 || is_italian_date
}

/// Calls `start` where an identifier may begin whose first digit is at `digit`.
fn starts_near(text: &[u8], digit: usize, mut start: impl FnMut(usize)) {
    let before = &text[..digit];
    match before {
        [.., b'0'..=b'9', b'.'] => return,
        [.., b'0'..=b'9', b',' | b';' | b' ' | b'\t' | b'\n'] => return start(digit),
        _ => {}
    }
    // NIE, IBAN and NINO, and the Italian fiscal code open with one, two and six letters.
    let mut letters = 0;
    for (at, &byte) in before.iter().enumerate().rev().take(reading::MAX_GAP + 6) {
        if byte.is_ascii_alphabetic() {
            letters += 1;
            let opens_word = !before[..at].last().is_some_and(u8::is_ascii_alphanumeric);
            let follows_name = at >= 4 && before[at - 4..at].eq_ignore_ascii_case(b"iban");
            if matches!(letters, 1 | 2 | 6) && (opens_word || follows_name) {
                start(at);
            }
        }
        if letters == 6 || !byte.is_ascii_alphabetic() && !reading::may_be_in_gap(byte) {
            break;
        }
    }
    // Digits may also be joined to their keyword, as in `BSN111222333`.
    let joined = before.iter().rev().take(3).take_while(|byte| byte.is_ascii_alphabetic()).count();
    if joined == 0 || joined == 3 {
        start(digit);
    }
}

/// One pass over one text.
struct Search<'a> {
    identifiers: &'a [&'static Identifier],
    index: &'a Index<'a>,
    hits: &'a mut Vec<Hit>,
    reading: Reading<'a>,
    columns: Columns<'a>,
    /// For each shape of word, how many cells open with one, and the plausible identifiers among them.
    cells: [(usize, Vec<Hit>); reading::SHAPES],
}

impl<'a> Search<'a> {
    fn new(identifiers: &'a [&'static Identifier], index: &'a Index<'a>, hits: &'a mut Vec<Hit>) -> Self {
        Self {
            identifiers,
            index,
            hits,
            reading: Reading::new(index.bytes()),
            columns: Columns::new(index),
            cells: [const { (0, Vec::new()) }; _],
        }
    }

    fn try_at(&mut self, start: usize) {
        let text = self.index.bytes();
        if !self.reading.read(start) {
            return;
        }
        let reading = &self.reading;
        let cell = columns::opens_cell(text, start).then(|| reading.shape());
        if let Some(shape) = cell {
            self.cells[shape].0 += 1;
        }
        let is_joined = reading.digits() > 0 && text[..start].last().is_some_and(u8::is_ascii_alphabetic);

        for identifier in self.identifiers {
            let Some(Claim { span, evidence }) = (identifier.judge)(reading) else { continue };
            let evidence = if is_joined { Evidence::Weak } else { evidence };
            let mentions = match evidence {
                Evidence::Conclusive => Mentions::default(),
                _ => self.columns.header(&span) | keywords::near(self.index, &span),
            };
            let (is_named, is_other) = (mentions.names(identifier.detector), mentions.names_other());
            // An NHS number is grouped like a North American phone number.
            let is_twin = match identifier.detector {
                Detector::GbNhs => mentions.names(Detector::Phone),
                Detector::Phone => {
                    mentions.names(Detector::GbNhs) && reading.number(10).is_some_and(national::is_nhs_number)
                }
                _ => false,
            };
            let hit = Hit { span, source: Source::Detector(identifier.detector) };
            match (evidence, cell) {
                (Evidence::Weak, _) if !is_named || is_other => {}
                _ if is_named => self.hits.push(hit),
                _ if is_other || is_twin => {}
                (Evidence::Plausible, Some(shape)) => self.cells[shape].1.push(hit),
                _ => self.hits.push(hit),
            }
        }
    }

    fn finish(self) {
        const TABLE: usize = 8;
        for (cells, plausible) in self.cells {
            if cells < TABLE || plausible.len() * 3 >= cells {
                self.hits.extend(plausible);
            }
        }
    }
}
