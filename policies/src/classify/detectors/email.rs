//! E-mail addresses.

use std::ops::Range;

use memchr::memchr_iter;

use super::line_break;
use crate::classify::{
    decode::escapes::escape,
    index::{Index, is_unspaced},
};

const MAX_LOCAL: usize = 64;
const MAX_DOMAIN: usize = 253;

/// Endings of file and unit names that have an `@`, such as `logo@2x.png`. None is a top-level domain.
const NOT_DOMAINS: &[&str] = &[
    "avif", "conf", "css", "gif", "html", "ico", "jpeg", "jpg", "js", "json", "lock", "mount", "patch",
    "png", "service", "slice", "socket", "svg", "tgz", "timer", "ts", "txt", "webp", "yaml", "yml",
];

/// Joining two lines makes addresses of decorators and mentions, so the result must end in one of these.
const COMMON_DOMAINS: &[&str] = &[
    "at", "au", "be", "biz", "br", "ca", "ch", "cn", "co", "com", "de", "dk", "edu", "es", "eu", "example",
    "fi", "fr", "gov", "ie", "in", "info", "io", "it", "jp", "net", "nl", "no", "org", "pl", "pt", "ru",
    "se", "uk", "us",
];

pub(super) fn find(index: &Index) -> Vec<Range<usize>> {
    let text = index.text;
    memchr_iter(b'@', text.as_bytes()).filter_map(|at| address(text, at)).collect()
}

fn address(text: &str, at: usize) -> Option<Range<usize>> {
    let before = &text[..at];
    let local_end = before.bytes().rev().take(32).position(|byte| !byte.is_ascii_whitespace())?;
    let local_end = at - local_end;
    let wrapped = local_end < at;
    if wrapped && line_break(&before.as_bytes()[local_end..]) != Some(at - local_end) {
        return None;
    }
    let start = local_start(&text[..local_end])?;
    let end = domain_end(text, at + 1, wrapped)?;
    let is_remote = &text[start..local_end] == "git";
    let is_call = text[end..].starts_with('(') && !text[..end].rsplit('.').next().is_some_and(is_common);
    (!is_remote && !is_call).then_some(start..end)
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() && !is_unspaced(c)
}

fn local_start(before: &str) -> Option<usize> {
    let in_local = |&(_, c): &(usize, char)| is_letter(c) || "._+-'".contains(c);
    let (mut start, _) = before.char_indices().rev().take(MAX_LOCAL).take_while(in_local).last()?;
    // In `\nann@example.com` the `n` belongs to the escape.
    if let Some((_, len)) = start.checked_sub(1).and_then(|mark| escape(&before.as_bytes()[mark..])) {
        start += len - 1;
    }
    let local = before[start..].rsplit("..").next()?.trim_start_matches(|c| !is_letter(c) && c != '_');
    (!local.is_empty() && !local.ends_with('.')).then(|| before.len() - local.len())
}

fn domain_end(text: &str, start: usize, wrapped: bool) -> Option<usize> {
    let labels = |from: usize| {
        let in_domain = |&c: &char| is_letter(c) || c == '.' || c == '-';
        let len: usize =
            text[from..].chars().take(MAX_DOMAIN).take_while(in_domain).map(char::len_utf8).sum();
        &text[from..from + len]
    };
    let first = labels(start);
    let unwrapped = top_level(first).filter(|(ending, _)| !wrapped || is_common(ending));
    if let Some((_, len)) = unwrapped.filter(|(ending, _)| is_common(ending)) {
        return Some(start + len);
    }
    let continued = line_break(&text.as_bytes()[start + first.len()..]).and_then(|gap| {
        let joined = [first, labels(start + first.len() + gap)].concat();
        let (ending, len) = top_level(&joined)?;
        (len > first.len() && is_common(ending)).then_some(start + gap + len)
    });
    continued.or(unwrapped.map(|(_, len)| start + len))
}

/// The top-level domain of the host name that `labels` opens with, and the name's length.
fn top_level(labels: &str) -> Option<(&str, usize)> {
    let host = labels.split("..").next()?.trim_end_matches(['.', '-']);
    let (name, last) = host.rsplit_once('.')?;
    let is_punycode = last.starts_with("xn--");
    let ending = if is_punycode { last } else { last.split('-').next()? };
    let is_valid = name.starts_with(is_letter)
        && name != "self"
        && ending.len() >= 2
        && (is_punycode || !ending.contains(|c: char| c.is_ascii_digit()))
        && !NOT_DOMAINS.iter().any(|known| known.eq_ignore_ascii_case(ending));
    is_valid.then_some((ending, name.len() + 1 + ending.len()))
}

fn is_common(ending: &str) -> bool {
    COMMON_DOMAINS.iter().any(|known| known.eq_ignore_ascii_case(ending))
}
