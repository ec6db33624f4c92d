//! Private keys: PEM in all its kinds, OpenPGP, SSH2, PuTTY and age.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use crate::classify::index::Index;

/// Every branch has a bounded length, which keeps iterating over matches linear.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let markers = r"(?x-u)
          (?i: -{4,5} \x20? (?:BEGIN|END) [A-Z0-9+\s]{1,32} PRIVATE [+\s]{1,24} KEY (?:[+\s]BLOCK)? \x20? -{4,5} )
        | PuTTY-User-Key-File-[0-9]:
        | Private-MAC: \x20 [0-9a-f]{40,64}
        | AGE-SECRET-KEY-1 [0-9A-Z]{58}";
    Regex::new(markers).expect("the expression is a constant")
});

/// Several times the size of a 16,384-bit key.
const MAX_BLOCK: usize = 64 << 10;
/// More base64 in a row than a name in a program has.
const KEY_LINE: usize = 40;

pub(super) fn find(index: &Index) -> Vec<Range<usize>> {
    let text = index.bytes();
    let mut spans = Vec::new();
    let mut markers = MARKER.find_iter(text).peekable();
    while let Some(marker) = markers.next() {
        if marker.as_bytes().starts_with(b"AGE") {
            spans.push(marker.range());
        } else if !closes(marker.as_bytes()) {
            let next = markers.peek().filter(|next| next.start() - marker.end() <= MAX_BLOCK);
            let limit = next.map_or(text.len().min(marker.end() + MAX_BLOCK), |next| next.start());
            let body = &text[marker.end()..limit];
            let end = match next.filter(|next| closes(next.as_bytes())) {
                Some(footer) => holds_key(body).then_some(footer.end()),
                None => unclosed_key(body).map(|len| marker.end() + len),
            };
            spans.extend(end.map(|end| marker.start()..end));
        }
    }
    spans
}

fn closes(marker: &[u8]) -> bool {
    let word = marker.iter().skip_while(|byte| !byte.is_ascii_alphabetic());
    marker.starts_with(b"Private-MAC") || word.take(3).map(u8::to_ascii_uppercase).eq(*b"END")
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// Programs that parse keys, and manuals, have the two markers with no key between them.
fn holds_key(body: &[u8]) -> bool {
    let longest = body.split(|byte| !is_base64(byte)).map(<[u8]>::len).max().unwrap_or(0);
    let is_only_key =
        || body.iter().all(|byte| is_base64(byte) || byte.is_ascii_whitespace() || *byte == b'.');
    longest >= KEY_LINE || longest >= 12 && is_only_key()
}

/// The length of a key that was cut off: any `Name: value` lines, then words of base64 for as long as
/// each is long or has a line to itself.
fn unclosed_key(body: &[u8]) -> Option<usize> {
    let (mut at, mut end) = (0, None);
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        let content = line.trim_ascii();
        let name = content.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b'-').count();
        // The rest of the marker's own line names the algorithm in PuTTY's format.
        let is_algorithm = at == 0 && (content.starts_with(b"ssh-") || content.starts_with(b"ecdsa-"));
        if is_algorithm || name > 0 && content[name..].starts_with(b": ") {
            at += line.len();
            continue;
        }
        for word in line.split_inclusive(u8::is_ascii_whitespace) {
            let key = word.iter().take_while(|byte| is_base64(byte)).count();
            if key >= KEY_LINE / 2 || end.is_some() && key > 0 && key == content.len() {
                end = Some(at + key);
            } else if !word.trim_ascii().is_empty() {
                return end;
            }
            at += word.len();
        }
    }
    end
}
