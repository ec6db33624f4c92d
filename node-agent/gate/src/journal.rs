//! One run's entries on their way to the ledger.

use std::sync::Arc;

use aedile_ledger::{Entry, Event, Receipt, Record, api::Lease};

use crate::{Recorder, recorder::NotRecorded};

pub(crate) struct Journal {
    recorder: Arc<Recorder>,
    org: String,
    namespace: String,
    lease: Lease,
    next: u32,
    /// Results that travel with the next decision, which saves a commit for each step.
    deferred: Vec<Record>,
}

impl Journal {
    pub fn new(recorder: Arc<Recorder>, org: String, namespace: String, lease: Lease, next: u32) -> Self {
        Self { recorder, org, namespace, lease, next, deferred: Vec::new() }
    }

    /// The run's next entry. It keeps its number only if it is deferred or committed.
    pub fn entry(&self, event: Event) -> Entry {
        Entry::of_run(&self.namespace, self.lease, self.next, event)
    }

    pub fn next(&self) -> u32 {
        self.next
    }

    pub fn defer(&mut self, record: Record) {
        self.deferred.push(record);
        self.next += 1;
    }

    /// Commits `records` together with what was deferred. If they are refused, that stays deferred.
    pub async fn commit(&mut self, records: Vec<Record>) -> Result<Receipt, NotRecorded> {
        let count = records.len() as u32;
        let all = self.deferred.iter().cloned().chain(records).collect();
        let receipt = self.recorder.record(&self.org, self.lease.run, all).await?;
        self.deferred.clear();
        self.next += count;
        Ok(receipt)
    }

    pub async fn flush(&mut self) -> Result<(), NotRecorded> {
        if !self.deferred.is_empty() {
            self.commit(Vec::new()).await?;
        }
        Ok(())
    }
}
