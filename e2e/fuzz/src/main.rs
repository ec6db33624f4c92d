//! Every target in one libFuzzer binary. `TARGET` chooses one, and its seeds are written to `SEED_INTO`.

#![no_main]

mod detectors;
mod ledger;
mod packages;
mod requests;
mod streams;
mod templates;

use std::{env, fs, path::Path, sync::LazyLock};

struct Target {
    seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the input breaks a property. It gives `None` for one that does not parse.
    check: fn(&[u8]) -> Option<()>,
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("TARGET").unwrap_or_default().as_str() {
    "entries" => ledger::ENTRIES,
    "batches" => ledger::BATCHES,
    "histories" => ledger::HISTORIES,
    "exports" => ledger::EXPORTS,
    "checkpoints" => ledger::CHECKPOINTS,
    "streams" => streams::STREAMS,
    "deltas" => streams::DELTAS,
    "detectors" => detectors::DETECTORS,
    "packages" => packages::PACKAGES,
    "templates" => templates::TEMPLATES,
    "requests" => requests::REQUESTS,
    other => panic!("TARGET={other} is none of the targets in run.sh"),
});

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.check)(input);
});

fn write_seeds() {
    let Some(corpus) = env::var_os("SEED_INTO") else { return };
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        assert!((TARGET.check)(&seed).is_some(), "seed {number} no longer parses");
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("a writable corpus");
    }
}

fn seeds<T: Into<Vec<u8>>>(items: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    items.into_iter().map(Into::into).collect()
}

/// `bytes` in pieces whose sizes come from the bytes themselves, so that a mutation moves the cuts too.
fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut sizes = bytes.iter().rev().map(|byte| 1 + usize::from(byte % 23));
    std::iter::from_fn(move || bytes.split_off(..sizes.next()?.min(bytes.len())).filter(|it| !it.is_empty()))
}

/// The same, cut between characters.
fn text_pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let cut = pieces(text.as_bytes()).map(move |bytes| {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(bytes.len()));
        piece
    });
    cut.filter(|piece| !piece.is_empty())
}
