//! Checkpoints and verifier keys in the C2SP `tlog-checkpoint` and `signed-note` formats.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, PublicKey, SecretKey, Signature};

/// The signature type of Ed25519 in a signed note.
const ED25519: u8 = 1;

/// The ledger's public key as auditors hold it: `NAME+ID+KEY`, on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct VerifierKey {
    name: String,
    key: PublicKey,
}

impl VerifierKey {
    pub fn public(&self) -> PublicKey {
        self.key
    }

    /// The first line of every checkpoint of a log, in a ledger that began with this key.
    pub(crate) fn origin(&self, org: &str, generation: u32) -> String {
        match generation {
            0 => format!("{}/{org}", self.name),
            _ => format!("{}/{org}/{generation}", self.name),
        }
    }

    fn id(&self) -> [u8; 4] {
        let [a, b, c, d, ..] = Digest::of(&[self.name.as_bytes(), &[b'\n', ED25519], &self.key.0]).0;
        [a, b, c, d]
    }
}

impl From<PublicKey> for VerifierKey {
    fn from(key: PublicKey) -> Self {
        Self { name: format!("aedile/{}", const_hex::encode(&key.0[..8])), key }
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = BASE64.encode([&[ED25519], &self.key.0[..]].concat());
        write!(f, "{}+{}+{key}", self.name, const_hex::encode(self.id()))
    }
}

impl FromStr for VerifierKey {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        let parse = || {
            let (name, rest) = line.trim().split_once('+')?;
            let (id, key) = rest.split_once('+')?;
            let key = BASE64.decode(key).ok()?.strip_prefix(&[ED25519])?.try_into().ok()?;
            Some(Self { name: name.to_owned(), key: PublicKey(key) })
                .filter(|key| const_hex::encode(key.id()) == id)
        };
        parse().ok_or_else(|| {
            Error::Invalid(
                "not a verifier key: expected NAME+ID+KEY, as `aedile ledger key` prints it".into(),
            )
        })
    }
}

/// A signed statement of a log's size and root. It is written as the note that was signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Checkpoint {
    origin: String,
    size: u64,
    root: Digest,
    /// What was signed, up to and with its last newline.
    text: String,
    signatures: String,
}

impl Checkpoint {
    pub(crate) fn sign(key: &SecretKey, origin: String, size: u64, root: Digest) -> Self {
        let verifier = key.verifier_key();
        let text = format!("{origin}\n{size}\n{}\n", BASE64.encode(root.0));
        let signature = BASE64.encode([&verifier.id()[..], &key.sign(text.as_bytes()).0].concat());
        Self { origin, size, root, text, signatures: format!("\u{2014} {} {signature}\n", verifier.name) }
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn org(&self) -> &str {
        self.origin.split('/').nth(2).unwrap_or_default()
    }

    /// 0 for an organisation's first log, and higher after each recovery.
    pub fn generation(&self) -> u32 {
        self.origin.split('/').nth(3).and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    /// Whether it is of a later log of the organisation than `other`, or of more of the same log.
    pub(crate) fn is_after(&self, other: &Self) -> bool {
        (self.generation(), self.size) > (other.generation(), other.size)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Digest {
        self.root
    }

    /// Whether `key` signed this. Other keys' signatures, such as a witness's, are ignored.
    pub fn is_signed_by(&self, key: &VerifierKey) -> bool {
        let prefix = format!("\u{2014} {} ", key.name);
        let mut signatures = (self.signatures.lines())
            .filter_map(|line| BASE64.decode(line.strip_prefix(&prefix)?).ok())
            .filter_map(|bytes| Some(bytes.strip_prefix(&key.id())?.try_into().map(Signature)))
            .peekable();
        signatures.peek().is_some()
            && signatures.all(|found| found.is_ok_and(|found| key.key.verifies(self.text.as_bytes(), &found)))
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.text, self.signatures)
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(note: &str) -> Result<Self, Error> {
        let parse = || {
            // A shell's `$(...)` drops the note's last newline.
            let (text, signatures) = note.trim_end().rsplit_once("\n\n")?;
            let mut lines = text.split('\n');
            Some(Self {
                origin: lines.next()?.to_owned(),
                size: lines.next()?.parse().ok()?,
                root: Digest(BASE64.decode(lines.next()?).ok()?.try_into().ok()?),
                text: format!("{text}\n"),
                signatures: format!("{signatures}\n"),
            })
        };
        parse().ok_or_else(|| {
            Error::Invalid(
                "not a checkpoint: expected lines for origin, size and root, an empty line and a signature"
                    .into(),
            )
        })
    }
}

macro_rules! written_as_string {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )*};
}
written_as_string!(VerifierKey, Checkpoint, crate::StepId);
