//! Either database: who may open it, and what happens when it fails.

use std::time::{Duration, Instant};

use aedile_crds::Class::Public;
use aedile_ledger::{Batch, Error, SecretKey, UserApi};

use crate::fixture::{ORG, World, eventually, records};
use crate::samples::{result, submission};
use crate::site::{Site, Store};

on_both_stores!(
    processes_that_start_together_share_one_key_and_one_database,
    a_newer_schema_is_refused_and_stops_a_ledger_that_has_it_open,
    a_commit_that_fails_halfway_leaves_nothing_and_can_be_repeated,
    no_lease_lapses_because_the_database_failed,
    a_closed_ledger_is_unavailable_and_has_not_failed,
);

async fn processes_that_start_together_share_one_key_and_one_database(store: Store) {
    let site = Site::new(store).await;
    let start = |_| {
        let site = site.clone();
        tokio::spawn(async move {
            let key = SecretKey::load_or_create(&site.path().join("ledger.key")).unwrap();
            World::open(site, key, |_| {}).await.unwrap().ledger.verifier_key().await.unwrap()
        })
    };
    let keys = futures::future::try_join_all((0..6).map(start)).await.unwrap();
    assert!(keys.iter().all(|key| *key == keys[0]));
}

async fn a_newer_schema_is_refused_and_stops_a_ledger_that_has_it_open(store: Store) {
    let world = World::new(store).await;
    world.sql("INSERT INTO migrations VALUES (99)").await;
    let is_newer = |error| matches!(error, Error::Unusable(why) if why.contains("use a newer aedile"));

    assert!(World::open(world.site.clone(), world.key.clone(), |_| {}).await.err().is_some_and(is_newer));
    assert!(world.ledger.submit(submission(ORG)).await.unwrap_err().is_retryable());
    assert!(is_newer(world.ledger.failed().await));
}

async fn a_commit_that_fails_halfway_leaves_nothing_and_can_be_repeated(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let batch = Batch::sign(&node.key, ORG, records(&world.start(&node).await, [result(Public)]));
    let size = world.size().await;

    // SQLite may or may not roll back by itself after an error.
    let trigger =
        |how| format!("CREATE TRIGGER fault BEFORE UPDATE ON runs BEGIN SELECT RAISE({how}, 'x'); END");
    let (faults, repair) = match store {
        Store::Sqlite => (vec![trigger("ABORT"), trigger("ROLLBACK")], "DROP TRIGGER fault"),
        Store::Postgres => (
            vec!["ALTER TABLE runs ADD CONSTRAINT fault CHECK (false) NOT VALID".into()],
            "ALTER TABLE runs DROP CONSTRAINT fault",
        ),
    };
    for fault in faults {
        world.sql(&fault).await;
        assert!(node.api.append(batch.clone()).await.unwrap_err().is_retryable());
        world.sql(repair).await;
    }
    assert_eq!(node.api.append(batch).await.unwrap().first(), size);
    assert_eq!(world.verify().await.unwrap().checkpoint.size(), size + 1);
}

async fn no_lease_lapses_because_the_database_failed(store: Store) {
    let lease = Duration::from_secs(3);
    let world = World::with(store, |config| config.lease = lease).await;
    let (holder, other) = (world.node().await, world.node().await);
    let run = world.start(&holder).await.lease.run;

    world.sql("ALTER TABLE nodes RENAME TO away").await;
    tokio::time::sleep(lease).await;
    assert!(holder.api.heartbeat(Default::default()).await.unwrap_err().is_retryable());
    world.sql("ALTER TABLE away RENAME TO nodes").await;

    let back = Instant::now();
    eventually(async || other.claim(1, &[]).await.pop().is_some_and(|claim| claim.lease.run == run)).await;
    assert!(back.elapsed() >= lease);
}

async fn a_closed_ledger_is_unavailable_and_has_not_failed(store: Store) {
    let world = World::new(store).await;
    world.ledger.close().await.unwrap();

    assert!(world.ledger.submit(submission(ORG)).await.unwrap_err().is_retryable());
    assert!(futures::FutureExt::now_or_never(world.ledger.failed()).is_none());
}
