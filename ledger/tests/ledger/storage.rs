//! The database file: who may open it, and what happens when it fails.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use aedile_crds::Class::Public;
use aedile_ledger::{Batch, Error, SecretKey, UserApi};

use crate::fixture::{ORG, World, records};
use crate::samples::{result, submission};

#[tokio::test]
async fn every_file_is_private() {
    let world = World::new().await.restart().await;
    world.submit().await;
    SecretKey::load_or_create(&world.folder.path().join("ledger.key")).unwrap();

    let files: Vec<_> = world.folder.path().read_dir().unwrap().map(Result::unwrap).collect();
    assert!(files.iter().any(|file| file.file_name() == "ledger.db-wal"));
    for (file, metadata) in files.iter().filter_map(|file| Some((file, file.metadata().ok()?))) {
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn processes_that_start_together_share_one_key_and_one_database() {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let start = |_| {
        let folder = folder.clone();
        tokio::spawn(async move {
            let key = SecretKey::load_or_create(&folder.path().join("ledger.key")).unwrap();
            World::open(folder, key, |_| {}).await.unwrap().ledger.verifier_key().await.unwrap()
        })
    };
    let keys = futures::future::try_join_all((0..6).map(start)).await.unwrap();
    assert!(keys.iter().all(|key| *key == keys[0]));
}

#[tokio::test]
async fn another_key_a_newer_schema_and_another_kind_of_file_are_refused() {
    let world = World::new().await;
    world.ledger.close().await.unwrap();
    let complaint = async |key| match World::open(world.folder.clone(), key, |_| {}).await {
        Err(Error::Unusable(complaint)) => complaint,
        other => panic!("{:?}", other.err()),
    };

    assert!(complaint(SecretKey::generate()).await.contains("another key"));
    world.sql("INSERT INTO migrations VALUES (99)").await;
    assert!(complaint(world.key.clone()).await.contains("use a newer aedile"));

    let elsewhere = Arc::new(tempfile::tempdir().unwrap());
    std::fs::write(elsewhere.path().join("ledger.db"), "text ".repeat(1000)).unwrap();
    assert!(matches!(World::open(elsewhere, world.key.clone(), |_| {}).await, Err(Error::Unusable(_))));
}

#[tokio::test]
async fn a_commit_that_fails_halfway_leaves_nothing_and_can_be_repeated() {
    let world = World::new().await;
    let node = world.node().await;
    let batch = Batch::sign(&node.key, ORG, records(&world.start(&node).await, [result(Public)]));
    let size = world.size().await;

    // SQLite may or may not roll back by itself when a disk fills.
    for failure in ["ABORT", "ROLLBACK"] {
        world
            .sql(&format!(
                "CREATE TRIGGER full BEFORE UPDATE ON runs BEGIN SELECT RAISE({failure}, 'full'); END"
            ))
            .await;
        assert!(node.api.append(batch.clone()).await.unwrap_err().is_retryable());
        world.sql("DROP TRIGGER full").await;
    }
    assert_eq!(node.api.append(batch).await.unwrap().first(), size);
    assert_eq!(world.verify().await.unwrap().checkpoint.size(), size + 1);
}

#[tokio::test]
async fn a_closed_ledger_is_unavailable_and_has_not_failed() {
    let world = World::new().await;
    world.ledger.close().await.unwrap();

    assert!(world.ledger.submit(submission(ORG)).await.unwrap_err().is_retryable());
    assert!(futures::FutureExt::now_or_never(world.ledger.failed()).is_none());
}
