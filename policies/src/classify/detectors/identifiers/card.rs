//! Payment card numbers: an issuer's prefix, one of its lengths, and the Luhn check.

use std::ops::RangeInclusive;

use aedile_crds::Detector;

use super::{
    Claim, Evidence, Identifier,
    reading::{Form, Reading, every, groups},
    value,
};

pub(super) const PAYMENT_CARD: Identifier = Identifier {
    detector: Detector::PaymentCard,
    keywords: &[
        "card",
        "credit card",
        "debit card",
        "card number",
        "cc",
        "ccn",
        "pan",
        "visa",
        "mastercard",
        "amex",
        "american express",
        "maestro",
        "diners",
        "jcb",
        "unionpay",
        "carta",
        "carte",
        "karte",
        "kreditkarte",
        "kartennummer",
        "tarjeta",
        "kaartnummer",
    ],
    judge,
};

/// The first four digits, and the lengths that are issued under them.
const ISSUERS: &[(RangeInclusive<u32>, &[usize])] = &[
    (2200..=2204, &[16, 17, 18, 19]),             // Mir
    (2221..=2720, &[16]),                         // Mastercard
    (3000..=3059, &[14, 16, 19]),                 // Diners Club
    (3095..=3095, &[14, 16, 19]),                 // Diners Club
    (3400..=3499, &[15]),                         // American Express
    (3528..=3589, &[16, 17, 18, 19]),             // JCB
    (3600..=3699, &[14, 16, 19]),                 // Diners Club
    (3700..=3799, &[15]),                         // American Express
    (3800..=3999, &[14, 16, 19]),                 // Diners Club
    (4000..=4999, &[13, 16, 19]),                 // Visa
    (5018..=5020, &[13, 14, 15, 16, 17, 18, 19]), // Maestro, Dankort
    (5038..=5038, &[13, 14, 15, 16, 17, 18, 19]), // Maestro
    (5060..=5099, &[16]),                         // Elo, RuPay, Verve
    (5100..=5599, &[16]),                         // Mastercard
    (5893..=5893, &[13, 14, 15, 16, 17, 18, 19]), // Maestro
    (6011..=6011, &[16, 17, 18, 19]),             // Discover
    (6060..=6089, &[16]),                         // RuPay, Hipercard
    (6200..=6299, &[16, 17, 18, 19]),             // UnionPay
    (6304..=6304, &[13, 14, 15, 16, 17, 18, 19]), // Maestro
    (6440..=6599, &[16, 17, 18, 19]),             // Discover, RuPay
    (6759..=6763, &[13, 14, 15, 16, 17, 18, 19]), // Maestro
    (8100..=8171, &[16, 17, 18, 19]),             // UnionPay
    (9792..=9792, &[16]),                         // Troy
];

fn judge(reading: &Reading) -> Option<Claim> {
    if reading.digits() < 13 {
        return None;
    }
    let prefix = value(&reading.all()[..4]);
    let (_, lengths) = ISSUERS.iter().find(|(prefixes, _)| prefixes.contains(&prefix))?;
    // Longest first: a claim that is too long still covers the card.
    let claims = lengths.iter().rev().filter_map(|&len| judge_length(reading, len));
    claims.min_by_key(|claim| claim.evidence == Evidence::Weak)
}

fn judge_length(reading: &Reading, len: usize) -> Option<Claim> {
    reading.number(len).filter(|digits| passes_luhn(digits))?;
    let layouts = [every(4, len), if len < 16 { groups(&[4, 6, 5]) } else { groups(&[6, 13]) }];
    let is_even = || [1, 2, 8].iter().any(|&size| reading.breaks(len) == every(size, len));
    let evidence = match reading.form(len, &layouts)? {
        // Barcodes have 13 digits, and 64-bit keys up to 19.
        Form::Compact if (14..=16).contains(&len) => Evidence::Plausible,
        Form::Customary => Evidence::Conclusive,
        Form::Crowded if len == 16 && !reading.is_surrounded(len) => Evidence::Customary,
        Form::Crowded if len < 16 && reading.breaks(len) == layouts[1] => Evidence::Customary,
        Form::Loose if reading.is_uniform(len) && is_even() => Evidence::Customary,
        _ => Evidence::Weak,
    };
    reading.claim(len, evidence)
}

fn passes_luhn(digits: &[u8]) -> bool {
    const DOUBLED: [u8; 10] = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
    let weigh =
        |(place, digit): (usize, u8)| if place % 2 == 1 { DOUBLED[usize::from(digit)] } else { digit };
    digits.iter().rev().map(|digit| digit - b'0').enumerate().map(weigh).sum::<u8>() % 10 == 0
}
