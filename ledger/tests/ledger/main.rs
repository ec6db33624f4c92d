//! The ledger through its public interfaces, on real SQLite files and a real PostgreSQL.

#![allow(clippy::unwrap_used)]

/// Makes the tests `NAME::sqlite` and `NAME::postgres` of each `async fn NAME(Store)`.
macro_rules! on_both_stores {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$name(crate::site::Store::Sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$name(crate::site::Store::Postgres).await;
            }
        }
    )+};
}

mod anchor;
mod append;
mod audit;
mod calls;
mod catalog;
mod children;
mod erasure;
mod first_release;
mod fixture;
mod format;
#[cfg(target_os = "linux")]
mod full_disk;
mod keeping;
mod limits;
mod meters;
mod postgres;
mod queue;
mod recovery;
mod requests;
mod rotation;
mod runs;
mod samples;
mod schedules;
mod server;
mod site;
mod sqlite;
mod storage;
mod submissions;
mod tamper;
