//! What the words around a number call it.

use std::{
    ops::{BitOr, Range},
    sync::LazyLock,
};

use aedile_crds::Detector;
use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{ALL, columns::row_continues};
use crate::classify::index::Index;

/// How many bytes before and after a number are read.
const BEFORE: usize = 56;
const AFTER: usize = 40;

/// Names of numbers that identify no person.
const OTHER_NUMBERS: &[&str] = &[
    "order",
    "ord",
    "invoice",
    "inv",
    "tracking",
    "shipment",
    "serial",
    "sku",
    "isbn",
    "ean",
    "part",
    "ticket",
    "timestamp",
    "commit",
    "bestellung",
    "bestellnummer",
    "rechnung",
    "rechnungsnummer",
    "commande",
    "facture",
    "ordine",
    "fattura",
    "pedido",
    "factura",
    "factuur",
];
/// What may stand between such a name and its number.
const FILLERS: &[&str] = &["", "n", "no", "nr", "num", "number", "numero", "id", "ref", "code", "is", "was"];

/// A keyword this long may open a compound, as in "Telefonnummer".
const MIN_STEM: usize = 7;

/// The kinds of number that some words name.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mentions(u64);

impl Mentions {
    const OTHER: Self = Self(1 << 63);

    fn of(detector: Detector) -> Self {
        Self(1 << detector as u32)
    }

    pub fn names(self, detector: Detector) -> bool {
        self.0 & Self::of(detector).0 != 0
    }

    /// Whether the last words call the number an order number, or the like.
    pub fn names_other(self) -> bool {
        self.0 & Self::OTHER.0 != 0
    }
}

impl BitOr for Mentions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

static KEYWORDS: LazyLock<(AhoCorasick, Vec<Mentions>)> = LazyLock::new(|| {
    let lists = ALL.iter().map(|identifier| (identifier.keywords, Mentions::of(identifier.detector)));
    let (mut spellings, mut meanings) = (Vec::new(), Vec::new());
    for (keywords, mentions) in lists.chain([(OTHER_NUMBERS, Mentions::OTHER)]) {
        for keyword in keywords {
            let joiners: &[_] = if keyword.contains(' ') { &[" ", "", "_", "-", "+", "\n"] } else { &[""] };
            spellings.extend(joiners.iter().map(|joiner| keyword.replace(' ', joiner)));
        }
        meanings.resize(spellings.len(), mentions);
    }
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(spellings);
    (searcher.expect("the keywords are constants"), meanings)
});

/// What the words of a label or a column header name.
pub(super) fn in_label(label: &[u8]) -> Mentions {
    mentions(label, 0..label.len())
}

/// What the words close to the number at `span` call it.
pub(super) fn near(index: &Index, span: &Range<usize>) -> Mentions {
    let text = index.bytes();
    let has_word = |from: usize, len: usize| {
        let letters = index.ahead(from, |block| block.letter) & ((1 << len) - 1);
        letters & letters >> 1 & letters >> 2 != 0
    };
    let mut found = Mentions::default();
    let from = span.start.saturating_sub(BEFORE);
    if has_word(from, span.start - from) {
        let len = lead_in(&text[from..span.start], row_continues(&text[span.end..]));
        found = mentions(text, span.start - len..span.start);
    }
    if has_word(span.end, AFTER) {
        let after = mentions(text, span.end..span.end + afterword(&text[span.end..]));
        found.0 |= after.0 & !Mentions::OTHER.0;
    }
    found
}

/// How much of `before` speaks of what follows: it stops at another field's value and another row.
fn lead_in(before: &[u8], mut in_list: bool) -> usize {
    let (mut colons, mut lines) = (0, 0);
    let belongs = |&&byte: &&u8| {
        match byte {
            b':' | b'=' => colons += 1,
            b'\n' => lines += 1,
            b',' | b';' | b'|' | b'0'..=b'9' => in_list = true,
            _ => {}
        }
        byte != 0 && colons < 2 && (lines == 0 || lines == 1 && !in_list)
    };
    before.iter().rev().take_while(belongs).count()
}

/// How much of `after` speaks of what came before, as in "… is my SSN" or "… (mobile)".
fn afterword(after: &[u8]) -> usize {
    let len =
        after.iter().take(AFTER).take_while(|&&b| b.is_ascii_alphabetic() || b" ('".contains(&b)).count();
    let labels_the_next = matches!(after.get(len), Some(b':' | b'=' | b'+' | b'#' | b'0'..=b'9'));
    if labels_the_next { 0 } else { len }
}

fn mentions(text: &[u8], within: Range<usize>) -> Mentions {
    let (searcher, meanings) = &*KEYWORDS;
    let mut found = Mentions::default();
    for keyword in searcher.find_overlapping_iter(&text[within.clone()]) {
        let (start, end) = (within.start + keyword.start(), within.start + keyword.end());
        let meaning = meanings[keyword.pattern()];
        let is_plural = matches!(text.get(end), Some(b's')) && is_boundary(text, end + 1);
        let is_word =
            is_boundary(text, start) && (is_boundary(text, end) || is_plural || keyword.len() >= MIN_STEM);
        if is_word && (meaning != Mentions::OTHER || is_filler(&text[end..within.end])) {
            found = found | meaning;
        }
    }
    found
}

/// Whether a word, or a part of a name in camel case, may start or end at `at`.
fn is_boundary(text: &[u8], at: usize) -> bool {
    let (Some(before), [after, rest @ ..]) = (text[..at].last(), &text[at..]) else { return true };
    let opens_part = after.is_ascii_uppercase()
        && (before.is_ascii_lowercase() || rest.first().is_some_and(u8::is_ascii_lowercase));
    !before.is_ascii_alphabetic() || !after.is_ascii_alphabetic() || opens_part
}

fn is_filler(between: &[u8]) -> bool {
    let is_known = |word: &[u8]| FILLERS.iter().any(|filler| filler.as_bytes().eq_ignore_ascii_case(word));
    between.split(|byte| b" #:=_.-\"'~".contains(byte)).all(is_known)
}
