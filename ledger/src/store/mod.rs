//! All of the SQL, and nothing that decides. One module a group of tables; `migrations/` has the schema.

pub mod catalog;
mod columns;
pub mod entries;
pub mod logs;
pub mod nodes;
pub mod runs;

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, QueryBuilder, Sqlite, SqlitePool, query, query_scalar};

use crate::{Error, PublicKey, RunId};

pub type Db = sqlx::SqliteConnection;

const MIGRATIONS: &[&str] = &[include_str!("../../migrations/0001_initial.sql")];
const READERS: u32 = 4;

pub struct Store {
    options: SqliteConnectOptions,
    readers: SqlitePool,
}

impl Store {
    /// Makes or upgrades the database, and gives the connection to write with.
    pub async fn open(path: &Path, key: PublicKey) -> Result<(Self, Db), Error> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .page_size(8192)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30))
            .statement_cache_capacity(200)
            .row_buffer_size(1024)
            .disable_statement_logging();
        let readers = SqlitePoolOptions::new()
            .max_connections(READERS)
            .test_before_acquire(false)
            .connect_lazy_with(options.clone().pragma("query_only", "on"));
        let store = Self { options, readers };

        let owned = path.to_owned();
        let _opening = (tokio::task::spawn_blocking(move || create_and_lock(&owned)).await)
            .unwrap_or_else(|panic| Err(panic.into()))
            .map_err(|error| Error::Unusable(format!("{}: {error}", path.display())))?;
        let mut db = store.writer().await?;
        begin(&mut db).await?;
        migrate(&mut db, key).await?;
        commit(&mut db).await?;
        Ok((store, db))
    }

    pub async fn writer(&self) -> Result<Db, Error> {
        let options = (self.options.clone())
            .pragma("cache_size", "-16384")
            .pragma("temp_store", "memory")
            // A page that is written again and again between checkpoints is copied to the database once.
            .pragma("wal_autocheckpoint", "4096")
            .pragma("journal_size_limit", "67108864");
        Ok(options.connect().await?)
    }

    pub async fn reader(&self) -> Result<PoolConnection<Sqlite>, Error> {
        Ok(self.readers.acquire().await?)
    }

    /// A reader whose queries all see the same commit.
    pub async fn snapshot(&self) -> Result<sqlx::Transaction<'static, Sqlite>, Error> {
        Ok(self.readers.begin().await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
    }
}

/// Takes the write lock at once, so that what the transaction reads stays true until it commits.
pub async fn begin(db: &mut Db) -> Result<(), Error> {
    query("BEGIN IMMEDIATE").execute(db).await?;
    Ok(())
}

pub async fn commit(db: &mut Db) -> Result<(), Error> {
    query("COMMIT").execute(db).await?;
    Ok(())
}

/// Rolls back whatever is open.
pub async fn close(db: Db) {
    if let Err(error) = db.close().await {
        tracing::warn!(%error, "the database connection did not close cleanly");
    }
}

/// SQLite gives its other files the database's mode. It does not wait for another process that is
/// switching a new database to WAL, hence the lock.
fn create_and_lock(path: &Path) -> io::Result<File> {
    let lock =
        File::options().create(true).append(true).mode(0o600).open(path.with_added_extension("lock"))?;
    lock.lock()?;
    // Never open an existing database here: closing it would drop this process's SQLite locks.
    if !path.try_exists()? {
        File::options().create_new(true).write(true).mode(0o600).open(path)?;
    }
    Ok(lock)
}

async fn migrate(db: &mut Db, key: PublicKey) -> Result<(), Error> {
    query("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)").execute(&mut *db).await?;
    let found: u32 =
        query_scalar("SELECT coalesce(max(version), 0) FROM migrations").fetch_one(&mut *db).await?;
    let Some(missing) = MIGRATIONS.get(found as usize..) else {
        return Err(Error::Unusable(format!(
            "its schema is version {found}, and this release knows up to {}; use a newer aedile",
            MIGRATIONS.len()
        )));
    };
    for (version, migration) in (found + 1..).zip(missing) {
        sqlx::raw_sql(*migration).execute(&mut *db).await?;
        query("INSERT INTO migrations VALUES ($1)").bind(version).execute(&mut *db).await?;
    }
    if found == 0 {
        query("INSERT INTO ledger VALUES ($1, 0)").bind(key).execute(&mut *db).await?;
        catalog::create(db).await?;
    }
    let owner: PublicKey = query_scalar("SELECT key FROM ledger").fetch_one(db).await?;
    if owner != key {
        return Err(Error::Unusable(format!("it was signed with another key, {owner}; restore that key")));
    }
    Ok(())
}

/// Cuts rows into the groups that one statement takes. Few sizes occur, so that statements stay prepared.
fn chunks<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let size = match rows.len() {
            0 => return None,
            few @ 1..8 => few,
            many => 1 << many.min(256).ilog2(),
        };
        rows.split_off(..size)
    })
}

fn push_list<'q>(query: &'q mut QueryBuilder<Sqlite>, runs: &[RunId]) -> &'q mut QueryBuilder<Sqlite> {
    let mut list = query.push("(").separated(", ");
    for run in runs {
        list.push_bind(*run);
    }
    query.push(")")
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const CORRUPT: i32 = 11;
        const NOT_A_DATABASE: i32 = 26;

        let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
        match (error, code.map(|extended| extended & 0xff)) {
            // The decoder's own message can quote material.
            (sqlx::Error::ColumnDecode { index, .. }, _) => {
                Self::Unusable(format!("a row is damaged in column {index}"))
            }
            (error, Some(CORRUPT | NOT_A_DATABASE)) => Self::Unusable(error.to_string()),
            (error, _) => Self::Unavailable(error.to_string()),
        }
    }
}
