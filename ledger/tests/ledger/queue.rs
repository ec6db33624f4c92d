//! Claims, leases and fences. A lease of zero has always lapsed, so no test waits for one.

use std::time::Duration;

use aedile_crds::Class::{Internal, Public};
use aedile_crds::Phase;
use aedile_ledger::api::{Cause, Claim, ClaimRequest, Enrolment, Health, MAX_WAIT};
use aedile_ledger::entry::{Stop, Submitted};
use aedile_ledger::{Error, Event, SecretKey, UserApi};

use crate::fixture::{ANSWER, Node, ORG, World, stop, with_outside_cleared_for};
use crate::samples::{self, result};
use crate::site::Store;

on_both_stores!(
    a_live_node_keeps_its_runs,
    a_takeover_hands_on_the_journal_and_fences_the_old_node_out,
    a_lapsed_lease_that_nobody_took_still_appends,
    a_restarted_ledger_gives_nodes_time_to_come_back,
    a_claim_whose_reply_was_lost_is_handed_out_again,
    another_process_can_take_a_dead_nodes_runs_at_once,
    a_waiting_claim_gets_a_run_from_this_process_or_another,
    two_processes_never_hand_out_one_run_twice,
    organisations_take_turns_however_long_their_queues,
    a_queued_run_wakes_when_its_own_pool_sees_its_substrate_ready,
    a_queued_run_wakes_when_its_policy_changes_but_not_once_cancelled,
    only_a_substrates_own_pool_offers_endpoints_for_it,
    enrolling_again_is_harmless_but_cannot_change_the_pool,
);

async fn with_lapsing_leases(store: Store) -> World {
    World::with(store, |config| config.lease = Duration::ZERO).await
}

async fn a_live_node_keeps_its_runs(store: Store) {
    let world = World::new(store).await;
    let holder = world.node().await;
    let claim = world.start(&holder).await;

    assert!(world.node().await.claim(1, &[]).await.is_empty());
    assert!(holder.claim(1, &[claim.lease]).await.is_empty());
    assert_eq!(holder.beat(&[], &[claim.lease]).await.lost, []);
}

async fn a_takeover_hands_on_the_journal_and_fences_the_old_node_out(store: Store) {
    let world = with_lapsing_leases(store).await;
    let (cut_off, other) = (world.node().await, world.node().await);
    let mut old = world.start(&cut_off).await;
    cut_off.append(&mut old, [result(Public)]).await.unwrap();

    let mut new = other.claim(1, &[]).await.remove(0);
    assert_eq!((new.lease.run, new.lease.fence, new.next), (old.lease.run, 2, 2));
    let submitted: Submitted = new.journal[0].payload().unwrap().parse().unwrap();
    assert_eq!(submitted.agent.tools, ["file_read"]);
    assert_eq!(new.journal[1].payload().unwrap().text().as_deref(), Some(ANSWER));

    assert_eq!(cut_off.refusal(&old, result(Public)).await, Cause::LeaseLost);
    assert_eq!(cut_off.refusal(&new, result(Public)).await, Cause::LeaseLost);
    assert_eq!(cut_off.beat(&[], &[old.lease]).await.lost, [old.lease]);
    other.append(&mut new, [stop(Phase::Succeeded, Public)]).await.unwrap();
    assert_eq!(world.verify().await.unwrap().counts.nodes, 2);
}

async fn a_lapsed_lease_that_nobody_took_still_appends(store: Store) {
    let world = with_lapsing_leases(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;

    assert!(world.node_in("another-pool").await.claim(1, &[]).await.is_empty());
    node.append(&mut claim, [result(Public)]).await.unwrap();
    assert_eq!(node.beat(&[], &[claim.lease]).await.lost, []);
}

async fn a_restarted_ledger_gives_nodes_time_to_come_back(store: Store) {
    let world = with_lapsing_leases(store).await;
    world.start(&world.node().await).await;

    let world = world.restart().await;
    assert!(world.node().await.claim(1, &[]).await.is_empty());
}

async fn a_claim_whose_reply_was_lost_is_handed_out_again(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let lost = world.start(&node).await;

    let again = node.claim(1, &[]).await.remove(0);
    assert_eq!((again.lease.run, again.lease.fence), (lost.lease.run, 2));
    assert_eq!(node.refusal(&lost, result(Public)).await, Cause::LeaseLost);
}

async fn another_process_can_take_a_dead_nodes_runs_at_once(store: Store) {
    let world = World::new(store).await;
    let dead = world.node().await;
    let run = world.start(&dead).await.lease.run;

    let twin = world.twin().await;
    twin.ledger.node(dead.key.public()).leave().await.unwrap();
    assert_eq!(world.phase(run).await, Phase::Pending);
    assert_eq!(twin.node().await.claim(1, &[]).await[0].lease.run, run);
    assert_eq!(dead.api.heartbeat(Default::default()).await.unwrap_err(), Error::UnknownNode);
}

async fn a_waiting_claim_gets_a_run_from_this_process_or_another(store: Store) {
    let world = World::new(store).await;
    let (node, twin) = (world.node().await, world.twin().await);
    let mut holding = Vec::new();

    for submitter in [&world, &twin] {
        let request = ClaimRequest { max: 1, holding: holding.clone(), only: None, wait: MAX_WAIT };
        let (claims, run) = tokio::join!(node.api.claim(request), submitter.submit());
        holding.push(claims.unwrap()[0].lease);
        assert_eq!(holding.last().unwrap().run, run);
    }
}

async fn two_processes_never_hand_out_one_run_twice(store: Store) {
    let world = World::new(store).await;
    let twin = world.twin().await;
    let mut submitted = futures::future::join_all((0..60).map(|_| world.submit())).await;

    let drain = async |node: Node| {
        let mut holding = Vec::new();
        while let claims @ [_, ..] = &node.claim(3, &holding).await[..] {
            holding.extend(claims.iter().map(|claim| claim.lease));
        }
        holding
    };
    let (here, there) = tokio::join!(drain(world.node().await), drain(twin.node().await));
    let mut claimed: Vec<_> = here.iter().chain(&there).map(|lease| lease.run).collect();
    claimed.sort();
    submitted.sort();
    assert_eq!(claimed, submitted);
    assert_eq!(twin.verify().await.unwrap().counts.runs, 60);
}

async fn organisations_take_turns_however_long_their_queues(store: Store) {
    let world = World::new(store).await;
    world.publish(&samples::resources(&["a", "b", "c"])).await;
    for (namespace, count) in [("a", 20), ("b", 3), ("c", 2)] {
        for _ in 0..count {
            world.ledger.submit(samples::submission(namespace)).await.unwrap();
        }
    }
    let (node, mut claims) = (world.node().await, Vec::<Claim>::new());
    for max in [1, 1, 1, 2, 5] {
        let holding: Vec<_> = claims.iter().map(|claim| claim.lease).collect();
        claims.extend(node.claim(max, &holding).await);
    }
    assert_eq!(claims.iter().map(|claim| claim.org.as_str()).collect::<String>(), "abcabcabaa");
    assert!(claims.iter().filter(|claim| claim.org == "a").is_sorted_by_key(|claim| claim.lease.run));
}

async fn park(world: &World, node: &Node) -> Claim {
    let mut claim = world.start(node).await;
    let queued = Stop { awaits: vec!["inside".into()], ..Stop::new(Phase::Queued, Public) };
    node.append(&mut claim, [Event::Stopped(queued)]).await.unwrap();
    claim
}

async fn a_queued_run_wakes_when_its_own_pool_sees_its_substrate_ready(store: Store) {
    let world = World::new(store).await;
    let node = world.node_in("shared").await;
    let parked = park(&world, &node).await;

    node.beat(&[("inside", Health::Loading), ("outside", Health::Ready)], &[]).await;
    world.node_in("another-pool").await.beat(&[("inside", Health::Ready)], &[]).await;
    assert!(node.claim(1, &[]).await.is_empty());

    node.beat(&[("inside", Health::Ready)], &[]).await;
    let woken = node.claim(1, &[]).await.remove(0);
    assert_eq!(woken.lease.run, parked.lease.run);
    node.beat(&[("inside", Health::Ready)], &[woken.lease]).await;
    assert!(world.node().await.claim(1, &[]).await.is_empty());
}

async fn a_queued_run_wakes_when_its_policy_changes_but_not_once_cancelled(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let (parked, cancelled) = (park(&world, &node).await, park(&world, &node).await);
    world.ledger.cancel(cancelled.lease.run, "admin").await.unwrap();

    world.publish(&samples::resources(&[ORG, "unrelated"])).await;
    assert!(node.claim(2, &[]).await.is_empty());
    world.publish(&with_outside_cleared_for(Internal)).await;
    let woken: Vec<_> = node.claim(2, &[]).await.iter().map(|claim| claim.lease.run).collect();
    assert_eq!(woken, [parked.lease.run]);
}

async fn only_a_substrates_own_pool_offers_endpoints_for_it(store: Store) {
    let world = World::new(store).await;
    for (pool, health) in
        [("model-inside", Health::Ready), ("model-inside", Health::Loading), ("shared", Health::Ready)]
    {
        let key = SecretKey::generate();
        let address = Some(format!("{pool}-{health:?}:8443"));
        world.ledger.enrol(Enrolment { address, ..samples::enrolment(&key, pool) }).await.unwrap();
        Node::of(&world, key).beat(&[("inside", health)], &[]).await;
    }

    let endpoints = world.node().await.beat(&[], &[]).await.endpoints;
    assert_eq!(
        endpoints["inside"].iter().map(|found| &found.address).collect::<Vec<_>>(),
        ["model-inside-Ready:8443"]
    );
    assert_eq!(world.ledger.fleet().await.unwrap().substrates["inside"], Health::Ready);
}

async fn enrolling_again_is_harmless_but_cannot_change_the_pool(store: Store) {
    let world = World::new(store).await;
    let node = world.node_in("shared").await;
    let mut claim = world.start(&node).await;

    world.ledger.enrol(samples::enrolment(&node.key, "shared")).await.unwrap();
    node.append(&mut claim, [result(Public)]).await.unwrap();
    assert!(matches!(
        world.ledger.enrol(samples::enrolment(&node.key, "other")).await,
        Err(Error::Invalid(_))
    ));
}
