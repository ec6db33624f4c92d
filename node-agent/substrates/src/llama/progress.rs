//! How far a model's download is. On a cluster the operator reads these log lines into the status.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::lock;

const REPORT_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Progress {
    /// The size of all files, where the hub lists it.
    total: Option<u64>,
    /// The size of the files that are whole.
    pub done: u64,
    report_at: Mutex<Instant>,
}

impl Progress {
    pub fn new(total: Option<u64>) -> Self {
        Self { total, done: 0, report_at: Mutex::new(Instant::now()) }
    }

    /// The present file has `bytes` of its `size`.
    pub fn reached(&self, bytes: u64, size: Option<u64>) {
        let (now, mut report_at) = (Instant::now(), lock(&self.report_at));
        if now >= *report_at {
            let total = self.total.or(size.map(|size| self.done + size));
            tracing::info!(bytes = self.done + bytes, total, "downloading weights");
            *report_at = now + REPORT_EVERY;
        }
    }
}
