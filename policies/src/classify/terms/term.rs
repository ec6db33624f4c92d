//! One term, and what may stand between and around its letters.

use std::ops::Range;

use crate::classify::{
    decode::{fold::Fold, rewrite::Rewrite},
    index::Index,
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

/// A quick guess at [`splits_word`] for each gap of a text in turn. It never says no wrongly, and it has no
/// branches, which here would cost more than all the tests together.
#[derive(Default)]
pub(super) struct Splits {
    previous_end: usize,
    previous_is_single: bool,
    previous_is_number: bool,
}

impl Splits {
    const NARROW: u8 = 1;
    const WIDE: u8 = 2;
    const BETWEEN_SINGLES: u8 = 4;
    const IN_NUMBER: u8 = 8;

    /// For the first byte of a gap, when the gap may split a word. With no gap, the byte is a word's.
    const ALLOWED: [u8; 256] = {
        let mut table = [0; 256];
        let mut byte = 0;
        while byte < table.len() {
            table[byte] = match byte as u8 {
                b' ' => Self::WIDE | Self::BETWEEN_SINGLES | Self::IN_NUMBER,
                b'.' => Self::NARROW | Self::BETWEEN_SINGLES,
                b'-' | b'+' | b'>' | b'\t'..=b'\r' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | 0x80.. => {
                    u8::MAX
                }
                _ => 0,
            };
            byte += 1;
        }
        table
    };

    #[inline]
    pub fn may_precede(&mut self, text: &[u8], word: &Range<usize>) -> bool {
        let (first, last) = (text[word.start], text[word.end - 1]);
        // At least the length of the first character, which is 1 in ASCII and 2 to 4 outside it.
        let is_single = word.len() <= usize::from([1, 1, 1, 1, 1, 1, 2, 4u8][usize::from(first >> 5)]);
        let found = if word.start - self.previous_end == 1 { Self::NARROW } else { Self::WIDE }
            | (u8::from(is_single & self.previous_is_single) * Self::BETWEEN_SINGLES)
            | (u8::from((first <= b'9') | self.previous_is_number) * Self::IN_NUMBER);
        let allowed = Self::ALLOWED[usize::from(text[self.previous_end])];
        *self =
            Self { previous_end: word.end, previous_is_single: is_single, previous_is_number: last <= b'9' };
        allowed & found != 0
    }
}
