//! Placeholders, and getting the values back.

use std::ops::Range;

use aedile_crds::{Class, Detector};
use aedile_policies::{classify::Finding, redact::Mapping};
use proptest::prelude::*;
use serde_json::json;

use crate::{DETECTORS, found, seeded, strings, with};

fn finding(span: Range<usize>, kind: &str) -> Finding {
    Finding { span, cause: "analyzer".into(), kind: kind.into(), class: Class::Confidential, sealed: false }
}

fn redact(mapping: &mut Mapping, text: &str) -> String {
    mapping.redact(text, &DETECTORS.findings(text))
}

#[test]
fn a_value_keeps_its_placeholder_across_calls_and_storage() {
    let mut mapping = Mapping::default();
    assert_eq!(
        redact(&mut mapping, "a@example.com, 123-45-6789, a@example.com"),
        "[REDACTED_EMAIL_1], [REDACTED_US_SSN_2], [REDACTED_EMAIL_1]"
    );
    let mut stored: Mapping = serde_json::from_value(serde_json::to_value(&mapping).unwrap()).unwrap();
    assert_eq!(redact(&mut stored, "b@example.com a@example.com"), "[REDACTED_EMAIL_3] [REDACTED_EMAIL_1]");
    assert_eq!(stored.originals().collect::<Vec<_>>(), ["a@example.com", "b@example.com", "123-45-6789"]);
    assert!(!format!("{stored:?} {:?}", stored.restorer()).contains("example"));
}

#[test]
fn overlapping_findings_become_one_placeholder() {
    let findings = [finding(4..8, "b"), finding(2..6, "PERSON"), finding(3..4, "c"), finding(8..9, "d")];
    assert_eq!(Mapping::default().redact("0123456789", &findings), "01[REDACTED_PERSON_1][REDACTED_D_2]9");
}

#[test]
fn text_that_looks_like_a_placeholder_does_not_draw_out_a_value() {
    let mut mapping = Mapping::default();
    let text = "[REDACTED_EMAIL_2] is not a@example.com";
    let redacted = redact(&mut mapping, text);
    assert_eq!(mapping.restore(&redacted), text);
    assert_eq!(mapping.restore("[REDACTED_EMAIL_9]"), "[REDACTED_EMAIL_9]");
}

#[test]
fn a_placeholder_is_neither_a_finding_nor_a_keyword() {
    let classifier = with(|rule| {
        rule.detectors = Detector::ALL.into();
        rule.terms = strings(&["redacted", "phone 1"]);
        rule.patterns = strings(&[r"[A-Z]+_\d", r"\S{15,}"]);
    });
    assert_eq!(found(&classifier, "[REDACTED_PHONE_1] 4155550132 redacted"), ["redacted"]);
}

#[test]
fn json_is_restored_in_keys_and_at_any_depth() {
    let mut mapping = Mapping::default();
    let value = "a \"b\"\n";
    let placeholder = mapping.redact(value, &[finding(0..value.len(), "PERSON")]);
    let mut arguments = json!({ "to": [{ &placeholder: format!("<{placeholder}>") }], "count": 1 });
    mapping.restore_json(&mut arguments);
    assert_eq!(arguments, json!({ "to": [{ value: format!("<{value}>") }], "count": 1 }));
}

#[test]
fn a_stream_is_held_back_only_while_it_may_be_a_placeholder() {
    let mut restorer = Mapping::default().restorer();
    assert_eq!(restorer.push("see [1] and [RED"), "see [1] and ");
    assert_eq!(restorer.push("UX"), "[REDUX");
    let endless = format!("[REDACTED_{}", "A".repeat(99));
    assert_eq!(restorer.push(&endless), endless);
    assert_eq!((restorer.push("["), restorer.finish()), ("".into(), "[".into()));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn restoring_is_exact_however_the_stream_is_cut(
        text in r"(\[|\]|\[REDACTED_|A_|TEXT_|[12]|\[REDACTED_(A|TEXT)_[123]\]|é|字| ){0,24}",
        spans in prop::collection::vec((0..160usize, 0..12usize, "A|.{0,30}"), 0..6),
        sizes in prop::collection::vec(1..12usize, 1..8),
    ) {
        let findings: Vec<_> = spans.iter().map(|(start, len, kind)| finding(*start..start + len, kind)).collect();
        let mut mapping = Mapping::default();
        let redacted = mapping.redact(&text, &findings);
        prop_assert_eq!(&mapping.restore(&redacted), &text);

        let (mut restorer, mut restored, mut rest) = (mapping.restorer(), String::new(), redacted.as_str());
        for size in sizes.iter().cycle().take(redacted.len()) {
            let piece;
            (piece, rest) = rest.split_at(rest.ceil_char_boundary(*size));
            restored += &restorer.push(piece);
        }
        prop_assert_eq!(restored + &restorer.finish(), text);
    }
}
