use async_trait::async_trait;

use super::Ledger;
use super::submit::identity;
use crate::api::{EntryFilter, EntryPage, Export, MAX_PAGE, Recovered, RunView};
use crate::proof::RunProof;
use crate::store::entries;
use crate::{AuditApi, Digest, Entry, Error, Event, RunId, merkle};

/// A page ends once this much of the log has been looked at, whatever matched.
const SCANNED_BYTES: usize = 2 << 20;
const READ_AT_ONCE: u32 = 128;

#[async_trait]
impl AuditApi for Ledger {
    async fn page(&self, org: &str, filter: EntryFilter) -> Result<EntryPage, Error> {
        if filter.kind.as_deref().is_some_and(|kind| !Event::KINDS.contains(&kind)) {
            return Err(Error::Invalid(format!("an entry's kind is one of {}", Event::KINDS.join(", "))));
        }
        let limit = filter.limit.map_or(MAX_PAGE, |limit| limit.clamp(1, MAX_PAGE)) as usize;
        let head = self.shared.head(org).await?;
        let size = head.tree.size();
        let mut page = EntryPage { entries: Vec::new(), next: filter.from.unwrap_or(0).min(size), size };
        let (mut db, mut scanned) = (self.shared.store.reader().await?, 0);
        while page.next < size {
            let stored = entries::of_log(&mut db, head.id, page.next..size, filter.run, READ_AT_ONCE).await?;
            if stored.is_empty() {
                page.next = size;
            }
            for stored in stored {
                if page.entries.len() == limit || scanned >= SCANNED_BYTES {
                    return Ok(page);
                }
                (page.next, scanned) = (stored.position + 1, scanned + stored.record.size());
                page.entries.extend(Some(stored.open()?).filter(|logged| matches(&filter, &logged.entry)));
            }
        }
        Ok(page)
    }

    async fn prove(&self, run: RunId) -> Result<RunProof, Error> {
        self.prove_run(run).await
    }

    async fn inclusion_proof(&self, org: &str, position: u64, size: u64) -> Result<Vec<Digest>, Error> {
        if position >= size {
            return Err(Error::Invalid(format!("a tree of {size} entries has no position {position}")));
        }
        self.proof(org, size, merkle::inclusion_path(position, size)).await
    }

    async fn consistency_proof(&self, org: &str, old: u64, new: u64) -> Result<Vec<Digest>, Error> {
        if !(1..=new).contains(&old) {
            return Err(Error::Invalid(format!("the earlier size must be from 1 to {new}")));
        }
        self.proof(org, new, merkle::consistency_path(old, new)).await
    }

    async fn erase(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.erase_run(run, identity(by)?).await
    }

    async fn recover(&self, org: &str, by: &str) -> Result<Recovered, Error> {
        self.start_afresh(org, identity(by)?).await
    }

    async fn export_closed(&self, org: &str, generation: u32) -> Result<Export, Error> {
        self.shared.clone().export_closed(org, generation).await
    }
}

fn matches(filter: &EntryFilter, entry: &Entry) -> bool {
    (filter.namespace.is_none() || filter.namespace == entry.namespace)
        && filter.kind.as_ref().is_none_or(|kind| kind == entry.event.kind())
        && (filter.class.is_none() || filter.class == entry.event.class())
}
