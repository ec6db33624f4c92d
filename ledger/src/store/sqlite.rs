//! What is particular to SQLite.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteError, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};
use sqlx::{ConnectOptions, SqlitePool};

use super::{Db, Pool, Store};
use crate::Error;

const READERS: u32 = 4;
/// One commits, and one empties the WAL.
const WRITERS: u32 = 2;
const WAL_ATTEMPTS: u32 = 5;

pub(super) fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "on")
        .pragma("temp_store", "memory")
        .busy_timeout(Duration::from_secs(30))
        .statement_cache_capacity(200)
        .row_buffer_size(1024)
        .disable_statement_logging()
}

pub(super) fn store(path: &Path) -> Store {
    // Connections are kept: on a full disk, the first to open the database again could not.
    let pool = |connections, options| {
        let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
        Pool::Sqlite(pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options))
    };
    let writing = options(path)
        .pragma("cache_size", "-16384")
        // A page that is written again and again between checkpoints is copied to the database once.
        .pragma("wal_autocheckpoint", "4096")
        .pragma("journal_size_limit", "67108864");
    Store {
        readers: pool(READERS, options(path).pragma("query_only", "on")),
        writers: pool(WRITERS, writing),
    }
}

/// SQLite gives its other files the database's mode. It does not wait for another process that is
/// switching a new database to WAL, hence the lock.
pub(super) async fn create_and_lock(path: &Path) -> Result<File, Error> {
    with_file(path, |path| {
        let lock =
            File::options().create(true).append(true).mode(0o600).open(path.with_added_extension("lock"))?;
        lock.lock()?;
        // Never open an existing database here: closing it would drop this process's SQLite locks.
        if !path.try_exists()? {
            File::options().create_new(true).write(true).mode(0o600).open(path)?;
        }
        Ok(lock)
    })
    .await
    .map_err(Error::Unusable)
}

/// The error names the file.
pub(super) async fn with_file<T: Send + 'static>(
    path: &Path,
    job: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let owned = path.to_owned();
    (tokio::task::spawn_blocking(move || job(&owned)).await)
        .unwrap_or_else(|panic| Err(panic.into()))
        .map_err(|error| format!("{}: {error}", path.display()))
}

/// The WAL holds earlier versions of pages until it is cut to nothing.
pub(super) async fn empty_wal(pool: &SqlitePool) -> Result<(), Error> {
    let mut connection = pool.acquire().await?;
    connection.close_on_drop();
    let mut db = Db::Sqlite(connection);
    // Commits wait while this waits for readers, so it soon gives way.
    db.query("PRAGMA busy_timeout = 500").execute().await?;
    for _ in 0..WAL_ATTEMPTS {
        let busy: bool = db.query("PRAGMA wal_checkpoint(TRUNCATE)").one().await?;
        if !busy {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Err(Error::Unavailable("a long read, such as a backup, keeps erased text in its WAL for now".into()))
}

pub(super) fn is_damage(error: &dyn DatabaseError) -> bool {
    const CORRUPT: i32 = 11;
    const NOT_A_DATABASE: i32 = 26;

    let code = error.as_error().downcast_ref::<SqliteError>().and_then(|error| error.code()?.parse().ok());
    matches!(code.map(|extended: i32| extended & 0xff), Some(CORRUPT | NOT_A_DATABASE))
}
