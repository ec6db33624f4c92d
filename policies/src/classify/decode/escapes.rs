//! JSON's backslash escapes and percent-encoding. One pass undoes a layer of both.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::rewrite::Rewrite;

/// How much text around an escape is read with it, before rounding out to whole lines.
const MARGIN: usize = 128;

pub(in crate::classify) struct Unescape;

impl Rewrite for Unescape {
    fn edits(&self, text: &str, mut edit: impl FnMut(Range<usize>, &str)) {
        let mut at = 0;
        while let Some((piece, c)) = next_escape(text.as_bytes(), at) {
            at = piece.end;
            edit(piece, c.encode_utf8(&mut [0; 4]));
        }
    }
}

/// The stretches of `text` that read differently once unescaped.
pub(in crate::classify) fn escaped_regions(text: &str) -> Vec<Range<usize>> {
    regions(text, |bytes, at| Some(next_escape(bytes, at)?.0))
}

/// The stretches of `text` where `+` may be a form's space. A form has no real spaces.
pub(in crate::classify) fn form_regions(text: &str) -> Vec<Range<usize>> {
    regions(text, |bytes, at| {
        let mut pluses = memchr_iter(b'+', &bytes[at..]).map(|offset| at + offset);
        let plus =
            pluses.find(|&plus| !bytes[..plus].ends_with(b" ") && bytes.get(plus + 1) != Some(&b' '))?;
        Some(plus..plus + 1)
    })
}

/// The lines around each piece that `next` finds, so that a few in a long text do not cause all of it to be
/// scanned again.
fn regions(text: &str, next: impl Fn(&[u8], usize) -> Option<Range<usize>>) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut regions: Vec<Range<usize>> = Vec::new();
    let (mut at, mut covered) = (0, 0);
    while let Some(piece) = next(bytes, at) {
        let before = bytes.get(covered..piece.start.saturating_sub(MARGIN)).unwrap_or_default();
        let start = memrchr(b'\n', before).map_or(covered, |newline| covered + newline + 1);
        let reach = bytes.len().min(piece.end + MARGIN).max(covered);
        covered = memchr(b'\n', &bytes[reach..]).map_or(bytes.len(), |newline| reach + newline + 1);
        match regions.last_mut() {
            Some(last) if last.end == start => last.end = covered,
            _ => regions.push(start..covered),
        }
        if covered == bytes.len() {
            break;
        }
        at = piece.end.max(covered.saturating_sub(MARGIN));
    }
    regions
}

fn next_escape(bytes: &[u8], mut at: usize) -> Option<(Range<usize>, char)> {
    loop {
        if !matches!(bytes.get(at)?, b'\\' | b'%') {
            at += memchr2(b'\\', b'%', &bytes[at..])?;
        }
        if let Some((c, len)) = escape(&bytes[at..]) {
            return Some((at..at + len, c));
        }
        at += 1;
    }
}

/// The character that `bytes` opens with, if it is escaped, and the length of the escape.
pub(in crate::classify) fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    match *bytes {
        [b'\\', b'u', ..] => utf16(bytes),
        [b'\\', b'n', ..] => Some(('\n', 2)),
        [b'\\', b'r', ..] => Some(('\r', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', b'b', ..] => Some(('\u{8}', 2)),
        [b'\\', b'f', ..] => Some(('\u{c}', 2)),
        [b'\\', literal @ (b'"' | b'\\' | b'/'), ..] => Some((literal.into(), 2)),
        [b'%', ..] => percent(bytes),
        _ => None,
    }
}

fn utf16(bytes: &[u8]) -> Option<(char, usize)> {
    let units = bytes.chunks_exact(6).map_while(|unit| Some(hex(unit.strip_prefix(b"\\u")?)? as u16));
    let c = char::decode_utf16(units).next()?.ok()?;
    Some((c, 6 * c.len_utf16()))
}

fn percent(bytes: &[u8]) -> Option<(char, usize)> {
    let mut octets = bytes.chunks_exact(3).map_while(|octet| Some(hex(octet.strip_prefix(b"%")?)? as u8));
    let first = octets.next()?;
    let mut utf8 = [first, 0, 0, 0];
    if !first.is_ascii() {
        utf8[1..].iter_mut().zip(octets).for_each(|(slot, octet)| *slot = octet);
    }
    match utf8.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some((c, 3 * c.len_utf8())),
        // Older forms are sent in Latin-1.
        None => Some((first.into(), 3)),
    }
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, &digit| Some(value << 4 | char::from(digit).to_digit(16)?))
}
