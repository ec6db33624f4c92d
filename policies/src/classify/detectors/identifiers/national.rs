//! National identifiers.

use aedile_crds::Detector;

use super::{
    Claim, Evidence, Identifier,
    reading::{Form, Gap, Reading, groups},
    remainder, value,
};

/// For a plain number with a weak check, or none: only its customary groups speak for it.
fn by_layout(reading: &Reading, len: usize, layouts: &[u64]) -> Option<Claim> {
    let is_customary = reading.form(len, layouts)? == Form::Customary && reading.is_uniform(len);
    reading.claim(len, if is_customary { Evidence::Customary } else { Evidence::Weak })
}

fn weighted_sum(digits: &[u8], weights: impl IntoIterator<Item = u32>) -> u32 {
    digits.iter().zip(weights).map(|(digit, weight)| u32::from(digit - b'0') * weight).sum()
}

/// Whether the last of `len` characters stands apart and may as well be a word or a unit, as in
/// "on 120324 a man" or "12345678 B".
fn ends_in_word(reading: &Reading, len: usize, words: &[u8]) -> bool {
    let apart = reading.gaps(Gap::Space, len) | reading.gaps(Gap::Wrap, len);
    apart >> (len - 1) == 1 && words.contains(&reading.text[reading.end(len) - 1])
}

pub(super) const IT_FISCAL_CODE: Identifier = Identifier {
    detector: Detector::ItFiscalCode,
    keywords: &["codice fiscale", "fiscal code", "cf"],
    judge: it_fiscal_code,
};

fn it_fiscal_code(reading: &Reading) -> Option<Claim> {
    /// When two people would share a code (omocodia), these stand for the digits 0 to 9.
    const SUBSTITUTES: &[u8] = b"LMNPQRSTUV";
    const ODD_PLACES: [u8; 26] =
        [1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24, 23];

    let code = reading.take(16).filter(|code| code[..6].iter().all(u8::is_ascii_alphabetic))?;
    let digit = |at: usize| match code[at] {
        digit @ b'0'..=b'9' => Some(usize::from(digit - b'0')),
        letter => SUBSTITUTES.iter().position(|&substitute| substitute == letter),
    };
    // Forty is added to a woman's day of birth.
    let day = digit(9)? * 10 + digit(10)?;
    let has_shape = [6, 7, 12, 13, 14].into_iter().all(|at| digit(at).is_some())
        && b"ABCDEHLMPRST".contains(&code[8])
        && matches!(day, 1..=31 | 41..=71)
        && code[11].is_ascii_alphabetic();
    let weigh = |(at, &char): (usize, &u8)| {
        let rank = char - if char.is_ascii_digit() { b'0' } else { b'A' };
        u32::from(if at % 2 == 0 { ODD_PLACES[usize::from(rank)] } else { rank })
    };
    let check = b'A' + (code[..15].iter().enumerate().map(weigh).sum::<u32>() % 26) as u8;
    reading.claim(16, Evidence::Conclusive).filter(|_| has_shape && check == code[15])
}

pub(super) const FR_NIR: Identifier = Identifier {
    detector: Detector::FrNir,
    keywords: &["nir", "insee", "secu", "securite sociale", "carte vitale", "social security"],
    judge: fr_nir,
};

fn fr_nir(reading: &Reading) -> Option<Claim> {
    let mut nir: [u8; 15] = reading.take(15)?.try_into().ok()?;
    // Corsica's departments count as 19 and 18 in the key.
    match &nir[5..7] {
        b"2A" => nir[5..7].copy_from_slice(b"19"),
        b"2B" => nir[5..7].copy_from_slice(b"18"),
        _ => {}
    }
    if !nir.iter().all(u8::is_ascii_digit)
        || 97 - remainder(nir[..13].iter().copied(), 97) != value(&nir[13..])
    {
        return None;
    }
    // Provisional numbers open with other digits, and an unknown month is 20 or more.
    let is_usual = match (nir[0], value(&nir[3..5])) {
        (b'1' | b'2', 1..=12) => true,
        (b'1'..=b'4' | b'7' | b'8', 1..=12 | 20..=42 | 50..=99) => false,
        _ => return None,
    };
    let layouts = [groups(&[1, 2, 2, 2, 3, 3, 2]), groups(&[1, 2, 2, 5, 3, 2]), groups(&[13, 2])];
    let evidence = match reading.form(15, &layouts)? {
        Form::Customary | Form::Crowded => Evidence::Customary,
        Form::Compact | Form::Loose if is_usual => Evidence::Plausible,
        _ => Evidence::Weak,
    };
    reading.claim(15, evidence)
}

pub(super) const DE_TAX_ID: Identifier = Identifier {
    detector: Detector::DeTaxId,
    keywords: &[
        "steuer id",
        "steuernummer",
        "steueridentifikation",
        "identifikationsnummer",
        "id nr",
        "tax id",
        "tax number",
        "tax identification",
        "tin",
    ],
    judge: de_tax_id,
};

fn de_tax_id(reading: &Reading) -> Option<Claim> {
    let (&check, digits) = reading.number(11).filter(|digits| digits[0] != b'0')?.split_last()?;
    let mut counts = [0u8; 10];
    digits.iter().for_each(|digit| counts[usize::from(digit - b'0')] += 1);
    // Exactly one digit repeats, twice or three times, and not three times in a row.
    let has_shape = counts.iter().filter(|&&count| count > 1).count() == 1
        && counts.iter().all(|&count| count <= 3)
        && !digits.array_windows().any(|[a, b, c]| a == b && b == c);
    // ISO 7064 MOD 11,10.
    let step = |product: u8, digit: &u8| ((digit - b'0' + product + 9) % 10 + 1) * 2 % 11;
    let is_valid = has_shape && (11 - digits.iter().fold(10, step)) % 10 == check - b'0';
    is_valid.then(|| by_layout(reading, 11, &[groups(&[2, 3, 3, 3])]))?
}

pub(super) const ES_DNI: Identifier =
    Identifier { detector: Detector::EsDni, keywords: &["dni", "d.n.i", "nie", "nif"], judge: es_dni };

fn es_dni(reading: &Reading) -> Option<Claim> {
    const LETTERS: &[u8; 23] = b"TRWAGMYFPDXBNJZSQVHLCKE";
    let &[first, ref digits @ .., check @ b'A'..=b'Z'] = reading.take(9)? else { return None };
    // A foreigner's number (NIE) opens with X, Y or Z for 0, 1 or 2.
    let (first, layouts) = match first {
        b'0'..=b'9' => (first, [groups(&[8, 1]), groups(&[2, 3, 3, 1]), groups(&[2, 3, 4])]),
        b'X'..=b'Z' => (first - b'X' + b'0', [groups(&[8, 1]), groups(&[1, 7, 1]), groups(&[1, 1, 3, 3, 1])]),
        _ => return None,
    };
    let number = std::iter::once(first).chain(digits.iter().copied());
    if !digits.iter().all(u8::is_ascii_digit) || LETTERS[remainder(number, 23) as usize] != check {
        return None;
    }
    let evidence = match reading.form(9, &layouts)? {
        // As in 12345678E-22.
        _ if check == b'E'
            && reading.gap_to_digits(9).is_some()
            && b"+-".contains(&reading.text[reading.end(9)]) =>
        {
            Evidence::Weak
        }
        _ if ends_in_word(reading, 9, b"ABKMabeghkmstxy") => Evidence::Weak,
        Form::Compact => Evidence::Plausible,
        Form::Customary => Evidence::Customary,
        Form::Crowded | Form::Loose => Evidence::Weak,
    };
    reading.claim(9, evidence)
}

pub(super) const NL_BSN: Identifier = Identifier {
    detector: Detector::NlBsn,
    keywords: &["bsn", "burgerservicenummer", "sofinummer", "citizen service number"],
    judge: nl_bsn,
};

fn nl_bsn(reading: &Reading) -> Option<Claim> {
    let digits = reading.number(9)?;
    // The "eleven test", in which the last digit weighs -1.
    let is_valid =
        weighted_sum(digits, [9, 8, 7, 6, 5, 4, 3, 2, 10]).is_multiple_of(11) && !digits.starts_with(b"00");
    is_valid.then(|| by_layout(reading, 9, &[groups(&[4, 2, 3])]))?
}

pub(super) const GB_NINO: Identifier = Identifier {
    detector: Detector::GbNino,
    keywords: &["nino", "national insurance", "ni number", "ni no"],
    judge: gb_nino,
};

fn gb_nino(reading: &Reading) -> Option<Claim> {
    const UNUSED: [&[u8; 2]; 7] = [b"BG", b"GB", b"KN", b"NK", b"NT", b"TN", b"ZZ"];
    let &[first @ b'A'..=b'Z', second @ b'A'..=b'Z', ref digits @ .., b'A'..=b'D'] = reading.take(9)? else {
        return None;
    };
    let is_issued =
        !b"DFIQUV".contains(&first) && !b"DFIOQUV".contains(&second) && !UNUSED.contains(&&[first, second]);
    if !is_issued || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let evidence = match reading.form(9, &[groups(&[2, 2, 2, 2, 1]), groups(&[2, 6, 1])])? {
        _ if ends_in_word(reading, 9, b"a") => Evidence::Weak,
        Form::Compact => Evidence::Plausible,
        Form::Customary | Form::Crowded if reading.is_uniform(9) => Evidence::Customary,
        _ => Evidence::Weak,
    };
    reading.claim(9, evidence)
}

pub(super) const GB_NHS: Identifier =
    Identifier { detector: Detector::GbNhs, keywords: &["nhs", "nhs number", "chi number"], judge: gb_nhs };

fn gb_nhs(reading: &Reading) -> Option<Claim> {
    reading.number(10).filter(|digits| is_nhs_number(digits))?;
    by_layout(reading, 10, &[groups(&[3, 3, 4])])
}

pub(super) fn is_nhs_number(digits: &[u8]) -> bool {
    weighted_sum(digits, (1..=10).rev()).is_multiple_of(11) && digits.iter().any(|&digit| digit != digits[0])
}

pub(super) const US_SSN: Identifier = Identifier {
    detector: Detector::UsSsn,
    keywords: &["ssn", "social security", "soc sec", "ss#"],
    judge: us_ssn,
};

fn us_ssn(reading: &Reading) -> Option<Claim> {
    let digits = reading.number(9)?;
    let (area, group, serial) = (value(&digits[..3]), value(&digits[3..5]), value(&digits[5..]));
    let is_issued = matches!(area, 1..=665 | 667..=899) && group != 0 && serial != 0;
    is_issued.then(|| by_layout(reading, 9, &[groups(&[3, 2, 4])]))?
}
