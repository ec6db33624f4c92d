//! What a node signs, and the ledger's word that it is on disk.

use serde::{Deserialize, Serialize};

use crate::{Digest, PublicKey, Record, SecretKey, Signature};

pub const MAX_BATCH_ENTRIES: usize = 4096;
/// The most that the [`Record::size`]s of a batch may add up to. [`Batch::encode`] adds under 128 KiB.
pub const MAX_BATCH_BYTES: usize = 16 << 20;

/// Entries for one organisation's log under one signature. It is accepted or refused whole.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) org: String,
    pub(crate) records: Vec<Record>,
    pub(crate) signature: Signature,
    /// The signer and the leaves, if [`sign`](Self::sign) made it. One that was decoded has yet to prove them.
    pub(crate) signed_here: Option<(PublicKey, Vec<Digest>)>,
}

impl Batch {
    /// The records may be of many runs; those of one run must be in order.
    pub fn sign(key: &SecretKey, org: &str, records: Vec<Record>) -> Self {
        let leaves: Vec<_> = records.iter().map(Record::leaf).collect();
        let signature = key.sign(&signed_message(org, &leaves));
        Self { org: org.to_owned(), signature, records, signed_here: Some((key.public(), leaves)) }
    }

    /// The leaves of its records, if `key` signed exactly those.
    pub(crate) fn leaves_signed_by(&mut self, key: PublicKey) -> Option<Vec<Digest>> {
        if let Some((signer, leaves)) = self.signed_here.take() {
            return (signer == key).then_some(leaves);
        }
        let leaves: Vec<_> = self.records.iter().map(Record::leaf).collect();
        key.verifies(&signed_message(&self.org, &leaves), &self.signature).then_some(leaves)
    }

    pub fn org(&self) -> &str {
        &self.org
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }
}

/// The bytes that a batch's signature covers.
pub(crate) fn signed_message(org: &str, leaves: &[Digest]) -> Vec<u8> {
    let mut message = format!("aedile batch v1\n{org}\n").into_bytes();
    message.extend(leaves.iter().flat_map(|leaf| leaf.0));
    message
}

/// The ledger's word that a batch is durably in the log. Only an append, or its decoded reply, makes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) first: u64,
    pub(crate) batch: Signature,
}

impl Receipt {
    /// The position of the batch's first entry in its log. The others follow without a gap.
    pub fn first(&self) -> u64 {
        self.first
    }

    pub fn covers(&self, batch: &Batch) -> bool {
        self.batch == batch.signature
    }
}
