//! How people type, and how programs encode.

use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

pub type Change = (&'static str, fn(&str) -> String);

/// Applied to an identifier or a term.
pub const SPELLINGS: &[Change] = &[
    ("as printed", str::to_owned),
    ("lower case", str::to_lowercase),
    ("upper case", str::to_uppercase),
    ("non-breaking", |text| text.replace(' ', "\u{a0}").replace('-', "\u{2011}")),
    ("invisible", |text| {
        text.chars().flat_map(|c| [c, '\u{200d}']).collect::<String>().replacen('\u{200d}', "\u{ad}", 2)
    }),
    ("full width", |text| text.chars().map(full_width).collect()),
    ("decomposed", |text| text.nfd().collect()),
    ("wrapped", wrapped),
];

/// Applied to a whole text.
pub const ENCODINGS: &[Change] = &[
    ("plain", str::to_owned),
    ("JSON", json),
    ("percent", percent),
    ("form", |text| percent(text).replace("%20", "+")),
    ("base64", |text| BASE64_STANDARD.encode(text)),
    ("URL-safe base64", |text| format!("https://example.com/v/{}", BASE64_URL_SAFE_NO_PAD.encode(text))),
    ("MIME", mime),
    ("MIME in JSON", |text| json(&mime(text))),
    ("JSON in base64 in a URL", |text| percent(&BASE64_STANDARD.encode(json(text)))),
];

fn full_width(c: char) -> char {
    match c {
        ' ' => '\u{3000}',
        '!'..='~' => char::from_u32(u32::from(c) + 0xfee0).unwrap_or(c),
        other => other,
    }
}

/// Broken at the last space, as an editor would, or two thirds along, as a terminal would.
fn wrapped(text: &str) -> String {
    match text.rsplit_once(' ') {
        Some((head, tail)) => format!("{head}\r\n  {tail}"),
        None => {
            let (head, tail) = text.split_at(text.floor_char_boundary(text.len() * 2 / 3));
            format!("{head}\n{tail}")
        }
    }
}

/// With everything outside ASCII escaped, as Python writes it.
pub fn json(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ 0..=0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    serde_json::json!({ "text": text }).to_string().encode_utf16().map(escape).collect()
}

pub fn percent(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn mime(text: &str) -> String {
    text.as_bytes().chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\r\n").collect()
}
