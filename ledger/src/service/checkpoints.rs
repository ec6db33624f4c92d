//! Checkpoints, the anchor, proofs and exports: what the ledger says of a log to the outside.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::{Ledger, Shared, lock};
use crate::anchor::Checkpoints;
use crate::api::Export;
use crate::merkle::{self, Frontier};
use crate::store::logs::{self, Head, LogId};
use crate::store::{Db, entries};
use crate::{Checkpoint, Digest, Error, export};

/// An export reads this many entries at a time, and holds no transaction in between.
const EXPORT_PAGE: u64 = 1000;

impl Shared {
    pub(super) fn check_writable(&self, org: &str) -> Result<(), Error> {
        if lock(&self.diverged).contains(org) { Err(Error::Diverged(org.to_owned())) } else { Ok(()) }
    }

    /// Also anchors what a process that crashed had committed.
    pub(super) async fn check_every_log(&self) -> Result<(), Error> {
        let anchored = self.anchored().await?;
        let stored = logs::sizes(&mut *self.store.reader().await?).await?;
        let orgs = stored.into_iter().map(|(org, _)| org).chain(anchored.keys().cloned()).collect();
        self.advance(&orgs, &anchored).await
    }

    pub(super) async fn anchor(&self) -> Result<(), Error> {
        let orgs = std::mem::take(&mut *lock(&self.unanchored));
        if orgs.is_empty() {
            return Ok(());
        }
        let result = async { self.advance(&orgs, &self.anchored().await?).await }.await;
        if result.is_err() {
            self.metrics.failed_anchorings.inc();
            lock(&self.unanchored).extend(orgs);
        }
        result
    }

    async fn anchored(&self) -> Result<Checkpoints, Error> {
        (self.config.anchor.load().await)
            .map_err(|error| Error::Unavailable(format!("the anchored checkpoints cannot be read: {error}")))
    }

    async fn advance(&self, orgs: &BTreeSet<String>, anchored: &Checkpoints) -> Result<(), Error> {
        let mut newer = Checkpoints::new();
        for org in orgs {
            let checkpoint = self.attest(org, anchored.get(org)).await?;
            if checkpoint.size() > anchored.get(org).map_or(0, Checkpoint::size) {
                newer.insert(org.clone(), checkpoint);
            }
        }
        if newer.is_empty() {
            return Ok(());
        }
        (self.config.anchor.advance(newer).await)
            .map_err(|error| Error::Unavailable(format!("the checkpoints cannot be anchored: {error}")))
    }

    /// The only place where a checkpoint is signed, and only for a log that extends the anchored one.
    /// That must have been read first: another process may anchor a later commit at any time.
    async fn attest(&self, org: &str, anchored: Option<&Checkpoint>) -> Result<Checkpoint, Error> {
        let mut db = self.store.reader().await?;
        let head = logs::head(&mut db, org).await?;
        if let Some(anchored) = anchored {
            let sound = match &head {
                Some(head) => extends(&mut db, head, anchored).await?,
                None => false,
            };
            if !sound {
                if lock(&self.diverged).insert(org.to_owned()) {
                    self.metrics.diverged_logs.inc();
                    tracing::error!(
                        org,
                        "the log does not extend its anchored checkpoint, and takes no entries"
                    );
                }
                return Ok(anchored.clone());
            }
        }
        let tree = head.ok_or_else(|| Error::UnknownOrganisation(org.to_owned()))?.tree;
        Ok(Checkpoint::sign(&self.config.key, org, tree.size(), tree.root()))
    }

    pub(super) async fn checkpoint(&self, org: &str) -> Result<Checkpoint, Error> {
        self.attest(org, self.anchored().await?.get(org)).await
    }

    pub(super) async fn anchored_orgs(&self) -> Result<Vec<String>, Error> {
        Ok(self.anchored().await?.into_keys().collect())
    }

    pub(super) async fn export(self: Arc<Self>, org: &str) -> Result<Export, Error> {
        let checkpoint = self.checkpoint(org).await?;
        let head = logs::head(&mut *self.store.reader().await?, org).await?;
        let log = head.as_ref().map(|head| head.id);
        // A diverged log goes out whole: cut to its anchored checkpoint, it could verify and hide the damage.
        let size = match self.check_writable(org) {
            Ok(()) => checkpoint.size(),
            Err(_) => head.map_or(0, |head| head.tree.size()),
        };
        let writer = export::Writer::new(org, checkpoint.origin().to_owned());
        let pages = stream::try_unfold((Some(writer), 0), move |(writer, start)| {
            let (shared, checkpoint) = (self.clone(), checkpoint.clone());
            async move {
                let Some(mut writer) = writer else { return Ok(None) };
                let end = size.min(start + EXPORT_PAGE);
                let Some(log) = log.filter(|_| start < end) else {
                    return Ok(Some((writer.finish(checkpoint, &shared.config.key).into(), (None, end))));
                };
                let mut db = shared.store.reader().await?;
                entries::scan(&mut db, log, start..end, |place, body| writer.entry(place, body)).await?;
                Ok(Some((writer.take().into(), (Some(writer), end))))
            }
        });
        Ok(pages.boxed())
    }
}

/// Rebuilds the old tree and then the head's from the same stored subtrees. Both roots can come out right
/// only if the one is a prefix of the other.
async fn extends(db: &mut Db, head: &Head, old: &Checkpoint) -> Result<bool, Error> {
    if head.tree.size() <= old.size() {
        return Ok((head.tree.size(), head.tree.root()) == (old.size(), old.root()));
    }
    let mut tree = Frontier::default();
    for (size, root) in [(old.size(), old.root()), (head.tree.size(), head.tree.root())] {
        for subtree in merkle::cover(tree.size()..size) {
            let Some(stored) = logs::subtree_root(db, head.id, subtree).await? else { return Ok(false) };
            tree.push_subtree(subtree.level, stored, |_, _| {});
        }
        if tree.root() != root {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Ledger {
    /// The RFC 6962 proof that the entry at `position` is among the log's first `size`.
    pub async fn inclusion_proof(&self, org: &str, position: u64, size: u64) -> Result<Vec<Digest>, Error> {
        if position >= size {
            return Err(Error::Invalid(format!("a tree of {size} entries has no position {position}")));
        }
        self.proof(org, size, merkle::inclusion_path(position, size)).await
    }

    /// The RFC 6962 proof that the log's first `new` entries extend its first `old`.
    pub async fn consistency_proof(&self, org: &str, old: u64, new: u64) -> Result<Vec<Digest>, Error> {
        if !(1..=new).contains(&old) {
            return Err(Error::Invalid(format!("the earlier size must be from 1 to {new}")));
        }
        self.proof(org, new, merkle::consistency_path(old, new)).await
    }

    async fn proof(&self, org: &str, size: u64, path: Vec<Range<u64>>) -> Result<Vec<Digest>, Error> {
        let mut db = self.shared.store.reader().await?;
        let head =
            logs::head(&mut db, org).await?.ok_or_else(|| Error::UnknownOrganisation(org.to_owned()))?;
        if size > head.tree.size() {
            return Err(Error::Invalid(format!("the log has only {} entries", head.tree.size())));
        }
        let mut proof = Vec::with_capacity(path.len());
        for leaves in path {
            proof.push(root(&mut db, head.id, leaves).await?);
        }
        Ok(proof)
    }
}

async fn root(db: &mut Db, log: LogId, leaves: Range<u64>) -> Result<Digest, Error> {
    let mut roots = Vec::new();
    for subtree in merkle::cover(leaves) {
        let root = logs::subtree_root(db, log, subtree).await?;
        roots.push(root.ok_or_else(|| Error::Unusable("part of a log is gone; run `aedile verify`".into()))?);
    }
    Ok(merkle::root_of(&roots))
}
