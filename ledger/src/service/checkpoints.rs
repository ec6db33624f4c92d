//! Checkpoints, the anchor and exports: what the ledger says of a whole log to the outside.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::divergence::is_sound;
use super::{Config, Shared, lock};
use crate::anchor::Checkpoints;
use crate::api::Export;
use crate::export::{self, Header};
use crate::store::entries;
use crate::store::logs::{self, Head};
use crate::{Checkpoint, Error};

/// An export reads this many entries at a time, and holds no transaction in between.
const EXPORT_PAGE: u64 = 1000;

impl Config {
    pub(super) async fn anchored(&self) -> Result<Checkpoints, Error> {
        (self.anchor.load().await)
            .map_err(|error| Error::Unavailable(format!("the anchored checkpoints cannot be read: {error}")))
    }
}

impl Shared {
    pub(super) fn check_writable(&self, org: &str) -> Result<(), Error> {
        if lock(&self.diverged).contains(org) { Err(Error::Diverged(org.to_owned())) } else { Ok(()) }
    }

    pub(super) async fn head(&self, org: &str) -> Result<Head, Error> {
        let head = logs::head(&mut self.store.reader().await?, org).await?;
        head.ok_or_else(|| Error::UnknownOrganisation(org.to_owned()))
    }

    pub(super) async fn anchored(&self) -> Result<Checkpoints, Error> {
        self.config.anchored().await
    }

    /// Finds the logs that have diverged, and those that a process which crashed left unanchored.
    pub(super) async fn check_every_log(&self, anchored: &Checkpoints) -> Result<(), Error> {
        let stored = logs::all(&mut self.store.reader().await?).await?;
        let orgs = stored.into_iter().map(|head| head.org).chain(anchored.keys().cloned()).collect();
        let newer = self.newer_than(anchored, &orgs).await?;
        lock(&self.unanchored).extend(newer.into_keys());
        Ok(())
    }

    pub(super) async fn anchor(&self) -> Result<(), Error> {
        let mut orgs = std::mem::take(&mut *lock(&self.unanchored));
        // Another process may have recovered them.
        orgs.extend(lock(&self.diverged).iter().cloned());
        if orgs.is_empty() {
            return Ok(());
        }
        let result = self.advance(&orgs).await;
        if result.is_err() {
            self.metrics.failed_anchorings.inc();
            lock(&self.unanchored).extend(orgs);
        }
        result
    }

    async fn advance(&self, orgs: &BTreeSet<String>) -> Result<(), Error> {
        let newer = self.newer_than(&self.anchored().await?, orgs).await?;
        if newer.is_empty() {
            return Ok(());
        }
        (self.config.anchor.advance(newer).await)
            .map_err(|error| Error::Unavailable(format!("the checkpoints cannot be anchored: {error}")))
    }

    async fn newer_than(
        &self,
        anchored: &Checkpoints,
        orgs: &BTreeSet<String>,
    ) -> Result<Checkpoints, Error> {
        let mut newer = Checkpoints::new();
        for org in orgs {
            let old = anchored.get(org);
            match self.attest(org, old).await {
                Ok(new) if old.is_none_or(|old| new.is_after(old)) => drop(newer.insert(org.clone(), new)),
                Ok(_) | Err(Error::UnknownOrganisation(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(newer)
    }

    /// A checkpoint of the present log if that extends the anchored one, and otherwise the anchored one.
    /// That must have been read first: another process may anchor a later commit at any time.
    async fn attest(&self, org: &str, anchored: Option<&Checkpoint>) -> Result<Checkpoint, Error> {
        let mut db = self.store.reader().await?;
        let head = logs::head(&mut db, org).await?;
        // A retired key must not sign for what came after it. Another replica can answer.
        self.keyring.check(&mut db).await.map_err(Error::into_retryable)?;
        let sound = is_sound(&mut db, &self.keyring.chain, head.as_ref(), anchored).await?;
        self.note_soundness(org, sound);
        match (head, anchored) {
            (Some(head), _) if sound => Ok(self.sign(&head)),
            (_, Some(anchored)) => Ok(anchored.clone()),
            (_, None) => Err(Error::UnknownOrganisation(org.to_owned())),
        }
    }

    fn note_soundness(&self, org: &str, sound: bool) {
        let mut diverged = lock(&self.diverged);
        if sound {
            diverged.remove(org);
        } else if diverged.insert(org.to_owned()) {
            tracing::error!(org, "the log does not extend its anchored checkpoint, and takes no entries");
        }
        self.metrics.diverged_logs.set(diverged.len() as i64);
    }

    /// Only for a log that is sound, or that a recovery closes.
    pub(super) fn sign(&self, head: &Head) -> Checkpoint {
        let origin = self.keyring.chain.origin(&head.org, head.generation);
        Checkpoint::sign(&self.config.key, origin, head.tree.size(), head.tree.root())
    }

    pub(super) async fn checkpoint(&self, org: &str) -> Result<Checkpoint, Error> {
        self.attest(org, self.anchored().await?.get(org)).await
    }

    pub(super) async fn export(self: Arc<Self>, org: &str) -> Result<Export, Error> {
        let checkpoint = self.checkpoint(org).await?;
        let head = logs::head(&mut self.store.reader().await?, org).await?;
        // A diverged log goes out whole: cut to its anchored checkpoint, it could verify and hide the damage.
        let size = match self.check_writable(org) {
            Ok(()) => checkpoint.size(),
            Err(_) => head.as_ref().map_or(0, |head| head.tree.size()),
        };
        Ok(self.stream(org, head, size, checkpoint))
    }

    pub(super) async fn export_closed(self: Arc<Self>, org: &str, generation: u32) -> Result<Export, Error> {
        let closed = logs::closed(&mut self.store.reader().await?, org).await?;
        let head = closed.into_iter().find(|head| head.generation == generation).ok_or_else(|| {
            Error::Invalid(format!("the organisation {org:?} has no closed log of generation {generation}"))
        })?;
        let (size, checkpoint) = (head.tree.size(), self.sign(&head));
        Ok(self.stream(org, Some(head), size, checkpoint))
    }

    fn stream(self: Arc<Self>, org: &str, head: Option<Head>, size: u64, checkpoint: Checkpoint) -> Export {
        let generation = head.as_ref().map_or(checkpoint.generation(), |head| head.generation);
        let writer = export::Writer::new(&Header {
            export: export::VERSION,
            org: org.to_owned(),
            generation,
            closed: head.as_ref().is_some_and(|head| head.closed),
            origin: self.keyring.chain.origin(org, generation),
            keys: self.keyring.chain.clone(),
        });
        let log = head.map(|head| head.id);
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
        pages.boxed()
    }
}
