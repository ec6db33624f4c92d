//! Other readings of a text. Each can say which bytes of the original a span of it came from.

pub(super) mod base64;
pub(super) mod escapes;
pub(crate) mod fold;
pub(crate) mod rewrite;
