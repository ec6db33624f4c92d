//! All of the SQL, and nothing that decides. One module a group of tables; `migrations/` has the schema.
//!
//! Every statement is written once, for both databases. `db` and `columns` carry it to either driver, and
//! `sqlite` and `postgres` have the little that differs: connecting, locking, scrubbing and waking.

pub mod apps;
pub mod catalog;
mod columns;
pub mod consents;
mod db;
pub mod definitions;
pub mod entries;
pub mod ledger;
pub mod listing;
pub mod logs;
pub mod mail;
pub mod nodes;
pub mod notes;
pub mod notices;
pub mod parked;
pub mod payloads;
mod postgres;
pub mod runs;
pub mod schedules;
mod sqlite;
mod transfer;
pub mod turns;
pub mod usage;

use std::path::PathBuf;

use sqlx::PgPool;

pub use self::db::Db;
pub use self::postgres::{Listener, PostgresUrl};
pub use self::transfer::{backup, move_to_postgres};
use crate::Error;

/// Where a ledger is kept. A path converts into one.
#[derive(Clone)]
pub enum Database {
    /// A file whose folder exists, on a local or block volume. Processes on one machine may share it.
    Sqlite(PathBuf),
    /// Any number of replicas may share it.
    Postgres(PostgresUrl),
}

impl Database {
    /// Reads `postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full`.
    pub fn postgres(url: &str) -> Result<Self, Error> {
        url.parse().map(Self::Postgres)
    }
}

impl<P: Into<PathBuf>> From<P> for Database {
    fn from(path: P) -> Self {
        Self::Sqlite(path.into())
    }
}

enum Pool {
    Sqlite(sqlite::Pool),
    Postgres(PgPool),
}

impl Pool {
    async fn acquire(&self) -> Result<Db, Error> {
        Ok(match self {
            Self::Sqlite(pool) => Db::Sqlite(pool.acquire().await?),
            Self::Postgres(pool) => Db::Postgres(pool.acquire().await?),
        })
    }

    async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

pub struct Store {
    readers: Pool,
    writers: Pool,
}

impl Store {
    /// Makes or upgrades the database, and gives the connection to write with.
    pub async fn open(database: &Database) -> Result<(Self, Db), Error> {
        let (store, _opening) = match database {
            Database::Sqlite(path) => (sqlite::store(path), Some(sqlite::create_and_lock(path).await?)),
            Database::Postgres(url) => (postgres::store(url).await?, None),
        };
        let mut db = store.writer().await?;
        let migrated = async {
            db.begin().await?;
            ledger::migrate(&mut db).await?;
            db.commit().await
        };
        match migrated.await {
            Ok(()) => Ok((store, db)),
            Err(error) => {
                db.close().await;
                Err(error)
            }
        }
    }

    pub async fn writer(&self) -> Result<Db, Error> {
        self.writers.acquire().await
    }

    pub async fn reader(&self) -> Result<Db, Error> {
        self.readers.acquire().await
    }

    /// Whether the writer should have a thread of its own, on which its calls [may block](Db::block_caller).
    pub fn blocks(&self) -> bool {
        matches!(self.writers, Pool::Sqlite(_))
    }

    /// Hears what other replicas [`announce`](Db::announce). SQLite has no such thing.
    pub async fn listener(&self) -> Result<Option<Listener>, Error> {
        match &self.writers {
            Pool::Sqlite(_) => Ok(None),
            Pool::Postgres(pool) => Listener::connect(pool).await.map(Some),
        }
    }

    /// Removes what committed erasures have left in the database's files, as far as a client can.
    pub async fn scrub(&self) -> Result<(), Error> {
        match &self.writers {
            Pool::Sqlite(pool) => sqlite::empty_wal(pool).await,
            Pool::Postgres(_) => Ok(()),
        }
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }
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

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause) if postgres::is_damage(cause) => Self::Unusable(cause.message().to_owned()),
            // Never its detail, which can quote a row.
            Some(cause) => Self::Unavailable(format!("its database says: {}", cause.message())),
            None if matches!(error, sqlx::Error::PoolTimedOut) => {
                Self::Unavailable("its database is down or has no connection free".into())
            }
            None => Self::Unavailable(error.to_string()),
        }
    }
}
