//! Swaps findings for placeholders, and placeholders back for what they stood for.
//!
//! A [`Mapping`] remembers the swaps of one run. A [`Restorer`] applies it to an answer that arrives in
//! pieces. The mapping holds the very values that were taken out, so it is stored only as a payload.

mod placeholder;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    ops::Range,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::placeholder::placeholders;
use crate::classify::Finding;

/// The value behind each placeholder.
type Values = Arc<BTreeMap<Arc<str>, Arc<str>>>;

/// Placeholders and their values. A value keeps its placeholder for as long as the mapping lives.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Values", into = "Values")]
pub struct Mapping {
    values: Values,
    placeholders: HashMap<Arc<str>, Arc<str>>,
}

impl Mapping {
    /// `text` with a placeholder for each finding, or for each group of findings that overlap.
    ///
    /// Whatever already looks like a placeholder is swapped too, so that restoring gives `text` exactly.
    pub fn redact(&mut self, text: &str, findings: &[Finding]) -> String {
        self.swap(text, findings, placeholders(text).collect())
    }

    /// The same for what a model wrote after reading this mapping's placeholders, which stay as they are.
    pub fn redact_reply(&mut self, text: &str, findings: &[Finding]) -> String {
        let invented = placeholders(text).filter(|span| !self.values.contains_key(&text[span.clone()]));
        self.swap(text, findings, invented.collect())
    }

    fn swap(&mut self, text: &str, findings: &[Finding], look_alikes: Vec<Range<usize>>) -> String {
        // A second classifier's spans are not trusted to fit the text.
        let fit =
            |span: &Range<usize>| text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let mut spans: Vec<_> = findings
            .iter()
            .map(|finding| (fit(&finding.span), &*finding.kind))
            .chain(look_alikes.into_iter().map(|span| (span, "text")))
            .filter(|(span, _)| !span.is_empty())
            .collect();
        spans.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        spans.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });

        let mut redacted = String::with_capacity(text.len());
        let mut copied = 0;
        for (span, kind) in spans {
            redacted.push_str(&text[copied..span.start]);
            copied = span.end;
            redacted.push_str(&self.placeholder(&text[span], kind));
        }
        redacted + &text[copied..]
    }

    /// `text` with the value of each placeholder that this mapping gave out. Others stay as they are.
    pub fn restore(&self, text: &str) -> String {
        restore(&self.values, text)
    }

    /// Restores every string in `value`, keys included.
    pub fn restore_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.restore(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.restore_json(item)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.restore_json(&mut field);
                    fields.insert(self.restore(&key), field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Restores a stream, with the placeholders given out so far.
    pub fn restorer(&self) -> Restorer {
        Restorer { values: self.values.clone(), held: String::new() }
    }

    /// The texts that the placeholders stand for.
    pub fn originals(&self) -> impl Iterator<Item = &str> {
        self.values.values().map(AsRef::as_ref)
    }

    /// The placeholders that were given out since this mapping was `earlier`, if there are any.
    pub fn beyond(&self, earlier: &Self) -> Option<Self> {
        let new = self.values.iter().filter(|(placeholder, _)| !earlier.values.contains_key(*placeholder));
        let new = new.map(|(placeholder, value)| (placeholder.clone(), value.clone()));
        (self.values.len() > earlier.values.len()).then(|| Values::new(new.collect()).into())
    }

    /// Takes in what [`beyond`](Self::beyond) gave.
    pub fn extend(&mut self, Self { values, placeholders }: Self) {
        Arc::make_mut(&mut self.values).extend(Arc::unwrap_or_clone(values));
        self.placeholders.extend(placeholders);
    }

    fn placeholder(&mut self, value: &str, kind: &str) -> Arc<str> {
        if let Some(known) = self.placeholders.get(value) {
            return known.clone();
        }
        let placeholder = Arc::<str>::from(placeholder::format(kind, self.values.len() + 1));
        let value = Arc::<str>::from(value);
        Arc::make_mut(&mut self.values).insert(placeholder.clone(), value.clone());
        self.placeholders.insert(value, placeholder.clone());
        placeholder
    }
}

impl From<Values> for Mapping {
    fn from(values: Values) -> Self {
        let placeholders =
            values.iter().map(|(placeholder, value)| (value.clone(), placeholder.clone())).collect();
        Self { values, placeholders }
    }
}

impl From<Mapping> for Values {
    fn from(mapping: Mapping) -> Self {
        mapping.values
    }
}

/// Restores text that arrives in pieces. It holds back only what may be the start of a placeholder.
pub struct Restorer {
    values: Values,
    held: String,
}

impl Restorer {
    /// The restored text that `piece` settles.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let settled = placeholder::unfinished(&self.held).unwrap_or(self.held.len());
        restore(&self.values, self.held.drain(..settled).as_str())
    }

    /// What was held back when the stream ended.
    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}

fn restore(values: &Values, text: &str) -> String {
    let mut restored = String::with_capacity(text.len());
    let mut copied = 0;
    for span in placeholders(text) {
        if let Some(value) = values.get(&text[span.clone()]) {
            restored.push_str(&text[copied..span.start]);
            restored.push_str(value);
            copied = span.end;
        }
    }
    restored + &text[copied..]
}

// The values are material, so neither type prints them.
impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mapping").field("values", &self.values.len()).finish()
    }
}

impl fmt::Debug for Restorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Restorer").finish_non_exhaustive()
    }
}
