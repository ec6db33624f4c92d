//! One organisation's log inside a transaction: its head, and the entries not yet written to the store.

use crate::export::Place;
use crate::merkle::Subtree;
use crate::store::Db;
use crate::store::entries::{self, NewEntry};
use crate::store::logs::{self, Head, LOWEST_STORED_LEVEL};
use crate::{
    Digest, Error, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, PublicKey, Record, SecretKey, Signature, StepId, batch,
};

pub(super) struct OpenLog {
    head: Head,
    dirty: bool,
    /// How many entries this transaction has added.
    pub added: u64,
    entries: Vec<NewEntry>,
    subtrees: Vec<(Subtree, Digest)>,
    /// The ledger's own entries since the last signature, and their size. One signature covers them all.
    unsigned: Vec<Digest>,
    unsigned_bytes: usize,
}

impl OpenLog {
    pub fn new(head: Head) -> Self {
        let (entries, subtrees, unsigned) = Default::default();
        Self { head, dirty: false, added: 0, entries, subtrees, unsigned, unsigned_bytes: 0 }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn head_mut(&mut self) -> &mut Head {
        self.dirty = true;
        &mut self.head
    }

    /// Adds an entry that the ledger wrote.
    pub fn add_own(&mut self, record: Record, step: Option<StepId>, key: &SecretKey) -> Place {
        if self.unsigned.len() == MAX_BATCH_ENTRIES || self.unsigned_bytes + record.size() > MAX_BATCH_BYTES {
            self.sign_own(key);
        }
        let leaf = record.leaf();
        self.unsigned.push(leaf);
        self.unsigned_bytes += record.size();
        self.add(record, step, leaf)
    }

    /// Adds a node's batch, and returns the position of its first entry.
    pub fn add_batch(
        &mut self,
        batch: impl Iterator<Item = (Record, StepId, Digest)>,
        (signer, signature): (PublicKey, Signature),
        key: &SecretKey,
    ) -> u64 {
        self.sign_own(key);
        let first = self.head.tree.size();
        for (record, step, leaf) in batch {
            self.add(record, Some(step), leaf);
        }
        self.seal(signer, signature);
        first
    }

    pub async fn flush(&mut self, db: &mut Db, key: &SecretKey) -> Result<(), Error> {
        if std::mem::take(&mut self.dirty) {
            self.sign_own(key);
            entries::insert(db, self.head.id, &std::mem::take(&mut self.entries)).await?;
            logs::insert_subtrees(db, self.head.id, &std::mem::take(&mut self.subtrees)).await?;
            logs::save(db, &self.head).await?;
        }
        Ok(())
    }

    fn add(&mut self, record: Record, step: Option<StepId>, leaf: Digest) -> Place {
        let place = Place { position: self.head.tree.size(), step, leaf, signer: None, signature: None };
        self.head.tree.push_subtree(0, leaf, |subtree, root| {
            if subtree.level >= LOWEST_STORED_LEVEL {
                self.subtrees.push((subtree, root));
            }
        });
        self.entries.push(NewEntry { place: place.clone(), record });
        self.added += 1;
        self.dirty = true;
        place
    }

    fn sign_own(&mut self, key: &SecretKey) {
        if !self.unsigned.is_empty() {
            self.seal(key.public(), key.sign(&batch::signed_message(&self.head.org, &self.unsigned)));
            self.unsigned.clear();
            self.unsigned_bytes = 0;
        }
    }

    fn seal(&mut self, signer: PublicKey, signature: Signature) {
        if let Some(NewEntry { place, .. }) = self.entries.last_mut() {
            (place.signer, place.signature) = (Some(signer), Some(signature));
        }
    }
}
