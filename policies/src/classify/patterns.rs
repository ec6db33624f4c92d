//! Regular expressions from a policy.

use std::ops::Range;

use regex_automata::{Input, meta::Regex, util::syntax};

use super::scan::{Hit, Source};

const MAX_COMPILED_BYTES: usize = 2 << 20;

/// One search is linear, but it may read to the end of the text before it settles on a short match, and
/// doing so for every match is quadratic. So only this many searches see all the rest of the text.
const UNBOUNDED_SEARCHES: usize = 32;
/// How far the later searches read past the first place where a match could end.
const LOOKAHEAD: usize = 512;

/// Each pattern is compiled alone, so that it keeps its literal prefilter and cannot hide another's match.
#[derive(Default)]
pub(super) struct Patterns(Vec<(Regex, Source)>);

impl Patterns {
    pub fn add(&mut self, pattern: &str, rule: usize) -> Result<(), &'static str> {
        let parsed = syntax::parse(pattern).map_err(
            |_| "is not a valid regular expression (look-around and back-references are not supported)",
        )?;
        if parsed.properties().minimum_len() == Some(0) {
            return Err("matches empty text; make it match at least one character");
        }
        let regex = Regex::builder()
            .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)))
            .build_from_hir(&parsed)
            .map_err(|_| "compiles to more than 2 MiB; repeat less, or write [a-z0-9_] for \\w")?;
        self.0.push((regex, Source::Pattern(rule)));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, text: &str) -> impl Iterator<Item = Hit> {
        self.0
            .iter()
            .flat_map(move |&(ref regex, source)| matches(regex, text).map(move |span| Hit { span, source }))
    }
}

fn matches(regex: &Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    (0..).map_while(move |searches| {
        let mut input = Input::new(text).range(at..);
        if searches >= UNBOUNDED_SEARCHES {
            let first_end = regex.search_half(&input.clone().earliest(true))?.offset();
            input.set_end(text.ceil_char_boundary(first_end + LOOKAHEAD));
        }
        let found = regex.search(&input)?;
        at = found.end();
        Some(found.range())
    })
}
