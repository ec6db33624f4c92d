//! Connections to SQLite, whose calls block, and the thread that each statement runs on.
//!
//! Handing a statement to another thread costs more than most statements do. So the writer has a thread of
//! its own, and a read leaves its caller's thread only once it has proved long.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{ErrorCode, OpenFlags, params_from_iter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::columns::{Row, Value};
use crate::{Error, lock};

/// Of SQLite's virtual machine: about 200 rows.
const BRIEF_STEPS: i32 = 2_000;
/// For another process that has the write lock.
const PATIENCE: Duration = Duration::from_secs(30);

const COMMON: &str = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                      PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY";
const READING: &str = "PRAGMA query_only = ON";
/// A page that is written again and again between checkpoints is copied to the database once.
const WRITING: &str =
    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 67108864";

#[derive(Clone, Copy, PartialEq)]
pub(in crate::store) enum Role {
    Reader,
    Writer,
}

pub(in crate::store) fn open(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // The bundled library would read a name that starts with `file:` as a URI.
    let raw = rusqlite::Connection::open_with_flags(Path::new(".").join(path), flags)?;
    raw.busy_timeout(PATIENCE)?;
    raw.set_prepared_statement_cache_capacity(200);
    // Otherwise a statement is planned again each time that its LIMIT is bound.
    raw.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    raw.execute_batch(COMMON)?;
    Ok(raw)
}

/// Connections are kept: on a full disk, the first to open the database again could not.
pub struct Pool {
    path: PathBuf,
    role: Role,
    size: u32,
    free: Arc<Semaphore>,
    idle: Arc<Mutex<Vec<rusqlite::Connection>>>,
}

impl Pool {
    pub(in crate::store) fn new(path: &Path, role: Role, size: u32) -> Self {
        let free = Arc::new(Semaphore::new(size as usize));
        Self { path: path.to_owned(), role, size, free, idle: Arc::default() }
    }

    pub(in crate::store) async fn acquire(&self) -> Result<Connection, Error> {
        let turn = self.free.clone().acquire_owned().await.map_err(|_| closed())?;
        let (path, role, kept) = (&self.path, self.role, lock(&self.idle).pop());
        let raw = match kept {
            Some(raw) => raw,
            None => {
                let (path, settings) = (path.clone(), if role == Role::Reader { READING } else { WRITING });
                blocking(move || open(&path).and_then(|raw| raw.execute_batch(settings).map(|()| raw)))
                    .await?
            }
        };
        let (raw, idle, broken) = (Mutex::new(Some(raw)), self.idle.clone(), AtomicBool::new(false));
        let thread = if role == Role::Reader { Thread::CallersIfBrief } else { Thread::Another };
        Ok(Connection { loan: Arc::new(Loan { raw, idle, broken, _turn: turn }), thread })
    }

    /// Waits for those that are lent. The last connection to close folds the WAL into the database.
    pub(in crate::store) async fn close(&self) {
        let _all = self.free.acquire_many(self.size).await;
        self.free.close();
        let idle = std::mem::take(&mut *lock(&self.idle));
        let _closed = tokio::task::spawn_blocking(|| drop(idle)).await;
    }
}

/// It outlasts a caller that gives up while its statement runs elsewhere.
struct Loan {
    raw: Mutex<Option<rusqlite::Connection>>,
    idle: Arc<Mutex<Vec<rusqlite::Connection>>>,
    broken: AtomicBool,
    _turn: OwnedSemaphorePermit,
}

impl Loan {
    fn with<T>(
        &self,
        job: impl FnOnce(&mut rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        job(lock(&self.raw).as_mut().ok_or(rusqlite::Error::InvalidQuery)?)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let sound = lock(&self.raw).take().filter(|raw| raw.is_autocommit() && !self.broken.load(Relaxed));
        lock(&self.idle).extend(sound);
    }
}

#[derive(Clone, Copy)]
enum Thread {
    Callers,
    CallersIfBrief,
    Another,
}

pub struct Connection {
    loan: Arc<Loan>,
    thread: Thread,
}

impl Connection {
    pub(in crate::store) fn block_caller(&mut self) {
        self.thread = Thread::Callers;
    }

    pub(in crate::store) async fn rows(&self, sql: String, values: Vec<Value>) -> Result<Vec<Row>, Error> {
        if let Thread::CallersIfBrief = self.thread {
            match self.loan.with(|raw| briefly(raw, &sql, &values)) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {}
                outcome => return Ok(outcome?),
            }
        }
        self.run(move |raw| rows(raw, &sql, &values)).await
    }

    pub(in crate::store) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        if let Thread::Callers = self.thread {
            return Ok(self.loan.with(job)?);
        }
        let loan = self.loan.clone();
        blocking(move || loan.with(job)).await
    }

    /// It will not be lent again.
    pub(in crate::store) fn discard(&self) {
        self.loan.broken.store(true, Relaxed);
    }

    /// Rolls back whatever is open.
    pub(in crate::store) async fn close(self) -> Result<(), Error> {
        self.discard();
        tokio::task::spawn_blocking(move || drop(self)).await.map_err(|_| closed())
    }
}

fn rows(raw: &rusqlite::Connection, sql: &str, values: &[Value]) -> rusqlite::Result<Vec<Row>> {
    raw.prepare_cached(sql)?.query_map(params_from_iter(values), Row::of_sqlite)?.collect()
}

fn briefly(raw: &mut rusqlite::Connection, sql: &str, values: &[Value]) -> rusqlite::Result<Vec<Row>> {
    // A statement counts its steps on from its last use, so the first call may come at once.
    let mut called = false;
    raw.progress_handler(BRIEF_STEPS, Some(move || std::mem::replace(&mut called, true)))?;
    let rows = rows(raw, sql, values);
    raw.progress_handler(0, None::<fn() -> bool>)?;
    rows
}

pub(in crate::store) async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(job).await.map_err(|_| closed())??)
}

fn closed() -> Error {
    Error::Unavailable("its database is closed".into())
}
