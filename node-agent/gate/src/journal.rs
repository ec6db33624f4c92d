//! One run's entries on their way to the ledger.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{Entry, Event, Receipt, Record, api::Lease};
use tokio::time::Instant;

use crate::{Recorder, recorder::NotRecorded};

pub(crate) struct Journal {
    recorder: Arc<Recorder>,
    org: String,
    namespace: String,
    lease: Lease,
    next: u32,
    /// Results that travel with the next decision, which saves a commit for each step.
    deferred: Vec<Record>,
    stalled: Duration,
}

impl Journal {
    pub fn new(recorder: Arc<Recorder>, org: String, namespace: String, lease: Lease, next: u32) -> Self {
        Self { recorder, org, namespace, lease, next, deferred: Vec::new(), stalled: Duration::ZERO }
    }

    /// The run's next entry. It keeps its number only if it is deferred or committed.
    pub fn entry(&self, event: Event) -> Entry {
        Entry::of_run(&self.namespace, self.lease, self.next, event)
    }

    pub fn fence(&self) -> u32 {
        self.lease.fence
    }

    pub fn next(&self) -> u32 {
        self.next
    }

    /// Time that is not the run's to pay for, such as waiting for the ledger.
    pub fn stalled(&self) -> Duration {
        self.stalled
    }

    pub fn excuse(&mut self, time: Duration) {
        self.stalled += time;
    }

    pub fn defer(&mut self, record: Record) {
        self.deferred.push(record);
        self.next += 1;
    }

    /// If `record` is refused, what was deferred stays deferred.
    pub async fn commit(&mut self, record: Record) -> Result<Receipt, NotRecorded> {
        let receipt = self.send(self.deferred.iter().cloned().chain([record]).collect()).await?;
        self.next += 1;
        Ok(receipt)
    }

    pub async fn flush(&mut self) -> Result<(), NotRecorded> {
        if !self.deferred.is_empty() {
            self.send(self.deferred.clone()).await?;
        }
        Ok(())
    }

    async fn send(&mut self, records: Vec<Record>) -> Result<Receipt, NotRecorded> {
        let start = Instant::now();
        let outcome = self.recorder.record(&self.org, self.lease.run, records).await;
        self.excuse(start.elapsed());
        if outcome.is_ok() {
            self.deferred.clear();
        }
        outcome
    }
}
