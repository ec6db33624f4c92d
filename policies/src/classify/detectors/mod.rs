//! The built-in detectors. They read folded text, so they need to know ASCII only.
//!
//! Most are `identifiers`: a short string with a check, written in groups. The other three have shapes
//! of their own.

mod api_token;
mod email;
mod identifiers;
mod private_key;

use std::{collections::BTreeSet, ops::Range};

use aedile_crds::Detector;

use self::identifiers::Identifiers;
use super::{
    index::Index,
    scan::{Hit, Source},
};

type Find = fn(&Index) -> Vec<Range<usize>>;

const OTHERS: &[(Detector, Find)] = &[
    (Detector::ApiToken, api_token::find),
    (Detector::Email, email::find),
    (Detector::PrivateKey, private_key::find),
];

/// The detectors that some rule names.
pub(super) struct Detectors {
    identifiers: Identifiers,
    others: Vec<(Detector, Find)>,
}

impl Detectors {
    pub fn new(named: impl Iterator<Item = Detector>) -> Self {
        let named: BTreeSet<_> = named.collect();
        let others = OTHERS.iter().copied().filter(|(detector, _)| named.contains(detector)).collect();
        Self { identifiers: Identifiers::new(&named), others }
    }

    pub fn is_empty(&self) -> bool {
        self.identifiers.is_empty() && self.others.is_empty()
    }

    pub fn find(&self, index: &Index, hits: &mut Vec<Hit>) {
        self.identifiers.find(index, hits);
        for &(detector, find) in &self.others {
            hits.extend(find(index).into_iter().map(|span| Hit { span, source: Source::Detector(detector) }));
        }
    }
}

/// The length of the line break and indentation that `bytes` opens with, if it does. In a form, `+` is a space.
fn line_break(bytes: &[u8]) -> Option<usize> {
    const MAX_INDENT: usize = 24;
    let trailing = bytes.iter().take(3).take_while(|byte| b" +\r".contains(byte)).count();
    let next_line = bytes[trailing..].strip_prefix(b"\n")?;
    Some(trailing + 1 + next_line.iter().take(MAX_INDENT).take_while(|byte| b" +\t>".contains(byte)).count())
}
