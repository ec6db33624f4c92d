//! One term, and what may stand between and around its letters.

use std::ops::Range;

use crate::classify::{
    decode::{fold::Fold, rewrite::Rewrite},
    index::{Around, Block, Index},
};

/// The most bytes of letters and digits in a term.
pub(super) const MAX_LETTERS: usize = 256;
/// The most bytes between two words of a match: room for a line break and its indentation.
const MAX_GAP: usize = 48;
/// Below this, two short words on two lines spell a term by chance too often.
const MIN_LETTERS_TO_WRAP: usize = 6;
/// Symbols that belong to a name when they open or close it, as in `C++` or `#4711`.
const SIGNIFICANT: &[u8] = b"+#$@";

pub(super) struct Term {
    pub rule: usize,
    /// Each run of other characters, after how many bytes of letters.
    gaps: Vec<(usize, Box<[u8]>)>,
}

impl Term {
    /// The term's letters and digits, folded and in lower case, and the rest of it.
    pub fn parse(term: &str, rule: usize) -> Result<(Vec<u8>, Self), &'static str> {
        let folded = Fold::Joining.apply(term);
        let bytes = folded.as_bytes();
        let (mut letters, mut gaps) = (Vec::with_capacity(bytes.len()), Vec::new());
        let mut at = 0;
        let mut add = |word: Range<usize>| {
            if word.start > at {
                gaps.push((letters.len(), bytes[at..word.start].into()));
            }
            at = word.end;
            letters.extend(bytes[word].iter().map(u8::to_ascii_lowercase));
        };
        Index::new(&folded).for_each_word(&mut add);
        add(bytes.len()..bytes.len());
        match letters.len() {
            0 => Err("has no letter or digit; use a pattern to match symbols"),
            1..=MAX_LETTERS => Ok((letters, Self { rule, gaps })),
            _ => Err("is longer than 256 bytes; keep its most distinctive part"),
        }
    }

    /// The span of the term, if `words`, which have its letters, are parted in a way that it allows.
    pub fn spelt_by(&self, text: &[u8], words: &[Range<usize>]) -> Option<Range<usize>> {
        let length = words.iter().map(Range::len).sum();
        let mut letters = 0;
        for [left, right] in words.array_windows() {
            letters += left.len();
            let gap = &text[left.end..right.start];
            let fits = gap.len() <= MAX_GAP
                && match self.gap_after(letters) {
                    [] => splits_word(gap, &text[left.clone()], &text[right.clone()], length),
                    own => gap.iter().all(|byte| parts_words(*byte) || own.contains(byte)),
                };
            if !fits {
                return None;
            }
        }

        let (start, end) = (words.first()?.start, words.last()?.end);
        let (opening, closing) = (self.gap_after(0), self.gap_after(length));
        let significant = |byte: &&u8| SIGNIFICANT.contains(byte);
        let opening = &opening[opening.len() - opening.iter().rev().take_while(significant).count()..];
        let closing = &closing[..closing.iter().take_while(significant).count()];
        (text[..start].ends_with(opening) && text[end..].starts_with(closing))
            .then(|| start - opening.len()..end + closing.len())
    }

    /// After how many bytes of letters each gap comes.
    pub fn word_starts(&self) -> impl Iterator<Item = usize> {
        self.gaps.iter().map(|(after, _)| *after)
    }

    fn gap_after(&self, letters: usize) -> &[u8] {
        self.gaps.iter().find(|(after, _)| *after == letters).map_or(&[], |(_, gap)| gap)
    }
}

/// White space, the joiners of names and URLs, and what Markdown, mail and comments put at a line's edge.
fn parts_words(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b".-_+/*>#".contains(&byte)
}

/// Whether `gap` can fall inside one of a term's words. A plain space cannot: "now here" is not "Nowhere".
fn splits_word(gap: &[u8], left: &[u8], right: &[u8], length: usize) -> bool {
    let is_single = |word: &[u8]| word.iter().filter(|&&byte| byte & 0xc0 != 0x80).count() == 1;
    let in_number = left.last().into_iter().chain(right.first()).any(u8::is_ascii_digit);
    match gap {
        [] | [b'.' | b'-'] => true,
        [b' ' | b'+'] | b". " if is_single(left) && is_single(right) => true,
        [b' ' | b'+'] | b" - " => in_number,
        _ => {
            let hyphenated = gap.strip_prefix(b"-");
            let wrap = hyphenated.unwrap_or(gap);
            wrap.iter().all(|&byte| byte.is_ascii_whitespace() || b">+".contains(&byte))
                && wrap.iter().filter(|&&byte| byte == b'\n').count() == 1
                && (hyphenated.is_some() || in_number || length >= MIN_LETTERS_TO_WRAP)
        }
    }
}

/// Most of the words whose gap from the word before is none that [`splits_word`] accepts: those after a plain
/// space, unless a digit touches it or both words may be single characters.
pub(super) fn surely_apart(at: Around) -> u64 {
    const LONGEST_CHARACTER: usize = 4;
    let letter = |block: &Block| block.letter;
    let lettered = |block: &Block| block.letter | block.foreign;
    let is_long = at.runs::<2>(letter)
        | at.runs::<{ LONGEST_CHARACTER + 1 }>(|block| block.foreign & !block.cut)
        | at.behind::<2>(letter) & at.behind::<3>(letter);
    at.behind::<2>(lettered) & at.following(|block| block.space) & lettered(at.here) & is_long
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_gap_that_splits_a_word_is_taken_for_one_that_cannot(text in "([ab7я中𐐨]{1,3}( | | |[-. +\n]{0,3})){0,80}") {
            let mut words = Vec::new();
            Index::new(&text).for_each_word_marked(surely_apart, |word, is_apart| words.push((word, is_apart)));
            for [(left, _), (right, is_apart)] in words.array_windows() {
                let [gap, left, right] =
                    [left.end..right.start, left.clone(), right.clone()].map(|span| &text.as_bytes()[span]);
                prop_assert!(!(*is_apart && splits_word(gap, left, right, MAX_LETTERS)));
            }
        }
    }
}
