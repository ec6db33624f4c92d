//! What is particular to SQLite.

mod connection;

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::ErrorCode;

use self::connection::Role;
pub use self::connection::{Connection, Pool};
pub(super) use self::connection::{blocking, open};
use super::{Db, Store};
use crate::Error;

const READERS: u32 = 4;
/// One commits, and one empties the WAL.
const WRITERS: u32 = 2;
const WAL_ATTEMPTS: u32 = 5;

pub(super) fn store(path: &Path) -> Store {
    let pool = |role, size| super::Pool::Sqlite(Pool::new(path, role, size));
    Store { readers: pool(Role::Reader, READERS), writers: pool(Role::Writer, WRITERS) }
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
pub(super) async fn empty_wal(pool: &Pool) -> Result<(), Error> {
    let connection = pool.acquire().await?;
    connection.discard();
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

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Unusable(error.to_string()),
            _ => Self::Unavailable(format!("its database says: {error}")),
        }
    }
}
