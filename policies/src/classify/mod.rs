//! Finds what a policy's classification rules describe, in text and in paths.
//!
//! A [`Classifier`] is compiled once from the rules. `scan` shows a text to three kinds of matcher
//! (`detectors`, `terms` and `patterns`), first as it stands and then as each encoding in `decode`
//! reads it, and maps what they find back to the bytes of the original. The matchers share an `index`
//! of the text, so that none of them has to look at every byte.

pub(crate) mod decode;
mod detectors;
pub(crate) mod index;
mod paths;
mod patterns;
mod scan;
mod terms;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
    sync::Arc,
};

use aedile_crds::{Class, ClassificationRule};
use sha2::{Digest, Sha256};

use self::{
    detectors::Detectors,
    paths::Paths,
    patterns::Patterns,
    scan::{Matchers, Source},
    terms::Terms,
};
use crate::Label;

/// A rule, with what the classifier cannot look up for itself.
#[derive(Clone)]
pub struct RuleSource {
    /// Names the rule in causes and errors.
    pub id: String,
    pub rule: ClassificationRule,
    /// The lines of the Secret that `termsFrom` names. Blank ones are ignored.
    pub extra_terms: Vec<String>,
}

/// Something in a text that a rule describes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Bytes of the original text, on character boundaries.
    pub span: Range<usize>,
    /// The rule and the part of it that matched, such as `RULE:iban`, `RULE:pattern` or `RULE:term`.
    pub cause: Arc<str>,
    /// What was found, for use in a placeholder.
    pub kind: Arc<str>,
    pub class: Class,
    pub sealed: bool,
}

/// An item of a rule that cannot be compiled. It never quotes the item, which may be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("rule {rule}: {field}[{index}] {problem}")]
pub struct RuleError {
    pub rule: String,
    /// `patterns`, `paths`, `terms` or `termsFrom`.
    pub field: &'static str,
    pub index: usize,
    pub problem: &'static str,
}

/// What a match means under one rule.
struct Meaning {
    cause: Arc<str>,
    kind: Arc<str>,
    class: Class,
    sealed: bool,
}

impl Meaning {
    fn new(source: &RuleSource, kind: &str) -> Self {
        Self {
            cause: format!("{}:{kind}", source.id).into(),
            kind: kind.into(),
            class: source.rule.class,
            sealed: source.rule.sealed,
        }
    }
}

/// A set of rules, compiled.
pub struct Classifier {
    matchers: Matchers,
    /// Several rules may name one detector, which still runs once.
    meanings: BTreeMap<Source, Vec<Meaning>>,
    paths: Vec<(Paths, Meaning)>,
    fingerprint: String,
}

impl Classifier {
    pub fn new(sources: &[RuleSource]) -> Result<Self, RuleError> {
        let mut meanings = BTreeMap::<_, Vec<_>>::new();
        let mut patterns = Patterns::default();
        let mut terms = terms::Builder::default();
        let mut paths = Vec::new();
        for (number, source) in sources.iter().enumerate() {
            let rule = &source.rule;
            source.each("patterns", &rule.patterns, |pattern| patterns.add(pattern, number))?;
            source.each("terms", &rule.terms, |term| terms.add(term, number))?;
            source.each("termsFrom", &source.extra_terms, |term| terms.add(term, number))?;
            let mut globs = Paths::default();
            source.each("paths", &rule.paths, |glob| globs.add(glob))?;

            paths.push((globs, Meaning::new(source, "path")));
            meanings.insert(Source::Pattern(number), vec![Meaning::new(source, "pattern")]);
            meanings.insert(Source::Term(number), vec![Meaning::new(source, "term")]);
            for &detector in rule.detectors.iter().collect::<BTreeSet<_>>() {
                let meaning = Meaning::new(source, detector.name());
                meanings.entry(Source::Detector(detector)).or_default().push(meaning);
            }
        }
        let detectors = Detectors::new(sources.iter().flat_map(|source| &source.rule.detectors).copied());
        let matchers = Matchers { detectors, terms: Terms::from(terms), patterns };
        let rules: Vec<_> =
            sources.iter().map(|source| (&source.id, &source.rule, &source.extra_terms)).collect();
        let digest =
            Sha256::digest(serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), rules)).unwrap_or_default());
        Ok(Self { matchers, meanings, paths, fingerprint: hex::encode(&digest[..8]) })
    }

    /// Two classifiers that have the same find the same. It is made from the rules, so it is material.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Everything that the rules find in `text`, in order of position. Findings may overlap.
    pub fn findings(&self, text: &str) -> Vec<Finding> {
        let hits = self.matchers.scan(text);
        let mut findings = Vec::with_capacity(hits.len());
        for hit in hits {
            findings.extend(self.meanings[&hit.source].iter().map(|meaning| Finding {
                span: hit.span.clone(),
                cause: meaning.cause.clone(),
                kind: meaning.kind.clone(),
                class: meaning.class,
                sealed: meaning.sealed,
            }));
        }
        findings
    }

    /// The label that the findings in `text` give. It has no provenance.
    pub fn label(&self, text: &str) -> Label {
        let mut sources: Vec<_> = self.matchers.scan(text).into_iter().map(|hit| hit.source).collect();
        sources.sort_unstable();
        sources.dedup();
        let mut label = Label::default();
        for meaning in sources.iter().flat_map(|source| &self.meanings[source]) {
            label.add_finding(&meaning.cause, meaning.class, meaning.sealed);
        }
        label
    }

    /// The provenance that path rules give to a resolved path such as `/FOLDER/a/b`.
    pub fn label_path(&self, path: &str) -> Label {
        let path = paths::comparable(path);
        let mut label = Label::default();
        for (_, meaning) in self.paths.iter().filter(|(globs, _)| globs.matches(&path)) {
            label.add_source(&meaning.cause, meaning.class, meaning.sealed);
        }
        label
    }
}

impl RuleSource {
    /// Compiles each item of one field, and says which one failed.
    fn each(
        &self,
        field: &'static str,
        items: &[String],
        mut compile: impl FnMut(&str) -> Result<(), &'static str>,
    ) -> Result<(), RuleError> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            compile(item).map_err(|problem| RuleError { rule: self.id.clone(), field, index, problem })
        })
    }
}

// Terms and patterns are material, so neither type prints them.
impl fmt::Debug for RuleSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuleSource").field("id", &self.id).finish_non_exhaustive()
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classifier").finish_non_exhaustive()
    }
}
