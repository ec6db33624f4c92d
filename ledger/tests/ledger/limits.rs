//! How many runs a namespace may have going, and how much and how long a claim takes.

use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{Claim, ClaimRequest, Lease, MAX_WAIT};
use aedile_ledger::{Batch, Entry, Payload, Record, UserApi};

use crate::fixture::{Node, ORG, World, stop};
use crate::samples::{result, submission};
use crate::site::Store;

on_both_stores!(
    replicas_together_keep_a_namespace_within_its_limit_and_serve_the_others,
    a_run_that_stops_makes_room_for_a_waiting_claim,
    a_dead_nodes_runs_are_taken_over_at_the_limit_and_no_more,
    a_waiting_claim_ends_when_one_of_its_nodes_runs_is_cancelled,
    a_claim_takes_only_so_many_bytes_of_journals_but_always_one_run,
);

async fn limit_to(world: &World, runs: u32) {
    world.publish_rules(&[ORG, "sales"], |rules| rules.limits.concurrent_runs = Some(runs)).await;
}

fn leases(claims: &[Claim]) -> Vec<Lease> {
    claims.iter().map(|claim| claim.lease).collect()
}

/// With no polling, only a signal ends this early.
async fn waiting_claim(node: &Node, holding: Vec<Lease>, meanwhile: impl Future) -> Vec<Claim> {
    let claim = node.api.claim(ClaimRequest { max: 9, holding, only: None, wait: MAX_WAIT });
    tokio::join!(tokio::time::timeout(MAX_WAIT * 3 / 4, claim), meanwhile).0.unwrap().unwrap()
}

async fn replicas_together_keep_a_namespace_within_its_limit_and_serve_the_others(store: Store) {
    let world = World::new(store).await;
    limit_to(&world, 3).await;
    let twin = world.twin().await;
    let runs = futures::future::join_all((0..10).map(|_| world.submit())).await;
    let (here, there) = (world.node().await, twin.node().await);

    let (mine, theirs) = tokio::join!(here.claim(2, &[]), there.claim(2, &[]));
    assert_eq!(mine.len() + theirs.len(), 3);
    let only = ClaimRequest { max: 1, only: runs.iter().max().copied(), ..ClaimRequest::default() };
    assert!(world.node().await.api.claim(only).await.unwrap().is_empty());
    for _ in 0..2 {
        let other = world.ledger.submit(submission("sales")).await.unwrap().run;
        assert_eq!(world.node().await.claim(1, &[]).await[0].lease.run, other);
    }
}

async fn a_run_that_stops_makes_room_for_a_waiting_claim(store: Store) {
    let world = World::with(store, |config| config.poll = MAX_WAIT).await;
    limit_to(&world, 1).await;
    let (node, other) = (world.node().await, world.node().await);
    let mut first = world.start(&node).await;
    let (second, _third) = (world.submit().await, world.submit().await);

    let claims =
        waiting_claim(&other, Vec::new(), node.append(&mut first, [stop(Phase::Held, Public)])).await;
    assert_eq!(leases(&claims), [Lease { run: second, fence: 1 }]);
}

async fn a_dead_nodes_runs_are_taken_over_at_the_limit_and_no_more(store: Store) {
    let world = World::with(store, |config| config.lease = Duration::ZERO).await;
    limit_to(&world, 1).await;
    world.submit().await;
    let run = world.start(&world.node().await).await.lease.run;

    assert_eq!(leases(&world.node().await.claim(9, &[]).await), [Lease { run, fence: 2 }]);
}

async fn a_waiting_claim_ends_when_one_of_its_nodes_runs_is_cancelled(store: Store) {
    let world = World::with(store, |config| config.poll = MAX_WAIT).await;
    let node = world.node().await;
    futures::future::join_all((0..100).map(|_| world.submit())).await;
    let holding = leases(&node.claim(100, &[]).await);

    // Only a cancellation that comes after the claim has begun to wait counts.
    let cancel = async {
        for lease in &holding {
            tokio::time::sleep(Duration::from_millis(200)).await;
            world.ledger.cancel(lease.run, "admin").await.unwrap();
        }
    };
    tokio::select! {
        claims = waiting_claim(&node, holding.clone(), async {}) => assert!(claims.is_empty()),
        () = cancel => panic!("the claim is still waiting"),
    }
    assert!(node.beat(&[], &holding).await.lost.contains(&holding[0]));
}

async fn a_claim_takes_only_so_many_bytes_of_journals_but_always_one_run(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    futures::future::join_all((0..3).map(|_| world.submit())).await;
    let payload = Payload::new(&"x".repeat(3 << 20)).unwrap();
    for (claim, payloads) in node.claim(3, &[]).await.iter().zip([6, 1, 1]) {
        for seq in 1..=payloads {
            let record =
                Record::new(Entry::of_run(ORG, claim.lease, seq, result(Public)), Some(payload.clone()));
            node.api.append(Batch::sign(&node.key, ORG, vec![record.unwrap()])).await.unwrap();
        }
    }
    let first = node.claim(3, &[]).await;
    assert_eq!((first.len(), first[0].journal.len()), (1, 7));
    assert_eq!(node.claim(3, &leases(&first)).await.len(), 2);
}
