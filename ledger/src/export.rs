//! The export's format: a header, one line an entry, a checkpoint, and a signature over all of those.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::chain::KeyChain;
use crate::{Checkpoint, Digest, PublicKey, SecretKey, Signature, StepId};

pub(crate) const VERSION: u32 = 1;
/// What stands between an entry's place and its bytes. No field of a [`Place`] can contain it.
const ENTRY_FIELD: &[u8] = br#","entry":"#;

/// What the header of every version has.
#[derive(Deserialize)]
pub(crate) struct Version {
    pub export: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub export: u32,
    pub org: String,
    pub generation: u32,
    /// A recovery has replaced this log.
    pub closed: bool,
    pub origin: String,
    pub keys: KeyChain,
}

/// What is stored with an entry's bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Place {
    pub position: u64,
    /// Repeated outside the entry, so that one whose bytes were changed can still be named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepId>,
    pub leaf: Digest,
    /// On the last entry of a batch, as is `signature`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<PublicKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

/// The last two lines.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Trailer {
    Checkpoint(Checkpoint),
    Signature(Signature),
}

/// Splits an entry's line, without its newline, into its place and its bytes.
pub(crate) fn split_entry(line: &[u8]) -> Option<(Place, &[u8])> {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(ENTRY_FIELD));
    let at = FINDER.find(line)?;
    let place = serde_json::from_slice(&[&line[..at], b"}"].concat()).ok()?;
    let rest = &line[at + ENTRY_FIELD.len()..];
    // An entry that was given a newline ends early. It keeps its place, and fails on its hash.
    Some((place, rest.strip_suffix(b"}").unwrap_or_default()))
}

/// The bytes that the last line's signature covers, given the hash of all lines before it.
pub(crate) fn signed_message(lines: Sha256) -> Vec<u8> {
    [b"aedile export v1\n", lines.finalize().as_slice()].concat()
}

/// Writes an export piece by piece.
#[derive(Default)]
pub(crate) struct Writer {
    buffer: Vec<u8>,
    taken: Sha256,
}

impl Writer {
    pub fn new(header: &Header) -> Self {
        let mut writer = Self::default();
        writer.line(header);
        writer
    }

    pub fn entry(&mut self, place: &Place, body: &[u8]) {
        self.line(place);
        self.buffer.truncate(self.buffer.len() - b"}\n".len());
        for part in [ENTRY_FIELD, body, b"}\n"] {
            self.buffer.extend_from_slice(part);
        }
    }

    /// What was written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        self.taken.update(&self.buffer);
        std::mem::take(&mut self.buffer)
    }

    /// The rest of the export.
    pub fn finish(mut self, checkpoint: Checkpoint, key: &SecretKey) -> Vec<u8> {
        self.line(&Trailer::Checkpoint(checkpoint));
        let signed = self.taken.clone().chain_update(&self.buffer);
        self.line(&Trailer::Signature(key.sign(&signed_message(signed))));
        self.buffer
    }

    fn line(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut self.buffer, value).expect("strings and numbers always serialise");
        self.buffer.push(b'\n');
    }
}
