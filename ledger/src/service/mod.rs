//! The ledger as a running service.
//!
//! Calls that change something are checked as far as possible on the caller's task, then sent to the one
//! `writer`, which applies all that are waiting to a `transaction` and commits once. Reads go straight to
//! the store. No row is remembered between transactions unless the database says that nobody else has written.

mod admit;
mod append;
mod apps;
mod audit;
mod background;
mod browse;
mod checkpoints;
mod children;
mod claim;
mod consents;
mod control;
mod definitions;
mod divergence;
mod erasure;
mod keeping;
mod keyring;
mod leases;
mod live;
mod mail;
mod memory;
mod metrics;
mod node;
mod open_log;
mod operator;
mod proofs;
mod publish;
mod requests;
mod schedules;
mod signals;
mod submit;
mod timers;
mod transaction;
mod usage;
mod user;
mod writer;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use prometheus::Registry;
use tokio::sync::Notify;

use self::keyring::Keyring;
use self::metrics::Metrics;
pub use self::schedules::Timetable;
use self::signals::Signals;
use self::transaction::Transaction;
use self::writer::Queue;
use crate::anchor::Anchor;
use crate::store::{Database, Store};
use crate::{Error, RunId, SecretKey, lock};

/// Opening waits this long for what is due to be erased or woken. The rest is done in the background.
const FIRST_SWEEP: Duration = Duration::from_secs(5);

pub struct Config {
    pub database: Database,
    pub key: SecretKey,
    /// If the database is still this key's, opening it hands it over to `key`.
    pub previous_key: Option<SecretKey>,
    pub anchor: Arc<dyn Anchor>,
    /// How long a node keeps its runs without a heartbeat.
    pub lease: Duration,
    /// An organisation with this many Pending runs is refused another.
    pub max_pending: u64,
    /// How soon a waiter sees a lease that has lapsed, a time that has come, or a commit that it was not told of.
    pub poll: Duration,
}

impl Config {
    pub fn new(database: impl Into<Database>, key: SecretKey, anchor: Arc<dyn Anchor>) -> Self {
        Self {
            database: database.into(),
            key,
            previous_key: None,
            anchor,
            lease: Duration::from_secs(15),
            max_pending: 10_000,
            poll: Duration::from_millis(500),
        }
    }
}

/// A handle on an open ledger. It implements [`UserApi`](crate::UserApi), [`AuditApi`](crate::AuditApi) and
/// [`OperatorApi`](crate::OperatorApi), and [`node`](Self::node) gives a [`NodeApi`](crate::NodeApi).
#[derive(Clone)]
pub struct Ledger {
    shared: Arc<Shared>,
    queue: Queue,
    finished: futures::future::Shared<BoxFuture<'static, Result<(), Error>>>,
}

/// What the handles and the background task have in common.
struct Shared {
    config: Config,
    store: Store,
    keyring: Keyring,
    signals: Signals,
    metrics: Metrics,
    followed: live::Followed,
    /// Since when nodes have been able to renew their leases.
    up_since: Mutex<Instant>,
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
        let anchored = config.anchored().await?;
        let (store, mut db) = Store::open(&config.database).await?;
        let keyring = match Keyring::open(&mut db, &config, &anchored).await {
            Ok(keyring) => keyring,
            Err(error) => {
                db.close().await;
                return Err(error);
            }
        };
        let listener = store.listener().await?;
        let shared = Arc::new(Shared {
            signals: Signals::new(config.poll),
            config,
            store,
            keyring,
            metrics,
            followed: Default::default(),
            up_since: Mutex::new(Instant::now()),
            closing: Notify::new(),
            diverged: Mutex::default(),
            unanchored: Mutex::default(),
        });
        shared.check_every_log(&anchored).await?;

        let (queue, jobs) = Queue::new();
        let task = tokio::spawn(background::run(shared.clone(), db, listener, (queue.0.downgrade(), jobs)));
        let finished =
            task.map(|joined| joined.unwrap_or_else(|_| Err(Error::Unavailable("its writer died".into()))));
        let overdue =
            async { tokio::join!(background::sweep(&shared, &queue), background::wake(&shared, &queue)) };
        let _unfinished = tokio::time::timeout(FIRST_SWEEP, overdue).await;
        Ok(Self { shared, queue, finished: finished.boxed().shared() })
    }

    /// Commits what is waiting, anchors it, and closes the database. Every clone of the handle is then dead.
    pub async fn close(&self) -> Result<(), Error> {
        self.shared.closing.notify_one();
        self.finished.clone().await
    }

    /// Resolves if the writer dies, or if the database was given another key, upgraded or moved. The process
    /// should then exit. It never does after a clean close, nor for a full disk or a database that is down.
    pub async fn failed(&self) -> Error {
        match self.finished.clone().await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    async fn write<T: Send + 'static>(
        &self,
        runs: Vec<RunId>,
        change: impl FnOnce(&mut Transaction) -> BoxFuture<'_, Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.queue.write(runs, change).await
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
