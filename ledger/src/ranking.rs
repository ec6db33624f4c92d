//! Full-text search over notes: their words, and BM25. It is here, and not in either database's own
//! index, so that both stores rank alike and a ledger that is moved needs no new index.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_segmentation::UnicodeSegmentation;

use crate::Digest;

const SATURATION: f64 = 1.2;
const LENGTH_BIAS: f64 = 0.75;
/// Longer ones are encoded data, and would not fit an index.
const LONGEST_WORD: usize = 128;

/// How often each word occurs, whatever its case and accents.
pub(crate) fn words(text: &str) -> BTreeMap<String, u32> {
    let plain: String = text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect();
    let parts = plain.unicode_words().flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    let mut counts = BTreeMap::new();
    for word in parts.filter(|word| (1..=LONGEST_WORD).contains(&word.len())) {
        *counts.entry(word.to_owned()).or_default() += 1;
    }
    counts
}

/// One of the query's words in one note.
pub(crate) struct Posting {
    pub note: Digest,
    pub times: u32,
    pub length: u32,
    pub weight: u32,
}

/// The size of all that is searched.
#[derive(Default)]
pub(crate) struct Corpus {
    pub notes: u64,
    pub words: u64,
}

/// The notes, best first, from the postings of each word of a query.
pub(crate) fn rank(corpus: &Corpus, by_word: &[Vec<Posting>]) -> Vec<Digest> {
    let average = corpus.words.max(1) as f64 / corpus.notes.max(1) as f64;
    let mut scores = HashMap::<Digest, f64>::new();
    for postings in by_word {
        let having = postings.len() as f64;
        let rarity = (((corpus.notes as f64 - having).max(0.0) + 0.5) / (having + 0.5)).ln_1p();
        for Posting { note, times, length, weight } in postings {
            let damping = SATURATION * (1.0 - LENGTH_BIAS + LENGTH_BIAS * f64::from(*length) / average);
            let frequency = f64::from(*times) / (f64::from(*times) + damping);
            *scores.entry(*note).or_default() += rarity * frequency * (1.0 + f64::from(*weight) / 100.0);
        }
    }
    let mut ranked: Vec<_> = scores.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.0.cmp(&b.0.0)));
    ranked.into_iter().map(|(note, _)| note).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_ignore_case_accents_and_punctuation() {
        let found = words("L'Été: fee_cap=4200, \"ete\" OR* 東京");
        let found: Vec<_> = found.iter().map(|(word, times)| (word.as_str(), *times)).collect();
        assert_eq!(
            found,
            [("4200", 1), ("cap", 1), ("ete", 2), ("fee", 1), ("l", 1), ("or", 1), ("京", 1), ("東", 1)]
        );
    }
}
