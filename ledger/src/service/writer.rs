//! Group commit. There is no timer: a group is whatever arrived during the previous commit.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::Shared;
use super::transaction::{Known, Transaction};
use crate::store::Db;
use crate::{Error, RunId};

/// Callers wait for room beyond this many changes.
const QUEUE: usize = 1024;
const LARGEST_GROUP: usize = 512;

type Apply = Box<dyn FnOnce(&mut Transaction) -> BoxFuture<'_, Result<(), Error>> + Send>;

pub(super) struct Job {
    runs: Vec<RunId>,
    apply: Apply,
    committed: oneshot::Sender<Result<(), Error>>,
}

/// The way to the writer, which stops when the last of these is dropped.
#[derive(Clone)]
pub(super) struct Queue(pub mpsc::Sender<Job>);

impl Queue {
    pub fn new() -> (Self, mpsc::Receiver<Job>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    /// Makes a change and answers once it is on disk. `runs` are loaded beforehand, together with those of
    /// the other changes in the commit. A change may refuse only before it has written anything.
    pub async fn write<T: Send + 'static>(
        &self,
        runs: Vec<RunId>,
        change: impl FnOnce(&mut Transaction) -> BoxFuture<'_, Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let closed = || Error::Unavailable("it is closed".into());
        let ((committed, commit), (reply, outcome)) = (oneshot::channel(), oneshot::channel());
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
        self.0.send(Job { runs, apply, committed }).await.map_err(|_| closed())?;
        commit.await.map_err(|_| closed())??;
        outcome.await.map_err(|_| closed())?
    }
}

enum Failure {
    /// The next group may fare better.
    Group(Error),
    /// This process may no longer write to the database.
    Lasting(Error),
}

/// Commits until the ledger is closed, every handle is dropped, or the database is no longer its own.
pub(super) async fn run(shared: Arc<Shared>, db: Db, queue: mpsc::Receiver<Job>) -> Result<(), Error> {
    if !shared.store.blocks() {
        return commit_all(&shared, db, queue).await;
    }
    let (runtime, (mut done, outcome)) = (Handle::current(), oneshot::channel());
    let work = move || {
        // It ends with the task that started it, as when the runtime shuts down.
        let committed = runtime.block_on(async {
            tokio::select! {
                biased;
                () = done.closed() => Ok(()),
                committed = commit_all(&shared, db, queue) => committed,
            }
        });
        drop(done.send(committed));
    };
    let started = std::thread::Builder::new().name("ledger-writer".into()).spawn(work);
    started.map_err(|error| Error::Unavailable(format!("its writer cannot start: {error}")))?;
    outcome.await.map_err(|_| Error::Unavailable("its writer died".into()))?
}

async fn commit_all(shared: &Arc<Shared>, db: Db, mut queue: mpsc::Receiver<Job>) -> Result<(), Error> {
    let mut kept = Some((db, Known::default()));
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
        let result = match commit(shared, &mut kept, changes).await {
            Ok(()) => Ok(()),
            Err(Failure::Lasting(error)) => return Err(error),
            Err(Failure::Group(error)) => {
                tracing::error!(%error, "a commit failed");
                shared.metrics.failed_commits.inc();
                if error.is_retryable() {
                    shared.restart_grace();
                }
                // Whichever change was at fault, the others may well succeed next time.
                Err(if callers.len() > 1 { error.into_retryable() } else { error })
            }
        };
        for caller in callers {
            drop(caller.send(result.clone()));
        }
    }
    if let Some((db, _)) = kept {
        db.close().await;
    }
    Ok(())
}

/// After a failure the connection is replaced: that rolls back, whatever state the failure left it in.
async fn commit(
    shared: &Arc<Shared>,
    kept: &mut Option<(Db, Known)>,
    changes: Vec<(Vec<RunId>, Apply)>,
) -> Result<(), Failure> {
    let _timer = shared.metrics.commit_seconds.start_timer();
    let reconnected = kept.is_none();
    let (mut db, known) = match kept.take() {
        Some(kept) => kept,
        None => (shared.store.writer().await.map_err(Failure::Group)?, Known::default()),
    };
    db.block_caller();
    let mut transaction = Transaction::new(shared.clone(), db, known);
    let result = match transaction.begin().await {
        Ok(()) => apply_all(&mut transaction, reconnected, changes).await.map_err(Failure::Group),
        Err(error @ Error::Unusable(_)) => Err(Failure::Lasting(error)),
        Err(error) => Err(Failure::Group(error)),
    };
    match (&result, transaction.into_parts()) {
        (Ok(()), parts) => *kept = Some(parts),
        (Err(_), (db, _)) => db.close().await,
    }
    result
}

async fn apply_all(
    transaction: &mut Transaction,
    reconnected: bool,
    changes: Vec<(Vec<RunId>, Apply)>,
) -> Result<(), Error> {
    if reconnected {
        // The server that answers now may be a restored one, or a standby that lagged.
        let shared = transaction.shared.clone();
        shared.check_every_log(&shared.anchored().await?).await?;
        shared.restart_grace();
    }
    transaction.preload(changes.iter().flat_map(|(runs, _)| runs).copied().collect()).await?;
    for (_, apply) in changes {
        apply(transaction).await?;
    }
    transaction.commit().await
}
