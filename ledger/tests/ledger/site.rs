//! Where a test's ledger lives, and what an administrator can do to that behind its back.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use aedile_ledger::Database;
use sqlx::{AssertSqlSafe, Connection, PgConnection, query_scalar, raw_sql};

use crate::server::{SHARED, Server};

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Sqlite,
    Postgres,
}

impl Store {
    /// A literal of these bytes.
    pub fn blob(self, hex: &str) -> String {
        match self {
            Self::Sqlite => format!("x'{hex}'"),
            Self::Postgres => format!("'\\x{hex}'"),
        }
    }
}

/// A folder for the anchor, and a database: a file in that folder, or one on a server.
pub struct Site {
    folder: tempfile::TempDir,
    postgres: Option<(Arc<Server>, String)>,
}

impl Site {
    pub async fn new(store: Store) -> Arc<Self> {
        match store {
            Store::Sqlite => Self::within(&std::env::temp_dir()),
            Store::Postgres => Self::on(SHARED.clone()).await,
        }
    }

    pub fn within(parent: &Path) -> Arc<Self> {
        Arc::new(Self { folder: tempfile::tempdir_in(parent).unwrap(), postgres: None })
    }

    pub async fn on(server: Arc<Server>) -> Arc<Self> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("ledger_{}", MADE.fetch_add(1, Ordering::Relaxed));
        run_on(&server, "postgres", &format!("CREATE DATABASE {name}")).await;
        Arc::new(Self { folder: tempfile::tempdir().unwrap(), postgres: Some((server, name)) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self) -> PathBuf {
        self.path().join("ledger.db")
    }

    /// TLS has a test of its own.
    pub fn url(&self) -> Option<String> {
        self.postgres.as_ref().map(|(server, name)| format!("{}?sslmode=disable", server.url(name)))
    }

    pub fn database(&self) -> Database {
        self.url().map_or_else(|| self.file().into(), |url| Database::postgres(&url).unwrap())
    }

    pub async fn sql(&self, statements: &str) {
        if let Some((server, name)) = &self.postgres {
            return run_on(server, name, statements).await;
        }
        self.sqlite().execute_batch(statements).unwrap();
    }

    pub async fn number(&self, select: &'static str) -> i64 {
        match self.url() {
            Some(url) => {
                query_scalar(select).fetch_one(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap()
            }
            None => self.sqlite().query_one(select, [], |row| row.get(0)).unwrap(),
        }
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file()).unwrap()
    }

    /// Every byte of every file, or every live row as text, which has blobs in hexadecimal.
    pub async fn contents(&self) -> Vec<u8> {
        let Some(url) = self.url() else {
            // Another process reads them, because closing a file here would drop SQLite's locks on it.
            let mut cat = std::process::Command::new("sh");
            return cat.args(["-c", "cat -- *"]).current_dir(self.path()).output().unwrap().stdout;
        };
        let mut db = PgConnection::connect(&url).await.unwrap();
        let tables =
            query_scalar::<_, String>("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'");
        let mut contents = Vec::new();
        for table in tables.fetch_all(&mut db).await.unwrap() {
            let rows =
                query_scalar::<_, String>(AssertSqlSafe(format!("SELECT whole::text FROM {table} whole")));
            contents.extend(rows.fetch_all(&mut db).await.unwrap().concat().into_bytes());
        }
        contents
    }

    pub async fn back_up(&self) {
        match &self.postgres {
            Some((server, name)) => {
                run_on(server, "postgres", &format!("CREATE DATABASE {name}_backup TEMPLATE {name}")).await;
            }
            None => aedile_ledger::backup(&self.file(), &self.path().join("backup.db")).await.unwrap(),
        }
    }

    pub async fn restore(&self) {
        match &self.postgres {
            Some((server, name)) => replace(server, name, &format!("{name}_backup")).await,
            None => drop(fs::copy(self.path().join("backup.db"), self.file()).unwrap()),
        }
    }

    pub async fn wipe(&self) {
        match &self.postgres {
            Some((server, name)) => replace(server, name, "template1").await,
            None => fs::remove_file(self.file()).unwrap(),
        }
    }
}

async fn replace(server: &Server, name: &str, template: &str) {
    run_on(server, "postgres", &format!("DROP DATABASE {name} WITH (FORCE)")).await;
    run_on(server, "postgres", &format!("CREATE DATABASE {name} TEMPLATE {template}")).await;
}

async fn run_on(server: &Server, database: &str, statements: &str) {
    let mut db = PgConnection::connect(&format!("{}?sslmode=disable", server.url(database))).await.unwrap();
    raw_sql(AssertSqlSafe(statements)).execute(&mut db).await.unwrap();
    db.close().await.unwrap();
}
