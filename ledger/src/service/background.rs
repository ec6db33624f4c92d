//! The one task behind a ledger: it commits, and meanwhile anchors, sweeps, wakes and listens.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::Shared;
use super::writer::{self, Job, Queue};
use crate::Error;
use crate::store::{self, Db, Listener};

const ANCHOR_EVERY: Duration = Duration::from_millis(500);
const SWEEP_EVERY: Duration = Duration::from_secs(5);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn run(
    shared: Arc<Shared>,
    db: Db,
    listener: Option<Listener>,
    (queue, jobs): (mpsc::WeakSender<Job>, mpsc::Receiver<Job>),
) -> Result<(), Error> {
    let (writing, mut written) = oneshot::channel::<()>();
    let write = async {
        let _writing = writing;
        let chores = async {
            tokio::join!(
                keep_sweeping(&shared, &queue),
                keep_waking(&shared, &queue),
                listen(&shared, listener)
            );
            std::future::pending().await
        };
        tokio::select! {
            committed = writer::run(shared.clone(), db, jobs) => committed,
            never = chores => never,
        }
    };
    let anchor = async {
        while timeout(ANCHOR_EVERY, &mut written).await.is_err() {
            if let Err(error) = shared.anchor().await {
                tracing::warn!(%error, "the latest checkpoints were not anchored; trying again");
            }
        }
        shared.anchor().await
    };
    let (committed, anchored) = tokio::join!(write, anchor);
    shared.store.close().await;
    committed.and(anchored)
}

pub(super) async fn sweep(shared: &Shared, queue: &Queue) {
    if let Err(error) = shared.sweep(queue).await {
        shared.metrics.failed_sweeps.inc();
        tracing::warn!(%error, "what is due was not all erased; trying again");
    }
}

async fn keep_sweeping(shared: &Shared, queue: &mpsc::WeakSender<Job>) {
    loop {
        sleep(SWEEP_EVERY).await;
        let Some(queue) = queue.upgrade().map(Queue) else { return };
        sweep(shared, &queue).await;
        count_runs(shared).await;
    }
}

pub(super) async fn wake(shared: &Shared, queue: &Queue) {
    if let Err(error) = shared.wake_due(queue).await {
        tracing::debug!(%error, "the runs that are due were not all woken; trying again");
    }
}

async fn keep_waking(shared: &Shared, queue: &mpsc::WeakSender<Job>) {
    loop {
        sleep(shared.config.poll).await;
        let Some(queue) = queue.upgrade().map(Queue) else { return };
        wake(shared, &queue).await;
    }
}

async fn count_runs(shared: &Shared) {
    let census = async { store::listing::census(&mut shared.store.reader().await?).await };
    match census.await {
        Ok(counts) => shared.metrics.show_runs(&counts),
        Err(error) => tracing::debug!(%error, "the runs were not counted"),
    }
}

/// Waiters also poll, so news that is missed only delays them.
async fn listen(shared: &Shared, listener: Option<Listener>) {
    let Some(mut listener) = listener else { return };
    loop {
        match listener.next().await {
            Ok(news) => shared.signals.hear(&news),
            Err(_) => sleep(LISTEN_AGAIN_AFTER).await,
        }
    }
}
