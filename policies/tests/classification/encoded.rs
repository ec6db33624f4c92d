//! Spellings and encodings, and the way back from them to the original bytes.

use std::sync::LazyLock;

use aedile_crds::Detector;
use aedile_policies::{classify::Classifier, redact::Mapping};
use base64::prelude::*;
use proptest::prelude::*;

use crate::{
    DETECTORS,
    corpus::encodings::{ENCODINGS, SPELLINGS, json, mime, percent},
    found, seeded, strings, with,
};

const IBAN: &str = "DE89 3704 0044 0532 0130 00";

#[test]
fn every_spelling_in_every_encoding_is_found_and_redacted_away() {
    let classifier = with(|rule| {
        rule.detectors = Detector::ALL.into();
        rule.terms = strings(&["Projet Héron", "Große Straße", "Мария Иванова"]);
    });
    let values = [IBAN, "4111 1111 1111 1111", "123-45-6789", "+44 20 7946 0958", "rené@example.com"];
    for value in values.into_iter().chain(["Projet Héron", "Große Straße", "Мария Иванова"]) {
        for (spelling, spell) in SPELLINGS {
            for (encoding, encode) in ENCODINGS {
                let text = encode(&format!("Voilà, “{}” – à demain", spell(value)));
                let findings = classifier.findings(&text);
                assert!(!findings.is_empty(), "{value}, {spelling}, {encoding}: {text}");
                let redacted = Mapping::default().redact(&text, &findings);
                assert_eq!(classifier.findings(&redacted), [], "{value}, {spelling}, {encoding}: {redacted}");
            }
        }
    }
}

#[test]
fn a_span_is_the_identifier_as_it_was_written() {
    for (spelling, spell) in SPELLINGS {
        let written = spell(IBAN);
        assert_eq!(found(&DETECTORS, &format!("ﬁn ½ é {written} é")), [&written], "{spelling}");
        let text = percent(&format!("é {written} é"));
        assert_eq!(found(&DETECTORS, &text).last(), Some(&percent(&written).as_str()), "{spelling}");
    }
    let escaped = r"\ud835\udfcf23\u002d45\u20116789";
    assert_eq!(found(&DETECTORS, &format!(r"\u00e9\n{escaped}\n")), [escaped]);
}

#[test]
fn base64_is_read_at_any_alignment_and_spans_its_whole_run() {
    for junk in ["", "x", "xy", "xyz"] {
        for binary in 0..3 {
            let bytes = [&[0xff, 0, 0x80][..=binary], IBAN.as_bytes(), &[0, 0xfe]].concat();
            let run = junk.to_owned() + &BASE64_STANDARD.encode(bytes);
            assert_eq!(found(&DETECTORS, &format!("data: {run}, more")), [&run]);
        }
    }
    let wrapped = mime(&format!("{} {IBAN} {}", "a".repeat(45), "b".repeat(90)));
    assert_eq!(found(&DETECTORS, &format!("Body:\n\n{wrapped}\nEnd")), [wrapped.trim_end()]);
}

#[test]
fn base64_values_on_adjacent_lines_or_in_a_path_are_read_apart() {
    let card = BASE64_STANDARD.encode("378282246310005");
    assert_eq!(found(&DETECTORS, &format!("{card}\n{card}\n{card}")).len(), 1);
    let ssn = BASE64_URL_SAFE_NO_PAD.encode("123-45-6789");
    assert_eq!(found(&DETECTORS, &format!("GET /user/{ssn}/edit")).len(), 1);
}

#[test]
fn four_layers_are_undone_and_a_fifth_is_not() {
    let nested = |layers| (0..layers).fold(IBAN.to_owned(), |text, _| BASE64_STANDARD.encode(text));
    assert_eq!(found(&DETECTORS, &nested(4)).len(), 1);
    assert_eq!(found(&DETECTORS, &nested(5)).len(), 0);
    assert_eq!(found(&DETECTORS, &json(&json(&percent(&percent(IBAN))))).len(), 1);
}

#[test]
fn an_escape_is_read_wherever_it_is_in_a_long_text() {
    let line = "Nothing to see on this line.\n";
    for lines in 0..24 {
        let text = [line.repeat(lines), percent(IBAN), "\n".into()].concat().repeat(3);
        assert_eq!(found(&DETECTORS, &text), [percent(IBAN), percent(IBAN), percent(IBAN)]);
    }
}

const FRAGMENTS: &[&str] = &[
    IBAN,
    "4111",
    "123-45-6789",
    "0",
    "00",
    "44",
    "+",
    "(",
    ")",
    " ",
    "-",
    ".",
    ",",
    "\"",
    "\n",
    "\\",
    "\\n",
    "\\u",
    "d83d",
    "%",
    "%C3",
    "%A9",
    "%25",
    "@",
    "a",
    "Z",
    "example.com",
    "é",
    "\u{301}",
    "\u{200b}",
    "ﷺ",
    "한",
    "字",
    "１",
    "SGVyb24",
    "=",
    "ssn",
    "sk-",
    "eyJ",
    "iban",
    "Heron",
    "[REDACTED_A_1]",
    "-----BEGIN PRIVATE KEY-----",
    "\0",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn any_text_gives_ordered_spans_on_character_boundaries(
        parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..40),
    ) {
        static ALL: LazyLock<Classifier> = LazyLock::new(|| with(|rule| {
            rule.detectors = Detector::ALL.into();
            rule.terms = strings(&["Heron", "한", "a a", "الله"]);
            rule.patterns = strings(&["Z.", "[^ -~]"]);
        }));
        let text = parts.concat();
        let findings = ALL.findings(&text);
        prop_assert!(findings.is_sorted_by_key(|finding| finding.span.start));
        for finding in findings {
            prop_assert!(text.get(finding.span).is_some_and(|found| !found.is_empty()));
        }
    }
}
