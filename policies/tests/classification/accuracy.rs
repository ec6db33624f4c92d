//! Precision and recall on the generated corpus. Run with `--nocapture` to see the table.

use std::collections::BTreeMap;

use aedile_crds::Detector;
use fastrand::Rng;

use crate::{
    DETECTORS,
    corpus::{
        encodings::{ENCODINGS, SPELLINGS},
        identifiers::{Sample, sample},
        lookalikes, pick,
    },
};

const TEXTS_OF_EACH_DETECTOR: usize = 1000;
const TEXTS_OF_EACH_LOOKALIKE: usize = 500;

/// Precision and recall, in per cent.
fn floors(detector: Detector) -> (f64, f64) {
    match detector {
        // Unlabelled and without their groups, these are plain numbers, and are left alone by design.
        Detector::DeTaxId | Detector::NlBsn | Detector::GbNhs | Detector::UsSsn => (99.0, 92.0),
        // The groups of a North American phone number are those of an NHS number.
        Detector::Phone => (80.0, 93.0),
        _ => (99.0, 97.0),
    }
}

#[derive(Default)]
struct Tally {
    found: usize,
    /// Texts with no identifier in which the detector found one.
    invented: usize,
    /// Texts with another kind of identifier that the detector took for its own.
    confused: usize,
}

/// The identifier in a random grouping, spelling, setting and encoding.
fn write(rng: &mut Rng, Sample { printed, regroups, label }: Sample) -> String {
    let grouped = match rng.u8(..6) {
        separator @ 0..4 if regroups => {
            printed.replace([' ', '.', '-'], ["", " ", ".", "-"][usize::from(separator)])
        }
        _ => printed,
    };
    let value = pick(rng, SPELLINGS).1(&grouped);
    let text = match rng.u8(..4) {
        0 => format!("Please note my {label}: {value}, and confirm."),
        1 => format!("The {label} is {value}."),
        2 => format!("name,{label},town\nA,,Ely\nB,\"{value}\",Pau\n"),
        _ => format!("As agreed, use {value} from now on."),
    };
    pick(rng, ENCODINGS).1(&text)
}

fn detectors_that_fire(text: &str) -> impl Iterator<Item = Detector> {
    let causes = DETECTORS.label(text).causes;
    Detector::ALL
        .into_iter()
        .filter(move |detector| causes.contains_key(&format!("rule:{}", detector.name())))
}

#[test]
fn each_detector_keeps_its_precision_and_recall() {
    let mut rng = Rng::with_seed(1);
    let mut tallies = BTreeMap::<_, Tally>::new();
    for planted in Detector::ALL {
        for _ in 0..TEXTS_OF_EACH_DETECTOR {
            let sample = sample(planted, &mut rng);
            let text = write(&mut rng, sample);
            for detector in detectors_that_fire(&text) {
                let tally = tallies.entry(detector).or_default();
                *(if detector == planted { &mut tally.found } else { &mut tally.confused }) += 1;
            }
        }
    }
    println!("| Text with no identifier | Flagged, of {TEXTS_OF_EACH_LOOKALIKE} |\n|---|--:|");
    for (kind, generate) in lookalikes::KINDS {
        let mut flagged = 0;
        for _ in 0..TEXTS_OF_EACH_LOOKALIKE {
            let text = generate(&mut rng);
            let fired: Vec<_> = detectors_that_fire(&text).collect();
            flagged += usize::from(!fired.is_empty());
            fired.into_iter().for_each(|detector| tallies.entry(detector).or_default().invented += 1);
        }
        println!("| {kind} | {flagged} |");
        assert!(flagged * 100 <= TEXTS_OF_EACH_LOOKALIKE, "{kind}: {flagged} texts were flagged");
    }

    println!(
        "\n| Detector | Precision | Recall | In clean text | In another identifier |\n|---|--:|--:|--:|--:|"
    );
    let mut short = Vec::new();
    for detector in Detector::ALL {
        let Tally { found, invented, confused } = tallies.remove(&detector).unwrap_or_default();
        let precision = 100.0 * found as f64 / (found + invented + confused).max(1) as f64;
        let recall = 100.0 * found as f64 / TEXTS_OF_EACH_DETECTOR as f64;
        println!("| `{}` | {precision:.1}% | {recall:.1}% | {invented} | {confused} |", detector.name());
        let floors = floors(detector);
        short.extend((precision < floors.0 || recall < floors.1).then_some(detector));
    }
    assert_eq!(short, [], "these detectors are below their floors");
}
