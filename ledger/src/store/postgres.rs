//! What is particular to PostgreSQL.

use std::str::FromStr;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};
use url::Url;

use super::{Db, Pool, Store};
use crate::Error;

const READERS: u32 = 8;
/// One commits, and one listens.
const WRITERS: u32 = 2;
const CHANNEL: &str = "aedile";
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// A server that is silent for this long counts as gone.
const ANSWER_WITHIN: Duration = Duration::from_secs(40);

const SETTINGS: [(&str, &str); 9] = [
    // A replica that freezes or is cut off in a transaction must not keep the write lock.
    ("idle_in_transaction_session_timeout", "15s"),
    ("lock_timeout", "30s"),
    // Every statement can look its rows up by an index. A plan is kept, and one that was made while the
    // tables were small would otherwise go on reading them whole.
    ("enable_seqscan", "off"),
    ("enable_bitmapscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_material", "off"),
    ("jit", "off"),
    ("client_min_messages", "warning"),
];

/// The driver would log any other parameter with its value, and go on without it.
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// It cannot be printed, and no error quotes it, because it holds a password.
#[derive(Clone)]
pub struct PostgresUrl(Box<PgConnectOptions>);

impl FromStr for PostgresUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Error::Invalid(format!("the database's URL {problem}"));
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let url = url.filter(|url| url.has_authority() && url.fragment().is_none()).ok_or_else(|| {
            invalid("must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded")
        })?;
        if url.query_pairs().any(|(name, _)| !PARAMETERS.contains(&&*name)) {
            return Err(invalid(&format!("may have only these parameters: {}", PARAMETERS.join(", "))));
        }
        let options = PgConnectOptions::from_url(&url)
            .map_err(|_| invalid("has a port that is no number, or an unknown sslmode"))?;
        Ok(Self(Box::new(
            options.options(SETTINGS).statement_cache_capacity(200).disable_statement_logging(),
        )))
    }
}

pub(super) async fn store(PostgresUrl(options): &PostgresUrl) -> Result<Store, Error> {
    // A pool would try again in silence, and then report only that its time was up.
    in_time(async { options.connect().await?.close().await }).await?;
    let pool = |connections| {
        let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(CONNECT_WITHIN);
        Pool::Postgres(pool.connect_lazy_with(PgConnectOptions::clone(options)))
    };
    Ok(Store { readers: pool(READERS), writers: pool(WRITERS) })
}

pub(super) async fn in_time<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(ANSWER_WITHIN, call).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(Error::Unavailable("its database does not answer".into())),
    }
}

/// The schema in PostgreSQL's types, with text in the order of its bytes as in SQLite.
pub(super) fn translate(schema: &str) -> String {
    [
        (" INTEGER", " BIGINT"),
        (" BLOB", " BYTEA"),
        (" TEXT", " TEXT COLLATE \"C\""),
        (" WITHOUT ROWID", ""),
        (" state -> ", " state::json -> "),
    ]
    .iter()
    .fold(schema.to_owned(), |schema, (sqlite, postgres)| schema.replace(sqlite, postgres))
}

/// The settings are looked at each time, because a reload changes them under an open connection.
pub(super) async fn begin(db: &mut Db) -> Result<i64, Error> {
    // At this level, each statement after the lock sees all that its last holder committed.
    db.query("BEGIN ISOLATION LEVEL READ COMMITTED").execute().await?;
    let lock = db.query(
        "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint, \
         'off' IN (current_setting('synchronous_commit'), current_setting('fsync')) \
         FROM pg_advisory_xact_lock($1)",
    );
    match lock.bind(i64::from_be_bytes(*b"aedile\0\0")).one().await? {
        (now, false) => Ok(now),
        (_, true) => Err(Error::Unusable(
            "PostgreSQL has synchronous_commit or fsync off, so a crash could lose entries; turn both on"
                .into(),
        )),
    }
}

pub(super) async fn announce(db: &mut Db, news: String) -> Result<(), Error> {
    db.query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(&news).execute().await
}

pub struct Listener(PgListener);

impl Listener {
    pub(super) async fn connect(pool: &PgPool) -> Result<Self, Error> {
        let mut listener = PgListener::connect_with(pool).await?;
        in_time(listener.listen(CHANNEL)).await?;
        Ok(Self(listener))
    }

    /// It connects again by itself. What was announced in between is lost.
    pub async fn next(&mut self) -> Result<String, Error> {
        Ok(self.0.recv().await?.payload().to_owned())
    }
}

pub(super) fn is_damage(error: &dyn DatabaseError) -> bool {
    const DATA_CORRUPTED: &str = "XX001";
    const INDEX_CORRUPTED: &str = "XX002";

    matches!(error.code().as_deref(), Some(DATA_CORRUPTED | INDEX_CORRUPTED))
}
