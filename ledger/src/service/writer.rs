//! Group commit. There is no timer: a group is whatever arrived during the previous commit.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::Shared;
use super::transaction::{PolicyCache, Transaction};
use crate::store::{self, Db};
use crate::{Error, RunId};

/// Callers wait for room beyond this many changes.
pub(super) const QUEUE: usize = 1024;
const LARGEST_GROUP: usize = 512;
const ANCHOR_EVERY: Duration = Duration::from_millis(500);

type Apply = Box<dyn FnOnce(&mut Transaction) -> BoxFuture<'_, Result<(), Error>> + Send>;
type Committed = oneshot::Sender<Result<(), Error>>;

pub(super) struct Job {
    runs: Vec<RunId>,
    apply: Apply,
    committed: Committed,
}

impl Job {
    /// The outcome that comes back means nothing until `committed` has said that it is on disk.
    pub fn new<T: Send + 'static>(
        runs: Vec<RunId>,
        change: impl FnOnce(&mut Transaction) -> BoxFuture<'_, Result<T, Error>> + Send + 'static,
        committed: Committed,
    ) -> (Self, oneshot::Receiver<Result<T, Error>>) {
        let (reply, outcome) = oneshot::channel();
        let apply: Apply = Box::new(|transaction| {
            Box::pin(async {
                match change(transaction).await {
                    // The store failed, perhaps halfway through the change, so the whole group must go.
                    Err(error @ (Error::Unavailable(_) | Error::Unusable(_))) => return Err(error),
                    outcome => drop(reply.send(outcome)),
                }
                Ok(())
            })
        });
        (Self { runs, apply, committed }, outcome)
    }
}

/// Commits and anchors until the ledger is closed or every handle is dropped.
pub(super) async fn run(shared: Arc<Shared>, db: Db, queue: mpsc::Receiver<Job>) -> Result<(), Error> {
    let (writing, mut written) = oneshot::channel::<()>();
    let write = async {
        commit_all(&shared, db, queue).await;
        drop(writing);
    };
    let anchor = async {
        while tokio::time::timeout(ANCHOR_EVERY, &mut written).await.is_err() {
            if let Err(error) = shared.anchor().await {
                tracing::warn!(%error, "the latest checkpoints were not anchored; trying again");
            }
        }
        shared.anchor().await
    };
    let ((), anchored) = tokio::join!(write, anchor);
    shared.store.close().await;
    anchored
}

async fn commit_all(shared: &Arc<Shared>, db: Db, mut queue: mpsc::Receiver<Job>) {
    let mut kept = Some((db, PolicyCache::new()));
    let mut group = Vec::new();
    loop {
        tokio::select! {
            received = queue.recv_many(&mut group, LARGEST_GROUP) => if received == 0 { break },
            () = shared.closing.notified() => queue.close(),
        }
        // A caller that has gone away would never learn what was done for it.
        let wanted = group.drain(..).filter(|job| !job.committed.is_closed());
        let (changes, callers): (Vec<_>, Vec<_>) =
            wanted.map(|job| ((job.runs, job.apply), job.committed)).unzip();
        if changes.is_empty() {
            continue;
        }
        let result = commit(shared, &mut kept, changes).await.map_err(|error| {
            tracing::error!(%error, "a commit failed");
            shared.metrics.failed_commits.inc();
            // Whichever change was at fault, the others may well succeed next time.
            match error {
                Error::Unusable(cause) if callers.len() > 1 => Error::Unavailable(cause),
                error => error,
            }
        });
        for caller in callers {
            drop(caller.send(result.clone()));
        }
    }
    if let Some((db, _)) = kept {
        store::close(db).await;
    }
}

/// After a failure the connection is replaced: that rolls back, whatever state the failure left it in.
async fn commit(
    shared: &Arc<Shared>,
    kept: &mut Option<(Db, PolicyCache)>,
    changes: Vec<(Vec<RunId>, Apply)>,
) -> Result<(), Error> {
    let _timer = shared.metrics.commit_seconds.start_timer();
    let (db, policies) = match kept.take() {
        Some(kept) => kept,
        None => (shared.store.writer().await?, PolicyCache::new()),
    };
    let mut transaction = Transaction::new(shared.clone(), db, policies);
    let result = async {
        transaction.begin().await?;
        let runs = changes.iter().flat_map(|(runs, _)| runs).copied().collect();
        transaction.preload(runs).await?;
        for (_, apply) in changes {
            apply(&mut transaction).await?;
        }
        transaction.commit().await
    }
    .await;
    match (&result, transaction.into_parts()) {
        (Ok(()), parts) => *kept = Some(parts),
        (Err(_), (db, _)) => store::close(db).await,
    }
    result
}
