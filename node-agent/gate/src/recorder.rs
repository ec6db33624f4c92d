//! Signs and sends the entries of all a node's runs, a batch at a time for each organisation.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aedile_ledger::{
    Batch, Error, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, NodeApi, Receipt, Record, RunId, SecretKey, api::Cause,
};
use backon::{ExponentialBuilder, Retryable};
use tokio::{
    sync::{mpsc, mpsc::error::TrySendError, oneshot},
    time::{Instant, timeout_at},
};

const QUEUE: usize = 1024;
/// How long entries that nobody waits for may wait for a decision to travel with.
const LINGER: Duration = Duration::from_millis(10);

pub struct Recorder {
    ledger: Arc<dyn NodeApi>,
    key: Arc<SecretKey>,
    queues: Mutex<HashMap<String, mpsc::Sender<Submission>>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotRecorded {
    #[error("the ledger refused an entry: {0}")]
    Refused(Cause),
    #[error(transparent)]
    Ledger(#[from] Error),
}

struct Submission {
    run: RunId,
    records: Vec<Record>,
    reply: Option<oneshot::Sender<Result<Receipt, NotRecorded>>>,
}

impl Submission {
    fn answer(self, outcome: Result<Receipt, NotRecorded>) {
        let _ = self.reply.map(|reply| reply.send(outcome));
    }
}

impl Recorder {
    pub fn new(ledger: Arc<dyn NodeApi>, key: Arc<SecretKey>) -> Self {
        Self { ledger, key, queues: Mutex::default() }
    }

    /// Answers once all of `records` are on disk, or none will be. It outwaits a ledger that is down.
    pub(crate) async fn record(
        &self,
        org: &str,
        run: RunId,
        records: Vec<Record>,
    ) -> Result<Receipt, NotRecorded> {
        let (reply, receipt) = oneshot::channel();
        // If the writer has gone, dropping `reply` reports it below.
        let _ = self.queue(org).send(Submission { run, records, reply: Some(reply) }).await;
        receipt.await.map_err(|_| Error::Unavailable("the node's writer stopped".into()))?
    }

    /// Records an entry that nobody waits for. A commit of its own would hold the next decision up.
    pub(crate) fn defer(&self, org: &str, run: RunId, record: Record) {
        let queue = self.queue(org);
        if let Err(TrySendError::Full(submission)) =
            queue.try_send(Submission { run, records: vec![record], reply: None })
        {
            tokio::spawn(async move { queue.send(submission).await.is_ok() });
        }
    }

    /// Returns once what was deferred is on disk.
    pub async fn flush(&self) {
        let orgs: Vec<_> =
            self.queues.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect();
        for org in orgs {
            let _ = self.record(&org, RunId::generate(), Vec::new()).await;
        }
    }

    fn queue(&self, org: &str) -> mpsc::Sender<Submission> {
        let mut queues = self.queues.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(queue) = queues.get(org).filter(|queue| !queue.is_closed()) {
            return queue.clone();
        }
        let (queue, submissions) = mpsc::channel(QUEUE);
        tokio::spawn(
            Writer { ledger: self.ledger.clone(), key: self.key.clone(), org: org.to_owned() }
                .run(submissions),
        );
        queues.insert(org.to_owned(), queue.clone());
        queue
    }
}

struct Writer {
    ledger: Arc<dyn NodeApi>,
    key: Arc<SecretKey>,
    org: String,
}

impl Writer {
    /// No decision waits on a timer: a batch is whatever arrived while the last one was being committed.
    async fn run(self, mut submissions: mpsc::Receiver<Submission>) {
        let mut arrived = Vec::new();
        while submissions.recv_many(&mut arrived, QUEUE).await > 0 {
            let latest = Instant::now() + LINGER;
            while arrived.len() < QUEUE
                && arrived.iter().all(|submission| submission.reply.is_none())
                && timeout_at(latest, submissions.recv_many(&mut arrived, QUEUE))
                    .await
                    .is_ok_and(|more| more > 0)
            {}
            let mut waiting: VecDeque<_> = arrived.drain(..).collect();
            while !waiting.is_empty() {
                let fitting = fitting(&waiting);
                self.commit(waiting.drain(..fitting).collect()).await;
            }
        }
    }

    async fn commit(&self, mut submissions: Vec<Submission>) {
        while submissions.iter().any(|submission| !submission.records.is_empty()) {
            let records =
                submissions.iter().flat_map(|submission| submission.records.iter().cloned()).collect();
            let outcome = self.append(Batch::sign(&self.key, &self.org, records)).await;
            let before = submissions.len();
            if let Err(Error::Refused(refusals)) = &outcome {
                for refusal in refusals {
                    for refused in submissions.extract_if(.., |submission| submission.run == refusal.run) {
                        refused.answer(Err(NotRecorded::Refused(refusal.cause)));
                    }
                }
            }
            // Those that were only in a refused run's company are signed again.
            if submissions.len() == before {
                for submission in submissions.drain(..) {
                    submission.answer(outcome.clone().map_err(NotRecorded::Ledger));
                }
            }
        }
    }

    async fn append(&self, batch: Batch) -> Result<Receipt, Error> {
        let patience = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_secs(1))
            .with_jitter()
            .without_max_times();
        let receipt =
            (|| self.ledger.append(batch.clone())).retry(patience).when(Error::is_retryable).await?;
        if receipt.covers(&batch) {
            Ok(receipt)
        } else {
            Err(Error::Invalid("the receipt is for another batch".into()))
        }
    }
}

/// How many of the first submissions go in one batch. At least one does.
fn fitting(waiting: &VecDeque<Submission>) -> usize {
    let (mut entries, mut bytes) = (0, 0);
    let fits = |submission: &&Submission| {
        entries += submission.records.len();
        bytes += submission.records.iter().map(Record::size).sum::<usize>();
        entries <= MAX_BATCH_ENTRIES && bytes <= MAX_BATCH_BYTES
    };
    waiting.iter().take_while(fits).count().max(1)
}
