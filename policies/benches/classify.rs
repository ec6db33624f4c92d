//! Scan speeds with every detector, three patterns and 100,000 terms, in the thread's CPU time.
//!
//! `cargo bench -p aedile-policies` runs on generated text. Name files after `--` to run on those instead.

#![expect(clippy::disallowed_methods, reason = "the benchmark reads files; the library does not")]

#[expect(dead_code, reason = "the tests use the rest of it")]
#[path = "../tests/classification/corpus/mod.rs"]
mod corpus;

use std::{error::Error, hint::black_box};

use aedile_crds::{Class, ClassificationRule, Detector};
use aedile_policies::classify::{Classifier, RuleError, RuleSource};
use base64::prelude::*;
use corpus::{encodings, lookalikes, pick};
use cpu_time::ThreadTime;
use fastrand::Rng;

const MB: usize = 1_000_000;
const RUSSIAN: &str = "и в не на что с он как это по но они из за от года время совет решил вопрос работы компания \
    Москва после против несколько развития правительство рынок доклад собрание";

fn main() -> Result<(), Box<dyn Error>> {
    let rng = &mut Rng::with_seed(1);
    let names: Vec<_> = (0..100_000).map(|_| name(rng)).collect();
    let few = classifier(&names[..10])?;
    let many = classifier(&names)?;

    let files: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    println!("{:28} {:>14} {:>14} {:>9}", "MB/s", "10 terms", "100,000 terms", "findings");
    let report = |name: &str, text: &str| {
        let [with_few, with_many] =
            [&few, &many].map(|c| text.len() as f64 / 1e6 / best(5, || c.findings(text)));
        println!("{name:28} {with_few:14.0} {with_many:14.0} {:9}", many.findings(text).len());
    };
    for file in &files {
        report(file, &String::from_utf8_lossy(&std::fs::read(file)?));
    }
    if !files.is_empty() {
        return Ok(());
    }

    let prose = lookalikes::prose(rng, lookalikes::ENGLISH, 4 * MB);
    report("English prose", &prose);
    report("French prose", &lookalikes::prose(rng, lookalikes::FRENCH, 4 * MB));
    report("Russian prose", &lookalikes::prose(rng, RUSSIAN, 4 * MB));
    report("numeric CSV", &lookalikes::csv(rng, 50_000));
    report("prose in JSON", &encodings::json(&prose));
    report("prose in base64", &encodings::mime(&prose));
    report("binary in base64", &BASE64_STANDARD.encode((0..3 * MB).map(|_| rng.u8(..)).collect::<Vec<_>>()));

    println!("\n{:28} {:>14} {:>14} {:>9}", "MB/s, this repeated", "0.1 MB", "1 MB", "findings");
    for unit in [
        "7",
        "4 ",
        "4111-",
        "%",
        "%25",
        "\\",
        "@",
        "a@",
        "a ",
        "-",
        "sk-",
        "QUFB",
        "ﷺ",
        "ssn,123456789,",
        "[REDACTED_",
    ] {
        let [short, long] = [MB / 10, MB].map(|len| unit.repeat(len / unit.len()));
        let [on_short, on_long] =
            [&short, &long].map(|text| text.len() as f64 / 1e6 / best(2, || many.findings(text)));
        println!(
            "{:28} {on_short:14.0} {on_long:14.0} {:9}",
            format!("{unit:?}"),
            many.findings(&long).len()
        );
    }

    let addresses = "ann%40example.com ".repeat(MB);
    println!("\na million findings: {:.0} ms", best(1, || many.findings(&addresses)) * 1e3);
    println!("compiling 100,000 terms: {:.0} ms", best(3, || classifier(&names)) * 1e3);
    for size in [100, 1000, 4000] {
        let prompts = || {
            for prompt in prose.as_bytes().chunks(size).take(1000).flat_map(str::from_utf8) {
                black_box(many.label(prompt));
            }
        };
        println!("a prompt of {size} bytes: {:.1} µs", best(5, prompts) * 1e3);
    }
    Ok(())
}

fn classifier(terms: &[String]) -> Result<Classifier, RuleError> {
    let rule = ClassificationRule {
        detectors: Detector::ALL.into(),
        patterns: [r"MATTER-\d{4}", r"(?i)codename:\s*[a-z]+", r"[A-Z]{3}/\d{6}"].map(String::from).into(),
        ..ClassificationRule::new(Class::Confidential)
    };
    Classifier::new(&[RuleSource { id: "all".into(), rule, extra_terms: terms.into() }])
}

/// A made-up name of one to three words, some of them common ones.
fn name(rng: &mut Rng) -> String {
    let mut word = |syllables| {
        let syllable = |_| corpus::string(rng, "bcdfghklmnprstvz", 1) + &corpus::string(rng, "aeiou", 1);
        (0..syllables).map(syllable).collect::<String>()
    };
    let (first, last) = (word(3), word(4));
    match rng.u8(..3) {
        0 => last[..5 + usize::from(rng.u8(..4))].into(),
        1 => format!("{first} {last}"),
        _ => format!("{} {first} Ltd", pick(rng, &["The", "London", "Public", "Development", "Société"])),
    }
}

/// The shortest of some runs, in seconds.
fn best<T>(runs: usize, run: impl Fn() -> T) -> f64 {
    let time = |_| {
        let start = ThreadTime::now();
        black_box(run());
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}
