use sha2::{Digest as _, Sha256};

use crate::hex_bytes::hex_bytes;

hex_bytes! {
    /// A SHA-256 hash.
    Digest, 32
}

impl Digest {
    /// The hash of nothing that is known.
    pub(crate) const ZERO: Self = Self([0; 32]);

    /// The hash of the parts, one after another.
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        parts.iter().for_each(|part| hasher.update(part));
        Self(hasher.finalize().into())
    }

    /// The outer hash has a fixed length of input, which rules out length extension.
    pub(crate) fn keyed(key: &[u8; 32], message: &[u8]) -> Self {
        Self::of(&[b"aedile keyed digest v1\n", key, &Self::of(&[message]).0])
    }

    /// The RFC 6962 hash of a leaf.
    pub fn leaf(body: &[u8]) -> Self {
        Self::of(&[&[0], body])
    }

    /// The RFC 6962 hash of an inner node.
    pub(crate) fn node(left: &Self, right: &Self) -> Self {
        Self::of(&[&[1], &left.0, &right.0])
    }
}
