//! RFC 6962 proofs, from the stored subtrees.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ops::Range;

use super::Ledger;
use crate::merkle::{self, Subtree};
use crate::proof::{self, Inclusion, Inclusions, RunProof};
use crate::store::logs::{self, LogId};
use crate::store::{Db, entries};
use crate::{Digest, Error, RunId};

impl Ledger {
    /// The roots of the ranges, in the tree of the log's first `size` entries.
    pub(super) async fn proof(
        &self,
        org: &str,
        size: u64,
        path: Vec<Range<u64>>,
    ) -> Result<Vec<Digest>, Error> {
        let head = self.shared.head(org).await?;
        if size > head.tree.size() {
            return Err(Error::Invalid(format!("the log has only {} entries", head.tree.size())));
        }
        Roots::of(head.id).along(&mut self.shared.store.reader().await?, path).await
    }

    pub(super) async fn prove_run(&self, id: RunId) -> Result<RunProof, Error> {
        // In this order, the checkpoint covers every entry that the run is known to have.
        let run = self.load_run(id).await?;
        let present = self.shared.checkpoint(&run.org).await?;
        self.shared.check_writable(&run.org)?;

        let mut db = self.shared.store.reader().await?;
        let closed = logs::closed(&mut db, &run.org).await?;
        let stored = entries::of_run(&mut db, id, 0..run.history.next, false).await?;
        let mut logs = Vec::new();
        for stored in stored.chunk_by(|a, b| a.log == b.log) {
            let head = closed.iter().find(|head| head.id == stored[0].log);
            let checkpoint = head.map_or_else(|| present.clone(), |head| self.shared.sign(head));
            let (mut roots, mut entries) = (Roots::of(stored[0].log), Vec::new());
            for entry in stored {
                let path =
                    roots.along(&mut db, merkle::inclusion_path(entry.position, checkpoint.size())).await?;
                entries.push(Inclusion {
                    position: entry.position,
                    entry: entry.record.body.to_string(),
                    path,
                });
            }
            logs.push(Inclusions { checkpoint, entries });
        }
        Ok(RunProof { version: proof::VERSION, keys: self.shared.keyring.chain.clone(), run: id, logs })
    }
}

/// The paths of one run's entries share most of their subtrees, so each is read once.
struct Roots {
    log: LogId,
    known: HashMap<Subtree, Digest>,
}

impl Roots {
    fn of(log: LogId) -> Self {
        Self { log, known: HashMap::new() }
    }

    async fn along(&mut self, db: &mut Db, path: Vec<Range<u64>>) -> Result<Vec<Digest>, Error> {
        let mut proof = Vec::with_capacity(path.len());
        for leaves in path {
            let mut roots = Vec::new();
            for subtree in merkle::cover(leaves) {
                roots.push(self.subtree(db, subtree).await?);
            }
            proof.push(merkle::root_of(&roots));
        }
        Ok(proof)
    }

    async fn subtree(&mut self, db: &mut Db, subtree: Subtree) -> Result<Digest, Error> {
        let gone = || Error::Unusable("part of a log is gone; run `aedile verify`".into());
        Ok(match self.known.entry(subtree) {
            Occupied(known) => *known.get(),
            Vacant(slot) => *slot.insert(logs::subtree_root(db, self.log, subtree).await?.ok_or_else(gone)?),
        })
    }
}
