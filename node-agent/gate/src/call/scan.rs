//! What is found in a request, and the request with that taken out.

use std::{collections::BTreeMap, ops::Range};

use aedile_policies::{
    Label,
    classify::{Classifier, Finding},
    redact::Mapping,
};
use serde::de::IgnoredAny;

use super::body::{Body, walk};

/// A string up to this long is also read beside its key, which may be what makes it an identifier.
const SHORT_BYTES: usize = 128;

/// What second classifiers found, by the number of the string that it is in.
pub(super) type Entities = BTreeMap<usize, Vec<Finding>>;

/// Each string is classified as the text that it stands for. The rest, keys and numbers, is classified as JSON.
pub(super) fn findings(classifier: &Classifier, body: &Body) -> Label {
    let (mut label, mut outline) = (Label::default(), String::with_capacity(256));
    for (name, value) in body.fields() {
        outline.extend(["\"", name, "\":"]);
        let mut copied = 0;
        walk(name, value, |text| {
            label.join(&classifier.label(&text.read()));
            if text.bytes() > SHORT_BYTES {
                outline.extend([&value.get()[copied..text.span.start], "\"\""]);
                copied = text.span.end;
            }
        });
        outline.extend([&value.get()[copied..], ","]);
    }
    label.join(&classifier.label(&outline));
    label
}

/// Only strings are redacted. A finding in a key or a number stays, and is found again.
pub(super) fn redacted(classifier: &Classifier, body: &Body, entities: &Entities) -> Option<(Body, Mapping)> {
    let (mut mapping, mut numbers, mut intact) = (Mapping::default(), 0.., true);
    let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let body = body.rewritten(|text| {
        let plain = text.read();
        let mut found = classifier.findings(&plain);
        found.extend(entities.get(&numbers.next()?).into_iter().flatten().cloned());
        let redacted = Some(mapping.redact(&plain, &found)).filter(|redacted| *redacted != plain)?;
        intact &= text.key() != "arguments" || is_json(&redacted) || !is_json(&plain);
        Some(redacted)
    })?;
    intact.then_some((body, mapping))
}

/// A request's strings as one text, so that a second classifier is asked once.
pub(super) struct Prose {
    pub text: String,
    /// Where each string is in it.
    places: Vec<Range<usize>>,
}

impl Prose {
    pub fn of(body: &Body) -> Self {
        let mut prose = Self { text: String::new(), places: Vec::new() };
        body.texts(|text| {
            let start = prose.text.len();
            prose.text.push_str(&text.read());
            prose.places.push(start..prose.text.len());
            prose.text.push_str("\n\n");
        });
        prose
    }

    /// Adds the part of `finding` that lies in each string.
    pub fn divide(&self, finding: &Finding, entities: &mut Entities) {
        let first = self.places.partition_point(|place| place.end <= finding.span.start);
        let touched = self
            .places
            .iter()
            .enumerate()
            .skip(first)
            .take_while(|(_, place)| place.start < finding.span.end);
        for (number, place) in touched {
            let span =
                finding.span.start.saturating_sub(place.start)..finding.span.end.min(place.end) - place.start;
            entities.entry(number).or_default().push(Finding { span, ..finding.clone() });
        }
    }
}
