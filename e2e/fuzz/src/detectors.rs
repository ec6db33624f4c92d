//! The classifier with its decoders, and redaction.

use std::sync::LazyLock;

use aedile_crds::{Class, ClassificationRule, Detector};
use aedile_policies::{
    classify::{Classifier, RuleSource},
    redact::Mapping,
};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Target, seeds, text_pieces};

const IBAN: &str = "DE89 3704 0044 0532 0130 00";

static CLASSIFIER: LazyLock<Classifier> = LazyLock::new(|| {
    let rule = ClassificationRule {
        detectors: Detector::ALL.into(),
        terms: ["Projet Héron", "Große Straße", "한"].map(String::from).into(),
        patterns: vec![r"\bM-\d{4}\b".into()],
        ..ClassificationRule::new(Class::Confidential)
    };
    Classifier::new(&[RuleSource { id: "rule".into(), rule, extra_terms: Vec::new() }]).unwrap()
});

/// Findings fit the text and agree with its label, redaction is undone exactly, and no text hides what is
/// on a line after it.
pub const DETECTORS: Target = Target {
    seeds: || {
        // The detectors' tests have a sample of everything that they find, and of what only looks like it.
        let samples = include_str!("../../../policies/tests/classification/detectors.rs").lines();
        let samples = samples.filter_map(|line| Some(line.split_once('"')?.1.rsplit_once('"')?.0));
        seeds(samples.flat_map(|text| {
            [text.to_owned(), BASE64_STANDARD.encode(text), text.replace(' ', "%20").replace('-', "\u{2011}")]
        }))
    },
    check: |input| {
        let text = &*String::from_utf8_lossy(input);
        let findings = CLASSIFIER.findings(text);
        assert!(findings.is_sorted_by_key(|finding| finding.span.start));
        assert!(
            findings.iter().all(|finding| text.get(finding.span.clone()).is_some_and(|it| !it.is_empty()))
        );
        let causes = CLASSIFIER.label(text).causes;
        assert!(causes.keys().all(|cause| findings.iter().any(|finding| *finding.cause == *cause)));
        assert!(findings.iter().all(|finding| causes.contains_key(&*finding.cause)));

        let mut mapping = Mapping::default();
        let redacted = mapping.redact(text, &findings);
        assert_eq!(mapping.restore(&redacted), text);
        let mut restorer = mapping.restorer();
        let streamed: String = text_pieces(&redacted).map(|piece| restorer.push(piece)).collect();
        assert_eq!(streamed + &restorer.finish(), text);

        let planted = if input.len() % 2 == 0 { IBAN.to_owned() } else { BASE64_STANDARD.encode(IBAN) };
        let around = format!("{text}\nTo: {planted}, now.\n{text}");
        assert!(
            !mapping.redact(&around, &CLASSIFIER.findings(&around)).contains(&format!("\nTo: {planted},"))
        );
        Some(())
    },
};
