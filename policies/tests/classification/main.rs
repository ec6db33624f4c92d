//! The classifier and the redactor, through their public interfaces.

mod accuracy;
mod corpus;
mod detectors;
mod encoded;
mod redaction;
mod rules;

use std::sync::LazyLock;

use aedile_crds::{Class, ClassificationRule, Detector};
use aedile_policies::classify::{Classifier, RuleError, RuleSource};
use proptest::test_runner::{Config, RngSeed};

static DETECTORS: LazyLock<Classifier> = LazyLock::new(|| with(|rule| rule.detectors = Detector::ALL.into()));

fn compile(edit: impl FnOnce(&mut ClassificationRule)) -> Result<Classifier, RuleError> {
    let mut rule = ClassificationRule::new(Class::Confidential);
    edit(&mut rule);
    Classifier::new(&[RuleSource { id: "rule".into(), rule, extra_terms: Vec::new() }])
}

fn with(edit: impl FnOnce(&mut ClassificationRule)) -> Classifier {
    compile(edit).expect("the rule is valid")
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// The text of each finding.
fn found<'a>(classifier: &Classifier, text: &'a str) -> Vec<&'a str> {
    classifier.findings(text).into_iter().map(|finding| &text[finding.span]).collect()
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
