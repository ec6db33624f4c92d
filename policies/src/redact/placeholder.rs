//! The shape of a placeholder: `[REDACTED_KIND_1]`. It needs no escaping in JSON and has no white space.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;

const OPENING: &str = "[REDACTED_";
const MAX_KIND: usize = 24;
/// Short of any identifier that is only digits, so that none can pass for a placeholder's number.
const MAX_DIGITS: usize = 8;
const MAX_LEN: usize = OPENING.len() + MAX_KIND + "_".len() + MAX_DIGITS + "]".len();

pub(super) fn format(kind: &str, number: usize) -> String {
    let letter = |c: char| if c.is_ascii_alphabetic() { c.to_ascii_uppercase() } else { '_' };
    let kind: String = kind.chars().take(MAX_KIND).map(letter).collect();
    format!("{OPENING}{kind}_{number}]")
}

/// Where `text` has something in the shape of a placeholder. The classifier finds nothing there.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(OPENING));
    FINDER.find_iter(text.as_bytes()).filter_map(|start| {
        let rest = &text.as_bytes()[start + OPENING.len()..];
        let name =
            rest.iter().take(MAX_KIND + 1).take_while(|&&b| b.is_ascii_uppercase() || b == b'_').count();
        let digits = rest[name..].iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
        let whole = rest[..name].ends_with(b"_") && digits > 0 && rest.get(name + digits) == Some(&b']');
        whole.then_some(start..start + OPENING.len() + name + digits + 1)
    })
}

/// Where the end of `text` may be the first part of a placeholder.
pub(super) fn unfinished(text: &str) -> Option<usize> {
    let start = text.rfind('[')?;
    let tail = &text[start..];
    let in_name = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    let may_grow = match tail.strip_prefix(OPENING) {
        Some(name) => tail.len() < MAX_LEN && name.bytes().all(in_name),
        None => OPENING.starts_with(tail),
    };
    may_grow.then_some(start)
}
