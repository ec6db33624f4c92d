//! Measures how much of its source a summary repeats.

use std::collections::HashMap;

use crate::classify::{
    decode::{fold::Fold, rewrite::Rewrite},
    index::Index,
};

/// The most words in a row that `summary` shares with `source`, in time linear in both.
///
/// Words are compared as terms are: without case, accents, invisible characters or the punctuation between
/// them. In a script written without spaces, each character counts as a word.
pub fn longest_quote(source: &str, summary: &str) -> usize {
    let [source, summary] = [source, summary].map(|text| Fold::Joining.apply(text).to_ascii_lowercase());
    let mut runs = Runs::default();
    Index::new(&summary).for_each_word(|word| runs.push(&summary[word]));
    runs.longest_in(&source)
}

/// A suffix automaton: it accepts every run of words in the summary, with at most two states a word.
struct Runs<'a> {
    states: Vec<State<'a>>,
    last: usize,
}

#[derive(Clone, Default)]
struct State<'a> {
    /// The length of the longest run that leads here.
    words: usize,
    /// The state of the longest ending of that run which leads elsewhere.
    shorter: Option<usize>,
    next: HashMap<&'a str, usize>,
}

impl Default for Runs<'_> {
    fn default() -> Self {
        Self { states: vec![State::default()], last: 0 }
    }
}

impl<'a> Runs<'a> {
    fn push(&mut self, word: &'a str) {
        let added = self.states.len();
        let words = self.states[self.last].words + 1;
        self.states.push(State { words, shorter: Some(0), next: HashMap::new() });
        let mut from = Some(std::mem::replace(&mut self.last, added));
        while let Some(state) = from {
            let target = *self.states[state].next.entry(word).or_insert(added);
            if target != added {
                self.states[added].shorter = Some(self.split(state, word, target));
                return;
            }
            from = self.states[state].shorter;
        }
    }

    /// The state whose longest run is that of `state` and then `word`, split off `target` if need be.
    fn split(&mut self, state: usize, word: &'a str, target: usize) -> usize {
        let words = self.states[state].words + 1;
        if self.states[target].words == words {
            return target;
        }
        let copy = self.states.len();
        self.states.push(State { words, ..self.states[target].clone() });
        self.states[target].shorter = Some(copy);
        let mut from = Some(state);
        while let Some(state) = from.filter(|&state| self.states[state].next.get(word) == Some(&target)) {
            self.states[state].next.insert(word, copy);
            from = self.states[state].shorter;
        }
        copy
    }

    fn longest_in(&self, source: &str) -> usize {
        let (mut state, mut matched, mut longest) = (&self.states[0], 0, 0);
        Index::new(source).for_each_word(|word| {
            loop {
                if let Some(&next) = state.next.get(&source[word.clone()]) {
                    (state, matched) = (&self.states[next], matched + 1);
                    break;
                }
                let Some(shorter) = state.shorter else { break };
                state = &self.states[shorter];
                matched = state.words;
            }
            longest = longest.max(matched);
        });
        longest
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::longest_quote;

    #[test]
    fn case_accents_and_punctuation_do_not_hide_a_quote() {
        let source = "The café will be sold, in March, to its manager.";
        assert_eq!(longest_quote(source, "In short: THE CAFE will be so\u{200b}ld -- in\nMarch!"), 7);
        assert_eq!(longest_quote(source, "Nothing shared"), 0);
        assert_eq!(longest_quote("", ""), 0);
    }

    #[test]
    fn a_character_is_a_word_where_there_are_no_spaces() {
        assert_eq!(longest_quote("公司将在三月出售", "据说将在三月完成"), 4);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_trying_every_run(source in "([abc] ){0,40}", summary in "([abc] ){0,20}") {
            let runs = (0..summary.len()).step_by(2).flat_map(|start| {
                (start..=summary.len()).step_by(2).map(move |end| start..end)
            });
            let shared = runs.filter(|run| source.contains(&summary[run.clone()])).map(|run| run.len() / 2);
            prop_assert_eq!(longest_quote(&source, &summary), shared.max().unwrap_or(0));
        }
    }
}
