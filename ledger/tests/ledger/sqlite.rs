//! What only SQLite has: files, a WAL and a backup.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use aedile_ledger::{AuditApi, Error, SecretKey, UserApi, backup};
use memchr::memmem;

use crate::fixture::{ANSWER, World};
use crate::site::Site;
use crate::site::Store::Sqlite;

#[tokio::test]
async fn every_file_is_private() {
    let world = World::new(Sqlite).await.backed_up().await;
    world.submit().await;
    SecretKey::load_or_create(&world.site.path().join("ledger.key")).unwrap();

    let files: Vec<_> = world.site.path().read_dir().unwrap().map(Result::unwrap).collect();
    assert!(files.iter().any(|file| file.file_name() == "ledger.db-wal"));
    for (file, metadata) in files.iter().filter_map(|file| Some((file, file.metadata().ok()?))) {
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}

#[tokio::test]
async fn another_kind_of_file_is_refused() {
    let site = Site::new(Sqlite).await;
    fs::write(site.file(), "text ".repeat(1000)).unwrap();
    assert!(matches!(World::open(site, SecretKey::generate(), |_| {}).await, Err(Error::Unusable(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_a_ledger_in_use_is_a_prefix_of_it_and_overwrites_nothing() {
    let world = World::new(Sqlite).await;
    let (node, elsewhere) = (world.node().await, Site::new(Sqlite).await);
    let run = world.finish_a_run(&node).await;
    let (from, to) = (world.site.file(), elsewhere.file());

    let work = async {
        for _ in 0..5 {
            world.finish_a_run(&node).await;
        }
    };
    tokio::join!(backup(&from, &to), work).0.unwrap();
    assert!(backup(&from, &to).await.unwrap_err().to_string().contains("it exists"));
    assert!(
        backup(&from.with_extension("missing"), &to).await.unwrap_err().to_string().contains("no ledger")
    );

    let copy = World::open(elsewhere, world.key.clone(), |_| {}).await.unwrap();
    assert_eq!(copy.ledger.run(run, true).await.unwrap().answer.as_deref(), Some(ANSWER));
    world.verify_since(&world.key, Some(&copy.verify().await.unwrap().checkpoint)).await.unwrap();
}

#[tokio::test]
async fn an_erasure_that_a_reader_holds_up_says_so_and_is_completed_later() {
    let world = World::new(Sqlite).await;
    let run = world.finish_a_run(&world.node().await).await;
    let reader = world.site.sqlite();
    reader.execute_batch("BEGIN; SELECT count(*) FROM payloads").unwrap();
    let has_answer = async || memmem::find(&world.site.contents().await, ANSWER.as_bytes()).is_some();

    assert!(world.ledger.erase(run, "admin").await.unwrap_err().is_retryable());
    assert!(has_answer().await);
    drop(reader);
    let _next_to_open = world.twin().await;
    assert!(!has_answer().await);
}
