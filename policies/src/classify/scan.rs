//! Shows a text, and what it decodes to, to the matchers.

use std::{borrow::Cow, ops::Range};

use aedile_crds::Detector;
use memchr::memmem;

use super::{
    decode::{
        base64::Decoded,
        escapes::{self, Unescape},
        fold::{Fold, ZERO_WIDTH_SPACE},
        rewrite::Rewrite,
    },
    detectors::Detectors,
    index::Index,
    patterns::Patterns,
    terms::Terms,
};
use crate::redact::placeholders;

/// How many encodings, one inside another, are undone.
const MAX_DEPTH: usize = 4;

/// The matcher behind a hit. The numbers are positions in the list of rules.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Detector(Detector),
    Pattern(usize),
    Term(usize),
}

/// A match, in the bytes of whichever text is at hand.
pub(super) struct Hit {
    pub span: Range<usize>,
    pub source: Source,
}

impl Hit {
    /// A hit in `region`, as a hit in the text that has the region.
    fn within(self, region: &Range<usize>) -> Self {
        Self { span: region.start + self.span.start..region.start + self.span.end, ..self }
    }
}

pub(super) struct Matchers {
    pub detectors: Detectors,
    pub terms: Terms,
    pub patterns: Patterns,
}

impl Matchers {
    /// The hits in `text`, in order. None lies inside another from the same source.
    pub fn scan(&self, text: &str) -> Vec<Hit> {
        if self.detectors.is_empty() && self.terms.is_empty() && self.patterns.is_empty() {
            return Vec::new();
        }
        let blanked = blank_placeholders(text);
        let mut hits = self.scan_encoded(&blanked, MAX_DEPTH);
        if let Cow::Owned(blanked) = &blanked {
            hits.retain(|hit| blanked[hit.span.clone()].bytes().any(|byte| byte != 0));
        }
        tidy(&mut hits);
        hits
    }

    fn scan_encoded(&self, text: &str, depth: usize) -> Vec<Hit> {
        let mut hits = self.scan_rewritten(text, Fold::Joining, |folded| self.scan_folded(folded, depth));
        if !text.is_ascii() {
            // A pattern may spell out the very characters that folding replaces.
            self.find_patterns(text, &mut hits);
            if memmem::find(text.as_bytes(), ZERO_WIDTH_SPACE.as_bytes()).is_some() {
                hits.extend(self.scan_rewritten(text, Fold::Parting, |folded| self.scan_folded(folded, 0)));
            }
        }
        if depth > 0 {
            for region in escapes::escaped_regions(text) {
                let found = self.scan_rewritten(&text[region.clone()], Unescape, |plain| {
                    self.scan_encoded(plain, depth - 1)
                });
                hits.extend(found.into_iter().map(|hit| hit.within(&region)));
            }
        }
        hits
    }

    fn scan_rewritten(&self, text: &str, rewrite: impl Rewrite, scan: impl Fn(&str) -> Vec<Hit>) -> Vec<Hit> {
        let rewritten = rewrite.apply(text);
        let mut hits = scan(&rewritten);
        if let Cow::Owned(_) = rewritten {
            rewrite.map_back(text, hits.iter_mut().map(|hit| &mut hit.span));
        }
        hits
    }

    fn scan_folded(&self, text: &str, depth: usize) -> Vec<Hit> {
        let index = Index::new(text);
        let mut hits = Vec::new();
        self.detectors.find(&index, &mut hits);
        self.terms.find(&index, &mut hits);
        self.find_patterns(text, &mut hits);
        if depth > 0
            && let Some(decoded) = Decoded::from_runs(&index)
        {
            let found = self.scan_encoded(decoded.text(), depth - 1);
            hits.extend(found.into_iter().map(|hit| Hit { span: decoded.origin(hit.span), ..hit }));
        }
        hits
    }

    /// Form encoding writes a space as `+`. Detectors and terms accept either; patterns get a second look.
    fn find_patterns(&self, text: &str, hits: &mut Vec<Hit>) {
        if self.patterns.is_empty() {
            return;
        }
        hits.extend(self.patterns.find(text));
        for region in escapes::form_regions(text) {
            let spaced = text[region.clone()].replace('+', " ");
            hits.extend(self.patterns.find(&spaced).map(|hit| hit.within(&region)));
        }
    }
}

/// Overwrites placeholders with NUL, so that their words are neither findings nor keywords.
fn blank_placeholders(text: &str) -> Cow<'_, str> {
    let mut blanked = String::new();
    for span in placeholders(text) {
        blanked.push_str(&text[blanked.len()..span.start]);
        blanked.extend(span.map(|_| '\0'));
    }
    if blanked.is_empty() {
        return Cow::Borrowed(text);
    }
    blanked.push_str(&text[blanked.len()..]);
    Cow::Owned(blanked)
}

/// Several views often show the same thing, or parts of it.
fn tidy(hits: &mut Vec<Hit>) {
    hits.sort_by_key(|hit| (hit.source, hit.span.start, std::cmp::Reverse(hit.span.end)));
    hits.dedup_by(|next, kept| next.source == kept.source && next.span.end <= kept.span.end);
    hits.sort_by_key(|hit| hit.span.start);
}
