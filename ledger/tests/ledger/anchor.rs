//! A database that was rolled back, replaced or forked.

use std::fs;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use aedile_ledger::anchor::{Anchor, Checkpoints, FileAnchor};
use aedile_ledger::verify::{Problem, verify};
use aedile_ledger::{Error, UserApi};

use crate::fixture::{ORG, World, eventually};
use crate::samples::{resources, submission};
use crate::site::Store;

on_both_stores!(
    commits_are_anchored_while_the_ledger_runs,
    an_anchor_only_advances_whoever_writes_last,
    a_rolled_back_log_fails_verify_and_takes_no_entry_while_others_go_on,
    a_deleted_database_is_noticed,
    a_fork_is_caught_by_the_anchor_or_by_a_checkpoint_that_was_kept,
    a_change_after_the_anchored_checkpoint_is_not_hidden_behind_it,
    anchoring_is_tried_again_and_a_dead_task_is_reported,
);

fn anchor_of(world: &World) -> FileAnchor {
    FileAnchor::new(world.site.path().join("checkpoints.json"))
}

/// A closed ledger whose anchor is at 3 entries, and whose database is back at 1.
async fn rolled_back(store: Store) -> World {
    let world = World::new(store).await.backed_up().await;
    world.submit().await;
    world.submit().await;
    world.ledger.close().await.unwrap();
    world.site.restore().await;
    world
}

async fn commits_are_anchored_while_the_ledger_runs(store: Store) {
    let world = World::new(store).await;
    world.submit().await;
    let latest = world.ledger.checkpoint(ORG).await.unwrap();
    eventually(async || anchor_of(&world).load().await.unwrap().get(ORG) == Some(&latest)).await;
}

async fn an_anchor_only_advances_whoever_writes_last(store: Store) {
    let world = World::new(store).await;
    let mut checkpoints = Vec::new();
    for _ in 0..12 {
        world.submit().await;
        checkpoints.push(Checkpoints::from([(ORG.into(), world.ledger.checkpoint(ORG).await.unwrap())]));
    }
    let anchor = FileAnchor::new(world.site.path().join("raced.json"));
    futures::future::try_join_all(checkpoints.iter().rev().map(|newer| anchor.advance(newer.clone())))
        .await
        .unwrap();
    assert_eq!(anchor.load().await.unwrap(), checkpoints[11]);
}

async fn a_rolled_back_log_fails_verify_and_takes_no_entry_while_others_go_on(store: Store) {
    let world = rolled_back(store).await.twin().await;

    let fault = world.verify().await.unwrap_err();
    assert_eq!((fault.position, fault.problem), (Some(1), Problem::Cut { size: 3 }));
    assert_eq!(world.ledger.submit(submission(ORG)).await.unwrap_err(), Error::Diverged(ORG.into()));
    assert_eq!(world.publish(&resources(&[ORG, "sales"])).await.diverged, [ORG]);
    world.ledger.submit(submission("sales")).await.unwrap();
}

async fn a_deleted_database_is_noticed(store: Store) {
    let world = rolled_back(store).await;
    world.site.wipe().await;
    let world = world.twin().await;

    assert!(world.ledger.organisations().await.unwrap()[0].diverged);
    assert_eq!(world.verify().await.unwrap_err().problem, Problem::Cut { size: 3 });
}

async fn a_fork_is_caught_by_the_anchor_or_by_a_checkpoint_that_was_kept(store: Store) {
    let world = rolled_back(store).await;
    let path = world.site.path().join("checkpoints.json");
    let (kept, true_anchor) = (anchor_of(&world).load().await.unwrap().remove(ORG), fs::read(&path).unwrap());
    fs::remove_file(&path).unwrap();
    let world = world.twin().await;
    let since_kept = async || {
        let export = world.ledger.export(ORG).await.unwrap();
        verify(export, &world.key.verifier_key(), kept.as_ref()).await.unwrap().unwrap_err().problem
    };

    assert_eq!(since_kept().await, Problem::Cut { size: 3 });
    for _ in 0..5 {
        world.submit().await;
    }
    assert_eq!(since_kept().await, Problem::Forked { size: 3 });

    world.ledger.close().await.unwrap();
    fs::write(&path, true_anchor).unwrap();
    let world = world.twin().await;
    assert_eq!(world.verify().await.unwrap_err().problem, Problem::Forked { size: 3 });
    assert_eq!(world.ledger.checkpoint(ORG).await.ok(), kept);
    assert_eq!(world.ledger.submit(submission(ORG)).await.unwrap_err(), Error::Diverged(ORG.into()));
}

async fn a_change_after_the_anchored_checkpoint_is_not_hidden_behind_it(store: Store) {
    let world = World::new(store).await.restart().await;
    let path = world.site.path().join("checkpoints.json");
    let before_the_crash = fs::read(&path).unwrap();
    world.submit().await;
    world.ledger.close().await.unwrap();
    fs::write(&path, before_the_crash).unwrap();
    world.sql(&format!("UPDATE entries SET leaf = {} WHERE seq = 0", store.blob(&"00".repeat(32)))).await;

    let fault = world.twin().await.verify().await.unwrap_err();
    assert_eq!((fault.position, fault.problem), (Some(1), Problem::Altered));
}

/// Fails the first write, and panics at the second.
#[derive(Default)]
struct BrokenAnchor(AtomicU32);

#[async_trait::async_trait]
impl Anchor for BrokenAnchor {
    async fn load(&self) -> io::Result<Checkpoints> {
        Ok(Checkpoints::new())
    }

    async fn advance(&self, _: Checkpoints) -> io::Result<()> {
        assert_eq!(self.0.fetch_add(1, Ordering::Relaxed), 0);
        Err(io::ErrorKind::TimedOut.into())
    }
}

async fn anchoring_is_tried_again_and_a_dead_task_is_reported(store: Store) {
    let anchor = Arc::new(BrokenAnchor::default());
    let world = World::with(store, |config| config.anchor = anchor.clone()).await;

    tokio::time::timeout(Duration::from_secs(60), world.ledger.failed()).await.unwrap();
    assert_eq!(anchor.0.load(Ordering::Relaxed), 2);
    assert!(world.ledger.submit(submission(ORG)).await.unwrap_err().is_retryable());
}
