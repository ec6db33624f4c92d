//! The ledger as a running service.
//!
//! Calls that change something are checked as far as possible on the caller's task, then sent to the one
//! `writer`, which applies all that are waiting to a `transaction` and commits once. Reads go straight to
//! the store. Nothing that another process could change is remembered between transactions.

mod append;
mod checkpoints;
mod claim;
mod control;
mod leases;
mod metrics;
mod node;
mod open_log;
mod operator;
mod publish;
mod signals;
mod submit;
mod transaction;
mod user;
mod writer;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use prometheus::Registry;
use tokio::sync::{Notify, mpsc, oneshot};

use self::metrics::Metrics;
use self::signals::Signals;
use self::transaction::Transaction;
use self::writer::Job;
use crate::anchor::Anchor;
use crate::store::Store;
use crate::{Error, RunId, SecretKey};

pub struct Config {
    /// The SQLite file. Its folder must exist, on a local or block volume.
    pub database: PathBuf,
    pub key: SecretKey,
    pub anchor: Arc<dyn Anchor>,
    /// How long a node keeps its runs without a heartbeat.
    pub lease: Duration,
    /// An organisation with this many Pending runs is refused another.
    pub max_pending: u64,
}

impl Config {
    pub fn new(database: impl Into<PathBuf>, key: SecretKey, anchor: Arc<dyn Anchor>) -> Self {
        Self { database: database.into(), key, anchor, lease: Duration::from_secs(15), max_pending: 10_000 }
    }
}

/// A handle on an open ledger. It implements [`UserApi`](crate::UserApi) and
/// [`OperatorApi`](crate::OperatorApi), and [`node`](Self::node) gives a [`NodeApi`](crate::NodeApi).
#[derive(Clone)]
pub struct Ledger {
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
    finished: futures::future::Shared<BoxFuture<'static, Result<(), Error>>>,
}

/// What the handles and the background task have in common.
struct Shared {
    config: Config,
    store: Store,
    signals: Signals,
    metrics: Metrics,
    opened: Instant,
    closing: Notify,
    /// Organisations whose logs do not extend their anchored checkpoints.
    diverged: Mutex<BTreeSet<String>>,
    /// Organisations with commits that the anchor has not been given.
    unanchored: Mutex<BTreeSet<String>>,
}

impl Ledger {
    /// Opens the database, making it if need be, and checks each log against the anchor.
    pub async fn open(config: Config, registry: &Registry) -> Result<Self, Error> {
        let metrics = Metrics::new(registry).map_err(|error| Error::Invalid(error.to_string()))?;
        let (store, db) = Store::open(&config.database, config.key.public()).await?;
        let shared = Arc::new(Shared {
            config,
            store,
            signals: Signals::default(),
            metrics,
            opened: Instant::now(),
            closing: Notify::new(),
            diverged: Mutex::default(),
            unanchored: Mutex::default(),
        });
        shared.check_every_log().await?;

        let (jobs, queue) = mpsc::channel(writer::QUEUE);
        let task = tokio::spawn(writer::run(shared.clone(), db, queue));
        let finished =
            task.map(|joined| joined.unwrap_or_else(|_| Err(Error::Unavailable("its writer died".into()))));
        Ok(Self { shared, jobs, finished: finished.boxed().shared() })
    }

    /// Commits what is waiting, anchors it, and closes the database. Every clone of the handle is then dead.
    pub async fn close(&self) -> Result<(), Error> {
        self.shared.closing.notify_one();
        self.finished.clone().await
    }

    /// Resolves if the writer dies, after which the process should exit. It never does after a clean close.
    pub async fn failed(&self) -> Error {
        match self.finished.clone().await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    /// Makes a change and answers once it is on disk. `runs` are loaded beforehand, together with those of
    /// the other changes in the commit. A change may refuse only before it has written anything.
    async fn write<T: Send + 'static>(
        &self,
        runs: Vec<RunId>,
        change: impl FnOnce(&mut Transaction) -> BoxFuture<'_, Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let closed = || Error::Unavailable("it is closed".into());
        let (committed, commit) = oneshot::channel();
        let (job, outcome) = Job::new(runs, change, committed);
        self.jobs.send(job).await.map_err(|_| closed())?;
        commit.await.map_err(|_| closed())??;
        outcome.await.map_err(|_| closed())?
    }
}

/// The sets under these locks are valid whatever a panic interrupted.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
