//! Words and phrases from a policy, matched in a time that does not depend on how many there are.
//!
//! The text's words are squeezed together without what parts them, so that `Project Heron`,
//! `project-heron` and `Pro-⏎ject Heron` are the same letters. A `filter` says whether a term may start at
//! a word; only then are the letters looked up, and the `term` asked whether it accepts the gaps.

mod filter;
mod term;

use std::{collections::HashMap, ops::Range};

use self::{
    filter::{CHUNK, Filter, Hash},
    term::{MAX_LETTERS, Term},
};
use super::{
    index::Index,
    scan::{Hit, Source},
};

type ByLetters = HashMap<Box<[u8]>, Vec<Term>>;

#[derive(Default)]
pub(super) struct Builder(ByLetters);

impl Builder {
    pub fn add(&mut self, term: &str, rule: usize) -> Result<(), &'static str> {
        if !term.trim_start_matches('\u{feff}').trim().is_empty() {
            let (letters, term) = Term::parse(term, rule)?;
            self.0.entry(letters.into()).or_insert_with(|| Vec::with_capacity(1)).push(term);
        }
        Ok(())
    }
}

pub(super) struct Terms {
    by_letters: ByLetters,
    filter: Filter,
}

impl From<Builder> for Terms {
    fn from(Builder(by_letters): Builder) -> Self {
        let hashes: Vec<_> = by_letters.keys().flat_map(|letters| Hash::trail(letters)).collect();
        Self { filter: Filter::new(&hashes), by_letters }
    }
}

impl Terms {
    pub fn is_empty(&self) -> bool {
        self.by_letters.is_empty()
    }

    pub fn find(&self, index: &Index, hits: &mut Vec<Hit>) {
        if self.is_empty() {
            return;
        }
        let text = index.bytes();
        let mut words = index.words();
        let mut batch = Batch::new();
        loop {
            let is_last = batch.fill(text, &mut words);
            // Only those words are tried whose longest possible match lies within the batch.
            let ready = if is_last { batch.count } else { batch.settled() };
            for (first, offsets) in batch.offsets.array_windows().take(ready).enumerate() {
                if self.may_start(&batch, offsets) {
                    self.find_from(first, &batch, text, hits);
                }
            }
            if is_last {
                return;
            }
            batch.discard(ready);
        }
    }

    /// Runs for every word, so it has no branches: a term fills a chunk, or ends with this word or the
    /// next, or is so short and so split that it needs a closer look.
    fn may_start(&self, batch: &Batch, &[start, one, two, three]: &[usize; 4]) -> bool {
        let (empty, chunk) = (Hash::default(), batch.chunk(start));
        let ends_at =
            |end: usize| (end - start < CHUNK) & self.filter.may_hold(empty.ending(chunk, end - start));
        self.filter.may_hold(empty.then(chunk)) | ends_at(one) | ends_at(two) | (three - start < CHUNK)
    }

    fn find_from(&self, first: usize, batch: &Batch, text: &[u8], hits: &mut Vec<Hit>) {
        let start = batch.offsets[first];
        let (mut hash, mut hashed) = (Hash::default(), start);
        for last in first..batch.count {
            let end = batch.offsets[last + 1];
            if end - start > MAX_LETTERS {
                return;
            }
            while end - hashed >= CHUNK {
                hash = hash.then(batch.chunk(hashed));
                hashed += CHUNK;
                if !self.filter.may_hold(hash) {
                    return;
                }
            }
            if self.filter.may_hold(hash.ending(batch.chunk(hashed), end - hashed)) {
                for term in self.by_letters.get(&batch.letters[start..end]).into_iter().flatten() {
                    let span = term.spelt_by(text, &batch.words[first..=last]);
                    hits.extend(span.map(|span| Hit { span, source: Source::Term(term.rule) }));
                }
            }
        }
    }
}

/// Some consecutive words of the text, few enough to stay in the fastest cache.
struct Batch {
    count: usize,
    words: [Range<usize>; Self::WORDS],
    /// The words in lower case, with nothing between them.
    letters: [u8; Self::LETTERS + 2 * MAX_LETTERS],
    /// Where each word starts in `letters`. The entry after the last word is where that ends.
    offsets: [usize; Self::WORDS + 3],
}

impl Batch {
    const WORDS: usize = 2 * MAX_LETTERS;
    const LETTERS: usize = 8 * Self::WORDS;
    /// Words are copied in pieces of a fixed size, which is far quicker than by their length.
    const PIECE: usize = 16;

    fn new() -> Self {
        Self { count: 0, words: [const { 0..0 }; _], letters: [0; _], offsets: [0; _] }
    }

    /// Takes words until the batch is full. Returns whether they ran out first.
    fn fill(&mut self, text: &[u8], words: &mut impl Iterator<Item = Range<usize>>) -> bool {
        let (mut count, mut at) = (self.count, self.offsets[self.count]);
        let is_last = loop {
            if count >= Self::WORDS || at >= Self::LETTERS {
                break false;
            }
            let Some(word) = words.next() else { break true };
            // The start of a word too long for any term is enough to keep it from matching.
            let len = word.len().min(MAX_LETTERS + 1);
            match text[word.start..].first_chunk::<{ Self::PIECE }>() {
                Some(piece) if len <= Self::PIECE => {
                    self.letters[at..at + Self::PIECE].copy_from_slice(piece)
                }
                _ => self.letters[at..at + len].copy_from_slice(&text[word.start..][..len]),
            }
            at += len;
            self.words[count] = word;
            count += 1;
            self.offsets[count] = at;
        };
        self.count = count;
        self.offsets[count + 1..count + 3].fill(at + CHUNK);
        self.letters[..at].make_ascii_lowercase();
        is_last
    }

    /// How many words have more letters from their start on than any term has.
    fn settled(&self) -> usize {
        let end = self.offsets[self.count];
        self.offsets[..self.count].partition_point(|start| end - start > MAX_LETTERS)
    }

    fn discard(&mut self, words: usize) {
        let (from, to) = (self.offsets[words], self.offsets[self.count]);
        self.letters.copy_within(from..to, 0);
        self.words[..self.count].rotate_left(words);
        self.count -= words;
        for word in 0..=self.count {
            self.offsets[word] = self.offsets[word + words] - from;
        }
    }

    fn chunk(&self, at: usize) -> u64 {
        self.letters[at..].first_chunk().map_or(0, |chunk| u64::from_le_bytes(*chunk))
    }
}
