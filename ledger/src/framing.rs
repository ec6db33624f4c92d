//! A batch on the wire, with entries and payloads as their own bytes and so with nothing to escape.
//!
//! The signature, then fields that each start with a 32-bit big-endian length: the organisation, and for
//! each record its entry and its payload. A payload is its salt and its JSON, or empty if there is none.

use crate::entry::Salt;
use crate::{Batch, Error, MAX_BATCH_ENTRIES, Payload, Record, Signature};

impl Batch {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.signature.0.to_vec();
        let mut put = |parts: &[&[u8]]| {
            bytes.extend((parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_be_bytes());
            parts.iter().for_each(|part| bytes.extend_from_slice(part));
        };
        put(&[self.org.as_bytes()]);
        for Record { body, payload } in &self.records {
            put(&[body.as_bytes()]);
            match payload {
                Some(payload) => put(&[&payload.salt.0, payload.json().as_bytes()]),
                None => put(&[]),
            }
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        decode(bytes)
            .ok_or_else(|| Error::Invalid(format!("not a batch of at most {MAX_BATCH_ENTRIES} entries")))
    }
}

fn decode(bytes: &[u8]) -> Option<Batch> {
    let (signature, mut rest) = bytes.split_first_chunk()?;
    let org = std::str::from_utf8(field(&mut rest)?).ok()?.to_owned();
    let mut records = Vec::new();
    while !rest.is_empty() && records.len() < MAX_BATCH_ENTRIES {
        let body = std::str::from_utf8(field(&mut rest)?).ok()?.into();
        let payload = match field(&mut rest)? {
            [] => None,
            payload => {
                let (salt, json) = payload.split_first_chunk()?;
                Some(Payload::from_parts(Salt(*salt), json)?)
            }
        };
        records.push(Record { body, payload });
    }
    rest.is_empty().then_some(Batch { org, records, signature: Signature(*signature), signed_here: None })
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    bytes.split_off(..u32::from_be_bytes(*length) as usize)
}
