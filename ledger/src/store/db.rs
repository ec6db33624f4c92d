//! A connection to either database, and a statement on it.

use std::fmt::Write;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Postgres};

use super::columns::{FromRow, Row, Value};
use super::{postgres, sqlite};
use crate::Error;

pub enum Db {
    Sqlite(sqlite::Connection),
    Postgres(PoolConnection<Postgres>),
}

pub struct Begun {
    /// In milliseconds, by a clock that all who share the database agree on.
    pub now: i64,
    /// It differs from this connection's last if another has committed since. PostgreSQL does not say.
    pub version: Option<i64>,
}

impl Db {
    /// Takes the one write lock, so that what the transaction reads stays true until it commits.
    pub async fn begin(&mut self) -> Result<Begun, Error> {
        match self {
            Self::Sqlite(_) => {
                self.query("BEGIN IMMEDIATE").execute().await?;
                let version = self.query("PRAGMA data_version").optional().await?;
                Ok(Begun { now: jiff::Timestamp::now().as_millisecond(), version })
            }
            Self::Postgres(_) => Ok(Begun { now: postgres::begin(self).await?, version: None }),
        }
    }

    /// For a caller whose thread has nothing else to do.
    pub fn block_caller(&mut self) {
        if let Self::Sqlite(connection) = self {
            connection.block_caller();
        }
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        self.query("COMMIT").execute().await
    }

    /// Has each [`Listener`](super::Listener) hear the news once the transaction commits.
    pub async fn announce(&mut self, news: impl FnOnce() -> String) -> Result<(), Error> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(_) => postgres::announce(self, news()).await,
        }
    }

    /// Rolls back whatever is open.
    pub async fn close(self) {
        let closed = match self {
            Self::Sqlite(connection) => connection.close().await,
            Self::Postgres(connection) => postgres::in_time(connection.close()).await,
        };
        if let Err(error) = closed {
            tracing::debug!(%error, "a database connection did not close cleanly");
        }
    }

    pub(super) fn query(&mut self, sql: &'static str) -> Query<'_> {
        Query { db: self, sql: sql.into(), values: Vec::new() }
    }

    /// Several statements from this crate's source, with no limit on their time.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<(), Error> {
        match self {
            Self::Sqlite(connection) => connection.run(|raw| raw.execute_batch(sql)).await?,
            Self::Postgres(connection) => {
                sqlx::raw_sql(AssertSqlSafe(postgres::translate(sql))).execute(&mut **connection).await?;
            }
        }
        Ok(())
    }
}

/// Its text is made only of literals, quoted names and placeholders. It either has its own `$N` and uses
/// [`bind`](Self::bind), or is put together with [`param`](Self::param).
#[must_use]
pub(super) struct Query<'db> {
    db: &'db mut Db,
    sql: String,
    values: Vec<Value>,
}

impl Query<'_> {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn push(mut self, sql: &'static str) -> Self {
        self.sql.push_str(sql);
        self
    }

    pub fn name(mut self, name: &str) -> Self {
        let _infallible = write!(self.sql, "\"{}\"", name.replace('"', "\"\""));
        self
    }

    pub fn param(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        // SQLite would find each numbered one by a linear search.
        let _infallible = match self.db {
            Db::Sqlite(_) => self.sql.write_char('?'),
            Db::Postgres(_) => write!(self.sql, "${}", self.values.len()),
        };
        self
    }

    /// Follows a table's name. SQLite has no statistics to choose an index by, and PostgreSQL needs no hint.
    pub fn indexed_by(self, index: &str) -> Self {
        if matches!(self.db, Db::Sqlite(_)) { self.push(" INDEXED BY ").name(index) } else { self }
    }

    /// `sql` and then the value, if there is one.
    pub fn filter(self, sql: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.push(sql).param(value),
            None => self,
        }
    }

    /// `(a, b, c)`
    pub fn list(mut self, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        for (index, value) in values.into_iter().enumerate() {
            self = self.push(if index == 0 { "(" } else { ", " }).param(value);
        }
        self.push(")")
    }

    /// ` VALUES (a, b), (c, d)`
    pub fn values(mut self, rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>) -> Self {
        for (index, row) in rows.into_iter().enumerate() {
            self = self.push(if index == 0 { " VALUES " } else { ", " }).list(row);
        }
        self
    }

    pub async fn rows(self) -> Result<Vec<Row>, Error> {
        Ok(match self.db {
            // SQLite would number each `$N` by where it first stands, and `?N` by N.
            Db::Sqlite(connection) => connection.rows(self.sql.replace('$', "?"), self.values).await?,
            Db::Postgres(connection) => {
                let sql = AssertSqlSafe(self.sql);
                let query = self.values.into_iter().fold(sqlx::query(sql), Value::bind_to_postgres);
                let rows = postgres::in_time(query.fetch_all(&mut **connection)).await?;
                rows.into_iter().map(Row::Postgres).collect()
            }
        })
    }

    pub async fn execute(self) -> Result<(), Error> {
        self.rows().await.map(drop)
    }

    pub async fn all<T: FromRow>(self) -> Result<Vec<T>, Error> {
        self.rows().await?.iter().map(T::from_row).collect()
    }

    pub async fn optional<T: FromRow>(self) -> Result<Option<T>, Error> {
        Ok(self.all().await?.pop())
    }

    pub async fn one<T: FromRow>(self) -> Result<T, Error> {
        self.optional().await?.ok_or_else(|| Error::Unusable("a row that it needs is gone".into()))
    }
}
