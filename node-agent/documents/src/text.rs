//! Plain text as it is saved: UTF-8, or UTF-16 behind a byte order mark.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The text with its own line endings. `None` if it is in another encoding, or is not text.
pub fn as_saved(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    memchr::memchr(0, text.as_bytes()).is_none().then_some(text)
}

/// Lines end in `\n` alone, so that a pattern or a rule sees the same text however it was saved.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    as_saved(bytes).map(with_line_feeds)
}

pub fn with_line_feeds(text: Cow<'_, str>) -> Cow<'_, str> {
    match memchr::memchr(b'\r', text.as_bytes()) {
        None => text,
        Some(_) => text.replace("\r\n", "\n").replace('\r', "\n").into(),
    }
}

/// `text` in the encoding of `original`, with its byte order mark if it has one.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let mut bytes = original[..mark].to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend_from_slice(text.as_bytes());
    }
    bytes
}
