//! Phone numbers. They have no check digit, so the writing is all the evidence there is.

use std::ops::RangeInclusive;

use aedile_crds::Detector;

use super::{
    Claim, Evidence, Identifier, MIN_LEN,
    reading::{Form, Gap, Reading, groups},
    value,
};

pub(super) const PHONE: Identifier = Identifier {
    detector: Detector::Phone,
    keywords: &[
        "phone",
        "telephone",
        "cell phone",
        "tel",
        "mobile",
        "fax",
        "call me",
        "call us",
        "call him",
        "call her",
        "text me",
        "whatsapp",
        "msisdn",
        "telefon",
        "rufnummer",
        "handynummer",
        "mobil",
        "cellulare",
        "movil",
        "telefoon",
        "mobiel",
    ],
    judge,
};

/// The most digits that E.164 allows.
const MAX_DIGITS: usize = 15;

/// Calling codes, and how many digits follow them. The first row that fits applies.
#[rustfmt::skip]
const COUNTRIES: &[(&[RangeInclusive<u32>], RangeInclusive<usize>)] = &[
    (&[1..=1, 7..=7, 30..=30, 52..=52, 57..=58, 90..=91], 10..=10),
    (&[27..=27, 33..=34, 40..=41, 48..=48, 56..=56, 93..=94, 351..=351, 380..=380, 420..=421], 9..=9),
    (&[31..=31, 44..=44, 61..=61, 81..=81], 9..=10),
    (&[45..=45, 47..=47, 65..=65], 8..=8),
    (&[39..=39, 43..=43, 49..=49], 7..=13),
    (&[20..=20, 32..=32, 36..=36, 46..=46, 51..=55, 60..=66, 82..=82, 84..=84, 86..=86, 92..=95, 98..=98], 7..=11),
    (&[247..=247, 290..=290, 500..=500, 676..=678, 682..=683, 685..=686, 688..=688, 690..=690], 4..=10),
    (&[211..=213, 216..=216, 218..=218, 220..=258, 260..=269, 290..=291, 297..=299, 350..=359, 370..=383,
       385..=387, 389..=389, 423..=423, 500..=509, 590..=599, 670..=692, 850..=856, 880..=880, 886..=886,
       960..=968, 970..=977, 992..=998], 6..=10),
];

/// Numbers that open with a trunk zero, as France, Britain, Italy, the Netherlands and others group them.
const TRUNK_LAYOUTS: &[(usize, &[u64])] = &[
    (11, &[groups(&[3, 4, 4]), groups(&[4, 3, 4]), groups(&[5, 6]), groups(&[5, 3, 3])]),
    (10, &[groups(&[2, 2, 2, 2, 2]), groups(&[2, 4, 4]), groups(&[3, 3, 2, 2]), groups(&[4, 2, 2, 2])]),
];

fn judge(reading: &Reading) -> Option<Claim> {
    if reading.digits() < MIN_LEN {
        return None;
    }
    let before = &reading.text[..reading.start];
    let opening = match before {
        [.., b'(', b'+'] | [.., b'+', b'('] => 2,
        [.., b'+'] => 1,
        _ => 0,
    };
    // After a letter or a digit, `+` is a sum, an exponent or a form's space.
    let has_plus =
        opening > 0 && !before[..before.len() - opening].last().is_some_and(u8::is_ascii_alphanumeric);
    let dialled = match reading.all() {
        _ if has_plus => international(reading, 0),
        [b'0', b'0', ..] => international(reading, 2),
        _ => None,
    };
    let (len, evidence) = dialled.or_else(|| national(reading))?;
    let in_brackets =
        before.ends_with(b"(") && reading.text[reading.end(reading.first_group())..].starts_with(b")");
    let opening = if has_plus { opening } else { usize::from(in_brackets) };
    Some(Claim { span: reading.start - opening..reading.end(len), evidence })
}

/// A number whose calling code comes after `skip` digits.
fn international(reading: &Reading, skip: usize) -> Option<(usize, Evidence)> {
    let digits = &reading.all()[..reading.digits()];
    let (code, lengths) = (skip + 1..=skip + 3).filter(|_| digits[skip] != b'0').find_map(|end| {
        let code = value(&digits[skip..end]);
        let (_, lengths) =
            COUNTRIES.iter().find(|(codes, _)| codes.iter().any(|codes| codes.contains(&code)))?;
        Some((end, lengths))
    })?;
    // As in +44 (0)20.
    let head = code + usize::from(digits[code] == b'0');
    let mut fitting = (code + lengths.start()..=head + lengths.end()).rev();
    let len = fitting.find(|&len| len <= skip + MAX_DIGITS && reading.number(len).is_some())?;
    if digits[skip] == b'1' && !is_north_american(&digits[code..len]) {
        return None;
    }

    let (breaks, dots) = (reading.breaks(len), reading.gaps(Gap::Dot, len));
    let has_decimals = dots != 0 && (dots.count_ones() == 1 || (breaks & !dots) >> (code + 1) != 0)
        || reading.gap_to_digits(len) == Some(Gap::Dot);
    let code_stands_out = reading.take(code).is_some() || skip == 0 && breaks == 0;
    let evidence = match skip {
        _ if has_decimals || !code_stands_out => Evidence::Weak,
        0 => Evidence::Conclusive,
        _ if reading.form(len, &[]).is_some() && breaks.count_ones() > 1 => Evidence::Customary,
        _ => Evidence::Weak,
    };
    Some((len, evidence))
}

fn national(reading: &Reading) -> Option<(usize, Evidence)> {
    let is_customary = |len, layouts: &[u64]| reading.form(len, layouts) == Some(Form::Customary);
    for (len, layout) in [(10, groups(&[3, 3, 4])), (11, groups(&[1, 3, 3, 4]))] {
        if let Some(digits) = reading.number(len)
            && matches!(digits[..len - 10], [] | [b'1'])
            && is_north_american(&digits[len - 10..])
            && is_customary(len, &[layout])
        {
            return Some((len, Evidence::Customary));
        }
    }
    if let [b'0', b'1'..=b'9', ..] = reading.all() {
        // A date and an hour, 01.02.2024 10, mix their separators.
        let is_plain = |len| reading.is_uniform(len) || reading.text[..reading.start].ends_with(b"(");
        let fits = |&&(len, layouts): &&_| {
            reading.number(len).is_some() && is_plain(len) && is_customary(len, layouts)
        };
        if let Some(&(len, _)) = TRUNK_LAYOUTS.iter().find(fits) {
            return Some((len, Evidence::Customary));
        }
    }
    let mut lengths = (MIN_LEN..=reading.digits().min(MAX_DIGITS)).rev();
    let len = lengths.find(|&len| reading.number(len).is_some() && reading.form(len, &[]).is_some())?;
    (!is_date_or_address(reading, len)).then_some((len, Evidence::Weak))
}

/// Neither the area code nor the exchange opens with 0 or 1.
fn is_north_american(digits: &[u8]) -> bool {
    matches!(digits, [b'2'..=b'9', _, _, b'2'..=b'9', _, _, _, _, _, _])
}

fn is_date_or_address(reading: &Reading, len: usize) -> bool {
    let digits = reading.all();
    let is_year = |at: usize| matches!(digits[at..at + 2], [b'1', b'9'] | [b'2', b'0']);
    let is_date = reading.take(8).is_some()
        && (reading.breaks(8) == groups(&[4, 2, 2]) && is_year(0)
            || reading.breaks(8) == groups(&[2, 2, 4]) && is_year(4));
    let is_years = len == 8 && reading.breaks(8) == groups(&[4, 4]) && is_year(0) && is_year(4);
    is_date || is_years || reading.gaps(Gap::Dot, len).count_ones() == 3
}
