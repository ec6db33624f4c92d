//! Words and phrases from a policy, matched in a time that does not depend on how many there are.
//!
//! Terms are compared without what parts their words, so that `Project Heron`,
//! `project-heron` and `Pro-⏎ject Heron` are the same letters. A `filter` says whether a term may end with
//! a word; only then are the letters looked up, and the `term` asked whether it accepts the gaps.

mod filter;
mod term;

use std::{collections::HashMap, ops::Range};

use self::{
    filter::{CHUNK, Chunk, Filter, Hash},
    term::{MAX_LETTERS, Term, surely_apart},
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
    /// The trail of each term, and its last words while they are shorter than a chunk.
    filter: Filter,
    /// The last one to eight bytes of each term: whatever a split may leave as the last word.
    endings: Filter,
}

impl From<Builder> for Terms {
    fn from(Builder(by_letters): Builder) -> Self {
        let (mut hashes, mut endings) = (Vec::new(), Vec::new());
        for (letters, terms) in &by_letters {
            hashes.extend(Hash::trail(letters));
            endings.extend((1..=letters.len().min(CHUNK)).map(|len| Hash::of_ending(letters, len)));
            let last_words = terms.iter().flat_map(Term::word_starts).map(|start| &letters[start..]);
            hashes.extend(last_words.filter(|words| words.len() < CHUNK).flat_map(Hash::trail));
        }
        Self { filter: Filter::new(&hashes), endings: Filter::new(&endings), by_letters }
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
        let mut recent = Recent { words: [const { 0..0 }; _], count: 0 };
        index.for_each_word_marked(surely_apart, |word, is_apart| {
            // A branch here would cost more than all the rest.
            let filter = [&self.endings, &self.filter][usize::from(is_apart)];
            let may_end = filter.may_hold(Hash::of_ending(&text[..word.end], word.len()));
            recent.push(word);
            if may_end {
                self.find_ending(&recent, text, hits);
            }
        });
    }

    /// Finds the terms that end with the latest word, going back for as long as the filter allows.
    #[inline(never)]
    fn find_ending(&self, recent: &Recent, text: &[u8], hits: &mut Vec<Hit>) {
        let (mut hash, mut chunk, mut len) = (Hash::default(), Chunk::default(), 0);
        for (earlier, word) in recent.latest_first().enumerate() {
            if len + word.len() > MAX_LETTERS {
                return;
            }
            let mut end = word.end;
            while end > word.start {
                let (held, taken) = (len % CHUNK, (end - word.start).min(CHUNK - len % CHUNK));
                let letters = Chunk::ending(&text[..end]).last(taken);
                chunk = if held == 0 { letters } else { letters.followed_by(chunk, held) };
                (len, end) = (len + taken, end - taken);
                if len % CHUNK == 0 {
                    hash = hash.then(chunk);
                    if !self.filter.may_hold(hash) {
                        return;
                    }
                }
            }
            if len % CHUNK == 0 || self.filter.may_hold(hash.then(chunk)) {
                self.look_up(recent.latest_first().take(earlier + 1).rev(), text, hits);
            }
        }
    }

    fn look_up(&self, words: impl Iterator<Item = Range<usize>> + Clone, text: &[u8], hits: &mut Vec<Hit>) {
        let (mut letters, mut len) = ([0; MAX_LETTERS], 0);
        for word in words.clone() {
            letters[len..len + word.len()].copy_from_slice(&text[word.clone()]);
            len += word.len();
        }
        letters[..len].make_ascii_lowercase();
        if let Some(terms) = self.by_letters.get(&letters[..len]) {
            let words: Vec<_> = words.collect();
            for term in terms {
                hits.extend(
                    term.spelt_by(text, &words).map(|span| Hit { span, source: Source::Term(term.rule) }),
                );
            }
        }
    }
}

/// The latest words, as many as a term can be split into.
struct Recent {
    words: [Range<usize>; MAX_LETTERS],
    count: usize,
}

impl Recent {
    fn push(&mut self, word: Range<usize>) {
        self.words[self.count % MAX_LETTERS] = word;
        self.count += 1;
    }

    fn latest_first(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator + Clone {
        let kept = self.count.saturating_sub(MAX_LETTERS)..self.count;
        kept.rev().map(|number| self.words[number % MAX_LETTERS].clone())
    }
}
