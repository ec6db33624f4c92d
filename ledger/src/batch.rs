//! What a node signs, and the ledger's word that it is on disk.

use serde::{Deserialize, Serialize};

use crate::{Digest, Record, SecretKey, Signature};

pub const MAX_BATCH_ENTRIES: usize = 4096;
/// The most that the [`Record::size`]s of a batch may add up to. [`Batch::encode`] adds under 128 KiB.
pub const MAX_BATCH_BYTES: usize = 16 << 20;

/// Entries for one organisation's log under one signature. It is accepted or refused whole.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) org: String,
    pub(crate) records: Vec<Record>,
    pub(crate) signature: Signature,
}

impl Batch {
    /// The records may be of many runs; those of one run must be in order.
    pub fn sign(key: &SecretKey, org: &str, records: Vec<Record>) -> Self {
        let leaves: Vec<_> = records.iter().map(Record::leaf).collect();
        Self { org: org.to_owned(), signature: key.sign(&signed_message(org, &leaves)), records }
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
