//! Parked runs whose time has come. Until then they are rows in an index, and nothing else.

use super::transaction::Transaction;
use super::writer::Queue;
use super::{Shared, lock, now};
use crate::entry::Answer;
use crate::store::parked;
use crate::{Error, Event, RunId};

/// Other changes wait while this many runs are woken.
const WOKEN_AT_ONCE: u32 = 256;

impl Shared {
    /// Writes nothing unless something is due.
    pub(super) async fn wake_due(&self, queue: &Queue) -> Result<(), Error> {
        loop {
            let diverged = Vec::from_iter(lock(&self.diverged).clone());
            let due = parked::due(&mut self.store.reader().await?, now(), &diverged, WOKEN_AT_ONCE).await?;
            if due.is_empty() || queue.write(due.clone(), |tx| Box::pin(tx.wake_due(due))).await? == 0 {
                return Ok(());
            }
        }
    }
}

impl Transaction {
    /// Says how many of the runs were due by the database's clock.
    async fn wake_due(&mut self, ids: Vec<RunId>) -> Result<usize, Error> {
        let mut woken = 0;
        for id in ids {
            let mut run = self.run(id)?;
            if run.wake_time().is_none_or(|time| time > self.now)
                || self.shared.check_writable(&run.org).is_err()
            {
                continue;
            }
            woken += 1;
            if run.history.asks().is_some() {
                self.intervene(run, Event::Answered { by: String::new(), answer: Answer::Expired }, None)
                    .await?;
            } else {
                run.wake();
                self.put(run).await?;
            }
        }
        Ok(woken)
    }
}
