//! Terms, patterns and paths, and what a rule makes of a match.

use aedile_crds::{Class, ClassificationRule, Detector};
use aedile_policies::classify::{Classifier, RuleSource};
use base64::prelude::*;
use proptest::prelude::*;

use crate::{compile, found, seeded, strings, with};

fn terms(terms: &[&str]) -> Classifier {
    with(|rule| rule.terms = strings(terms))
}

fn patterns(patterns: &[&str]) -> Classifier {
    with(|rule| rule.patterns = strings(patterns))
}

#[test]
fn a_term_matches_however_its_words_are_parted() {
    let classifier = terms(&["Project Heron", "ACME", "47110815", "O'Neill & Sons, Ltd.", "C++"]);
    for written in [
        "PROJECT  heron",
        "project_heron",
        "ProjectHeron",
        "Pro-\nject\n  // Heron",
        "Project** Heron",
        "A.C.M.E",
        "a c m e",
        "4711 0815",
        "O’Neill & Sons Ltd",
        "c++",
    ] {
        assert_eq!(found(&classifier, &format!("See {written}™ now")), [written]);
    }
    assert_eq!(found(&classifier, "the\u{200b}ACME\u{200b}file"), ["ACME"]);
    assert_eq!(found(&classifier, "k=QUNNRSBJbmM= and"), ["QUNNRSBJbmM="]);
}

#[test]
fn a_term_may_be_split_at_any_letter() {
    for term in ["Heronry", "Kingfisherhouse", "Цапельник", "471108"] {
        let classifier = terms(&[term]);
        let spaced = term.chars().map(String::from).collect::<Vec<_>>().join(" ");
        assert_eq!(found(&classifier, &spaced), [&spaced]);
        for (at, _) in term.char_indices().skip(1) {
            for gap in ["-", ".", "\n", "-\n", " \r\n> ", "\t\n", "+\n++"] {
                let written = [&term[..at], gap, &term[at..]].concat();
                assert_eq!(found(&classifier, &format!("of {written}, or")), [&written]);
            }
        }
    }
}

#[test]
fn a_term_matches_whole_words_only() {
    let classifier = terms(&["Heron", "Nowhere", "Project Heron", "C++", "Иван", "Asa"]);
    let text = "Herons, acheron, now here, her on, project; (x) herón2, plan C, Иванова, as\na";
    assert_eq!(found(&classifier, text), [""; 0]);
}

#[test]
fn a_term_matches_in_scripts_without_spaces() {
    let classifier = terms(&["苍鹭计划", "ガラス", "สมชาย", "김수", "Heron"]);
    let text = "关于苍鹭计划的Heron报告、ｶﾞﾗｽの件 คุณสมชายครับ 김수는 김숙은 カラス";
    assert_eq!(found(&classifier, text), ["苍鹭计划", "Heron", "ｶﾞﾗｽ", "สมชาย", "김수"]);
}

#[test]
fn each_of_many_terms_from_a_secret_is_found() {
    let name = |number: usize| format!("Client {number:x} Holdings");
    let extra_terms = (0..20_000).map(|number| name(2 * number)).chain([" \r".into()]).collect();
    let rule = ClassificationRule::new(Class::Restricted);
    let classifier = Classifier::new(&[RuleSource { id: "names".into(), rule, extra_terms }]).unwrap();
    let text = (0..40_000).map(name).collect::<Vec<_>>().join("; ");
    assert_eq!(found(&classifier, &text), (0..20_000).map(|number| name(2 * number)).collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    /// With dashes, any gap is allowed, so a term matches wherever some words in a row have its letters.
    #[test]
    fn terms_agree_with_trying_every_run_of_words(
        term in "[ab]{1,18}|a{240,256}",
        words in prop::collection::vec("[ab]{1,4}|a{1,20}|a{250,260}", 0..700),
    ) {
        let text = words.join("-");
        let (mut expected, mut start) = (Vec::new(), 0);
        for first in 0..words.len() {
            let mut run = String::new();
            for (gaps, word) in words[first..].iter().enumerate() {
                run += word;
                if run.len() >= term.len() {
                    expected.extend((run == term).then_some(start..start + run.len() + gaps));
                    break;
                }
            }
            start += words[first].len() + 1;
        }
        let spans: Vec<_> = terms(&[&term]).findings(&text).into_iter().map(|finding| finding.span).collect();
        prop_assert_eq!(spans, expected);
    }
}

#[test]
fn a_pattern_sees_the_text_as_written_and_as_decoded() {
    let classifier = patterns(&[r"MATTER-\d{4}", r"Société \d+"]);
    let encoded = BASE64_STANDARD.encode("re MATTER-1234");
    for written in [
        "MATTER-1234",
        "ＭＡＴＴＥＲ‑12\u{200b}34",
        "MATTER%2D1234",
        &encoded,
        "Société 12",
        "Soci%C3%A9t%C3%A9+12",
    ] {
        assert_eq!(found(&classifier, &format!("({written})")), [written]);
    }
    assert_eq!(found(&classifier, "matter-1234"), [""; 0]);
}

#[test]
fn a_pattern_that_looks_far_ahead_still_gives_every_match() {
    // Each search of an ordinary iterator would read all the rest of this text.
    assert_eq!(patterns(&[".*[^A-Z]|[A-Z]"]).findings(&"A".repeat(20_000)).len(), 20_000);
    assert_eq!(found(&patterns(&[r"K-\d+"]), &"K-123456 ".repeat(100)), ["K-123456"; 100]);
}

#[test]
fn an_error_names_the_item_and_never_quotes_it() {
    let errors = [
        (compile(|rule| rule.patterns = strings(&["a", "(heron"])), "patterns[1] is not a valid"),
        (compile(|rule| rule.patterns = strings(&["(heron)?"])), "patterns[0] matches empty text"),
        (compile(|rule| rule.patterns = strings(&[r"heron\w{500}"])), "patterns[0] compiles to more than"),
        (compile(|rule| rule.paths = strings(&["/heron/[a"])), "paths[0] is not a valid glob"),
        (compile(|rule| rule.terms = strings(&["a", "?!"])), "terms[1] has no letter"),
        (compile(|rule| rule.terms = vec!["heron".repeat(52)]), "terms[0] is longer than"),
    ];
    for (result, expected) in errors {
        let error = result.unwrap_err();
        assert!(error.to_string().starts_with(&format!("rule rule: {expected}")), "{error}");
        assert!(!format!("{error} {error:?}").contains("heron"));
    }
}

#[test]
fn a_path_rule_gives_provenance_whatever_the_case() {
    let classifier = with(|rule| rule.paths = strings(&["/tenders/Dépôt/**", "/tenders/*.key"]));
    for path in ["/tenders/DÉPÔT/a/b", "/tenders/de\u{301}po\u{302}t/a", "/tenders/A.KEY"] {
        let label = classifier.label_path(path);
        assert_eq!((label.provenance, label.findings), (Class::Confidential, Class::Public), "{path}");
        assert_eq!(label.raised_by().collect::<Vec<_>>(), ["rule:path"]);
    }
    assert_eq!(classifier.label_path("/tenders/open/a.key").class(), Class::Public);
}

#[test]
fn every_rule_that_matches_has_its_say() {
    let rule = |id: &str, class, sealed| {
        let rule =
            ClassificationRule { detectors: vec![Detector::Email], sealed, ..ClassificationRule::new(class) };
        RuleSource { id: id.into(), rule, extra_terms: strings(&["Heron"]) }
    };
    let classifier =
        Classifier::new(&[rule("a", Class::Restricted, false), rule("b", Class::Internal, true)]).unwrap();
    let label = classifier.label("Heron: office@example.com");
    assert_eq!((label.provenance, label.findings, label.sealed), (Class::Public, Class::Restricted, true));
    assert_eq!(label.causes.keys().collect::<Vec<_>>(), ["a:email", "a:term", "b:email", "b:term"]);
    assert_eq!(classifier.label("Nothing here"), Default::default());
}
