//! Gives one spelling to text that looks the same to a reader.
//!
//! ASCII is left alone, so plain English is never copied and base64 keeps its case. Outside ASCII, letters
//! lose their case, accents and width; digits, spaces and punctuation become ASCII; invisible characters
//! go; and any other symbol becomes `~`. What remains outside ASCII is therefore part of a word.

use std::{ops::Range, sync::OnceLock};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::rewrite::Rewrite;

pub(in crate::classify) const ZERO_WIDTH_SPACE: &str = "\u{200b}";

/// A zero-width space may sit inside a word or stand between two, so there are two ways to fold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Joining,
    Parting,
}

impl Rewrite for Fold {
    fn edits(&self, text: &str, mut edit: impl FnMut(Range<usize>, &str)) {
        let mut at = 0;
        loop {
            at += ascii_prefix(&text.as_bytes()[at..]);
            if at == text.len() {
                return;
            }
            for c in text[at..].chars().take_while(|c| !c.is_ascii()) {
                let piece = at..at + c.len_utf8();
                at = piece.end;
                match replacement(c) {
                    Some("") if *self == Self::Parting && text[piece.clone()] == *ZERO_WIDTH_SPACE => {
                        edit(piece, " ");
                    }
                    Some(folded) => edit(piece, folded),
                    None => {}
                }
            }
        }
    }
}

fn ascii_prefix(bytes: &[u8]) -> usize {
    let (chunks, rest) = bytes.as_chunks::<16>();
    for (number, chunk) in chunks.iter().enumerate() {
        let high = u128::from_le_bytes(*chunk) & u128::from_le_bytes([0x80; 16]);
        if high != 0 {
            return number * 16 + high.trailing_zeros() as usize / 8;
        }
    }
    chunks.len() * 16 + rest.iter().take_while(|byte| byte.is_ascii()).count()
}

/// What `c` folds to, unless that is `c`. Each page of Unicode is worked out when it is first met.
fn replacement(c: char) -> Option<&'static str> {
    const PAGE: usize = 128;
    const PAGES: usize = (char::MAX as usize + 1) / PAGE;
    type Page = Box<[Option<Box<str>>; PAGE]>;
    static TABLE: [OnceLock<Page>; PAGES] = [const { OnceLock::new() }; PAGES];

    let (page, entry) = (c as usize / PAGE, c as usize % PAGE);
    let entries = TABLE[page].get_or_init(|| {
        Box::new(std::array::from_fn(|entry| {
            let c = char::from_u32((page * PAGE + entry) as u32)?;
            Some(fold(c).into_boxed_str()).filter(|folded| folded.chars().ne([c]))
        }))
    });
    entries[entry].as_deref()
}

fn fold(c: char) -> String {
    if is_ignorable(c) {
        return String::new();
    }
    if let Some(plain) = ascii_digit(c).or_else(|| ascii_punctuation(c)) {
        return plain.into();
    }
    let parts = [c].into_iter().nfkd().filter(|&part| !is_ignorable(part));
    if c.is_alphabetic() || is_combining_mark(c) {
        let mut folded = String::new();
        for part in parts {
            if part.is_ascii() {
                folded.push(part);
            } else {
                // The round trip through upper case also unites ß with ss and ς with σ.
                let cased = part.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
                folded.extend(cased.filter(|&part| part.is_alphabetic() || is_combining_mark(part)));
            }
        }
        return folded;
    }
    // ™ and ² decompose to letters and digits, which would join the word before them.
    let parts: String = parts.collect();
    let is_punctuation = !parts.is_empty() && parts.bytes().all(|byte| byte.is_ascii_punctuation());
    if is_punctuation { parts } else { "~".into() }
}

/// Accents, Hebrew and Arabic vowel points, and characters that take no room.
fn is_ignorable(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{61c}'
        | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}'
        | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{20d0}'..='\u{20ff}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{fe20}'..='\u{fe2f}'
        | '\u{feff}' | '\u{ffa0}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

fn ascii_digit(c: char) -> Option<char> {
    /// Arabic, Persian, Devanagari, Bengali, Thai, full-width, and five mathematical styles.
    const ZEROS: [u32; 11] =
        [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10, 0x1d7ce, 0x1d7d8, 0x1d7e2, 0x1d7ec, 0x1d7f6];
    ZEROS.iter().find_map(|&zero| char::from_digit(u32::from(c).checked_sub(zero)?, 10))
}

fn ascii_punctuation(c: char) -> Option<char> {
    Some(match c {
        '\u{85}' | '\u{2028}' | '\u{2029}' => '\n',
        '\u{2010}'..='\u{2015}' | '\u{5be}' | '\u{2043}' | '\u{2212}' | '\u{fe58}' => '-',
        '\u{b7}' | '\u{2027}' | '\u{2219}' | '\u{30fb}' | '\u{ff65}' => '.',
        '\u{b4}' | '\u{2bc}' | '\u{2018}' | '\u{2019}' => '\'',
        '\u{ab}' | '\u{bb}' | '\u{201c}'..='\u{201e}' => '"',
        _ if c.is_whitespace() => ' ',
        _ => return None,
    })
}
