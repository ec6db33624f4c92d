//! An entry as bytes, with the payload that travels beside it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Entry, VERSION};
use crate::hex_bytes::hex_bytes;
use crate::keys::random;
use crate::{Digest, Error};

/// The longest entry. Only the policy of a namespace with thousands of substrates comes near it.
pub const MAX_ENTRY_BYTES: usize = 1 << 20;
pub const MAX_PAYLOAD_BYTES: usize = 8 << 20;

hex_bytes! {
    /// Keeps a payload's digest from confirming a guess at the payload.
    Salt, 16
}

impl Salt {
    pub fn generate() -> Self {
        Self(random())
    }

    pub fn digest(&self, material: &[u8]) -> Digest {
        Digest::of(&[&self.0, material])
    }
}

/// Material: a JSON object, opaque to the ledger but for an optional `text`. Cheap to clone.
///
/// It keeps its exact bytes through `serde_json`'s own reader and writer, but not through a
/// `serde_json::Value`, `flatten` or an internally tagged enum.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    pub(crate) salt: Salt,
    pub(crate) json: Arc<RawValue>,
}

impl Payload {
    pub fn new(content: &impl Serialize) -> Result<Self, Error> {
        let json = serde_json::value::to_raw_value(content)
            .map_err(|_| Error::Invalid("the payload cannot be written as JSON".into()))?;
        Error::check_size("a payload", json.get().len(), MAX_PAYLOAD_BYTES)?;
        Ok(Self { salt: Salt::generate(), json: json.into() })
    }

    pub(crate) fn from_parts(salt: Salt, json: &[u8]) -> Option<Self> {
        Some(Self { salt, json: serde_json::from_slice::<Box<RawValue>>(json).ok()?.into() })
    }

    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        // serde's message can quote the material.
        serde_json::from_str(self.json())
            .map_err(|_| Error::Invalid("a payload has an unexpected shape".into()))
    }

    pub fn text(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Text {
            text: String,
        }
        self.parse::<Text>().ok().map(|found| found.text)
    }

    pub fn digest(&self) -> Digest {
        self.salt.digest(self.json().as_bytes())
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Payload({} bytes)", self.json().len())
    }
}

/// What is sent, stored and handed back in a journal. Cheap to clone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub(crate) body: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) payload: Option<Payload>,
}

impl Record {
    /// Fixes the entry's bytes, with the digest of `payload` in them.
    pub fn new(mut entry: Entry, payload: Option<Payload>) -> Result<Self, Error> {
        entry.payload = payload.as_ref().map(Payload::digest);
        let body = serde_json::to_string(&entry)
            .map_err(|error| Error::Invalid(format!("the entry cannot be written as JSON: {error}")))?;
        Error::check_size("an entry", body.len(), MAX_ENTRY_BYTES)?;
        Ok(Self { body: body.into(), payload })
    }

    /// Parses the entry. If the record has a payload, it must be the one that the entry names.
    pub fn entry(&self) -> Result<Entry, Error> {
        let entry = Entry::parse(&self.body)?;
        if self.payload.as_ref().is_some_and(|payload| Some(payload.digest()) != entry.payload) {
            return Err(Error::Invalid("a payload does not match the digest in its entry".into()));
        }
        Ok(entry)
    }

    pub fn payload(&self) -> Option<&Payload> {
        self.payload.as_ref()
    }

    pub fn leaf(&self) -> Digest {
        Digest::leaf(self.body.as_bytes())
    }

    /// What the record counts towards [`MAX_BATCH_BYTES`](crate::MAX_BATCH_BYTES).
    pub fn size(&self) -> usize {
        self.body.len() + self.payload.as_ref().map_or(0, |payload| payload.json().len())
    }
}

impl Entry {
    pub(crate) fn parse(body: &str) -> Result<Self, Error> {
        let unreadable = |error: serde_json::Error| {
            Error::Invalid(format!("not an entry of format version {VERSION} (byte {})", error.column()))
        };
        let entry: Self = serde_json::from_str(body).map_err(unreadable)?;
        if entry.v != VERSION {
            return Err(Error::Invalid(format!(
                "format version {} needs a newer release of aedile",
                entry.v
            )));
        }
        Ok(entry)
    }
}
