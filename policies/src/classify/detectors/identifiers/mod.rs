//! Identifiers that are a short string with a check: accounts, cards, phones and national numbers.
//!
//! The text at each possible start becomes one `reading`, which every [`Identifier`] judges. Many numbers
//! pass a check by chance, so a judgement says how much [`Evidence`] the writing gives, and `keywords`
//! nearby or a header over the `columns` settle the rest. A new identifier is a function and a row of [`ALL`].

mod card;
mod columns;
mod iban;
mod keywords;
mod national;
mod phone;
mod reading;
mod search;

use std::ops::Range;

use aedile_crds::Detector;

use self::reading::Reading;
pub(super) use self::search::Identifiers;

const ALL: &[&Identifier] = &[
    &iban::IBAN,
    &card::PAYMENT_CARD,
    &phone::PHONE,
    &national::IT_FISCAL_CODE,
    &national::FR_NIR,
    &national::DE_TAX_ID,
    &national::ES_DNI,
    &national::NL_BSN,
    &national::GB_NINO,
    &national::GB_NHS,
    &national::US_SSN,
];

struct Identifier {
    detector: Detector,
    /// What people call it, folded and in lower case.
    keywords: &'static [&'static str],
    judge: fn(&Reading) -> Option<Claim>,
}

/// An identifier that passed its check.
struct Claim {
    span: Range<usize>,
    evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// Hardly anything else looks like this.
    Conclusive,
    /// Written the customary way. It counts unless it is called something else, such as an order number.
    Customary,
    /// A few in a hundred numbers of its length pass. It counts like a customary one, except in a table of
    /// such numbers where most fail.
    Plausible,
    /// It counts only if a keyword or a column header names it.
    Weak,
}

/// No identifier has fewer characters.
const MIN_LEN: usize = 7;

/// The remainder of a decimal number, given as ASCII digits, that is too long for an integer.
fn remainder(digits: impl IntoIterator<Item = u8>, divisor: u32) -> u32 {
    digits.into_iter().fold(0, |rest, digit| (rest * 10 + u32::from(digit - b'0')) % divisor)
}

/// The value of at most nine ASCII digits.
fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
