//! International bank account numbers: a country's structure, and the check modulo 97.

use aedile_crds::Detector;

use self::Field::{A, C, N};
use super::{
    Claim, Evidence, Identifier,
    reading::{Reading, every},
    remainder,
};

pub(super) const IBAN: Identifier = Identifier { detector: Detector::Iban, keywords: &["iban"], judge };

/// So many digits (N), letters (A) or either (C), as the IBAN registry writes them.
#[derive(Clone, Copy)]
enum Field {
    N(usize),
    A(usize),
    C(usize),
}

/// What follows the check digits, in order of country: the registry's 89, and 22 that issue IBANs without
/// being in it.
#[rustfmt::skip]
const COUNTRIES: &[(&[u8; 2], &[Field])] = &[
    (b"AD", &[N(8), C(12)]), (b"AE", &[N(19)]), (b"AL", &[N(8), C(16)]), (b"AO", &[C(2), N(19)]),
    (b"AT", &[N(16)]), (b"AZ", &[A(4), C(20)]), (b"BA", &[N(16)]), (b"BE", &[N(12)]),
    (b"BF", &[C(2), N(22)]), (b"BG", &[A(4), N(6), C(8)]), (b"BH", &[A(4), C(14)]), (b"BI", &[N(23)]),
    (b"BJ", &[C(2), N(22)]), (b"BR", &[N(23), A(1), C(1)]), (b"BY", &[C(4), N(4), C(16)]),
    (b"CF", &[C(2), N(21)]), (b"CG", &[C(2), N(21)]), (b"CH", &[N(5), C(12)]), (b"CI", &[C(2), N(22)]),
    (b"CM", &[C(2), N(21)]), (b"CR", &[N(18)]), (b"CV", &[C(2), N(19)]), (b"CY", &[N(8), C(16)]),
    (b"CZ", &[N(20)]), (b"DE", &[N(18)]), (b"DJ", &[N(23)]), (b"DK", &[N(14)]), (b"DO", &[C(4), N(20)]),
    (b"DZ", &[C(2), N(20)]), (b"EE", &[N(16)]), (b"EG", &[N(25)]), (b"ES", &[N(20)]), (b"FI", &[N(14)]),
    (b"FK", &[A(2), N(12)]), (b"FO", &[N(14)]), (b"FR", &[N(10), C(11), N(2)]), (b"GA", &[C(2), N(21)]),
    (b"GB", &[A(4), N(14)]), (b"GE", &[A(2), N(16)]), (b"GI", &[A(4), C(15)]), (b"GL", &[N(14)]),
    (b"GQ", &[C(2), N(21)]), (b"GR", &[N(7), C(16)]), (b"GT", &[C(24)]), (b"GW", &[C(2), N(19)]),
    (b"HN", &[A(4), N(20)]), (b"HR", &[N(17)]), (b"HU", &[N(24)]), (b"IE", &[A(4), N(14)]),
    (b"IL", &[N(19)]), (b"IQ", &[A(4), N(15)]), (b"IR", &[C(2), N(20)]), (b"IS", &[N(22)]),
    (b"IT", &[A(1), N(10), C(12)]), (b"JO", &[A(4), N(4), C(18)]), (b"KM", &[C(2), N(21)]),
    (b"KW", &[A(4), C(22)]), (b"KZ", &[N(3), C(13)]), (b"LB", &[N(4), C(20)]), (b"LC", &[A(4), C(24)]),
    (b"LI", &[N(5), C(12)]), (b"LT", &[N(16)]), (b"LU", &[N(3), C(13)]), (b"LV", &[A(4), C(13)]),
    (b"LY", &[N(21)]), (b"MA", &[C(2), N(22)]), (b"MC", &[N(10), C(11), N(2)]), (b"MD", &[C(20)]),
    (b"ME", &[N(18)]), (b"MG", &[C(2), N(21)]), (b"MK", &[N(3), C(10), N(2)]), (b"ML", &[C(2), N(22)]),
    (b"MN", &[N(16)]), (b"MR", &[N(23)]), (b"MT", &[A(4), N(5), C(18)]), (b"MU", &[A(4), N(19), A(3)]),
    (b"MZ", &[C(2), N(19)]), (b"NE", &[C(2), N(22)]), (b"NI", &[A(4), N(20)]), (b"NL", &[A(4), N(10)]),
    (b"NO", &[N(11)]), (b"OM", &[N(3), C(16)]), (b"PK", &[A(4), C(16)]), (b"PL", &[N(24)]),
    (b"PS", &[A(4), C(21)]), (b"PT", &[N(21)]), (b"QA", &[A(4), C(21)]), (b"RO", &[A(4), C(16)]),
    (b"RS", &[N(18)]), (b"RU", &[N(14), C(15)]), (b"SA", &[N(2), C(18)]), (b"SC", &[A(4), N(20), A(3)]),
    (b"SD", &[N(14)]), (b"SE", &[N(20)]), (b"SI", &[N(15)]), (b"SK", &[N(20)]),
    (b"SM", &[A(1), N(10), C(12)]), (b"SN", &[C(2), N(22)]), (b"SO", &[N(19)]), (b"ST", &[N(21)]),
    (b"SV", &[A(4), N(20)]), (b"TD", &[C(2), N(21)]), (b"TG", &[C(2), N(22)]), (b"TL", &[N(19)]),
    (b"TN", &[N(20)]), (b"TR", &[N(6), C(16)]), (b"UA", &[N(6), C(19)]), (b"VA", &[N(18)]),
    (b"VG", &[A(4), N(16)]), (b"XK", &[N(16)]), (b"YE", &[A(4), N(4), C(18)]),
];

fn judge(reading: &Reading) -> Option<Claim> {
    let [first @ b'A'..=b'Z', second, b'0'..=b'9', b'0'..=b'9', ..] = *reading.all() else { return None };
    let country = COUNTRIES.binary_search_by_key(&[first, second], |(code, _)| **code).ok()?;
    let mut len = 4;
    for field in COUNTRIES[country].1 {
        let (size, allows): (_, fn(&u8) -> bool) = match *field {
            N(size) => (size, u8::is_ascii_digit),
            A(size) => (size, u8::is_ascii_alphabetic),
            C(size) => (size, u8::is_ascii_alphanumeric),
        };
        reading.all().get(len..len + size).filter(|chars| chars.iter().all(allows))?;
        len += size;
    }
    let iban = reading.take(len).filter(|iban| passes_check(iban))?;

    // Where a country allows letters anywhere, a number and the words after it can pass by chance.
    let in_fours = reading.breaks(len) & !every(4, len) == 0;
    let mostly_digits = iban.iter().filter(|char| char.is_ascii_digit()).count() * 3 >= len * 2;
    reading.claim(len, if in_fours || mostly_digits { Evidence::Conclusive } else { Evidence::Weak })
}

fn passes_check(iban: &[u8]) -> bool {
    let (head, account) = iban.split_at(4);
    let digits = account.iter().chain(head).flat_map(|&char| match char.checked_sub(b'A') {
        Some(letter) => [Some(b'1' + letter / 10), Some(b'0' + letter % 10)],
        None => [Some(char), None],
    });
    remainder(digits.flatten(), 97) == 1
}
