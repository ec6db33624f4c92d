//! Going on from a database that is behind its anchor.

use aedile_crds::Class::{Internal, Public};
use aedile_crds::Phase;
use aedile_ledger::api::Cause;
use aedile_ledger::entry::Recovery;
use aedile_ledger::verify::{Problem, verify};
use aedile_ledger::{AuditApi, Entry, Error, Event, Reason, UserApi};

use crate::fixture::{ANSWER, Node, ORG, World, eventually, forge, offline, with_outside_cleared_for};
use crate::samples::{resources, result, submission, tool};
use crate::site::Store;

on_both_stores!(
    a_new_log_cites_the_old_and_no_open_run_goes_on,
    the_new_log_has_the_policy_that_was_last_published_and_other_replicas_follow,
    no_origin_is_used_twice_whatever_is_restored_or_lost,
    a_rollback_cannot_pass_for_a_recovery,
);

async fn a_new_log_cites_the_old_and_no_open_run_goes_on(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let finished = world.finish_a_run(&node).await;
    let (mut running, pending) = (world.start(&node).await, world.submit().await);
    let survives = world.ledger.checkpoint(ORG).await.unwrap();
    let on = |world: &World| Node::of(world, node.key.clone());
    let world = world.backed_up().await;
    on(&world).append(&mut running.clone(), [tool(world.policy().await, Public)]).await.unwrap();
    let lost = world.ledger.checkpoint(ORG).await.unwrap();
    let world = world.restored().await;
    assert_eq!(on(&world).append(&mut running, [result(Public)]).await, Err(Error::Diverged(ORG.into())));

    let recovered = world.ledger.recover(ORG, "admin").await.unwrap();
    assert_eq!(recovered.cancelled, [running.lease.run, pending]);
    assert_eq!(recovered.checkpoint.origin(), format!("{}/1", lost.origin()));
    assert_eq!(world.ledger.run(pending, false).await.unwrap().reason, Some(Reason::Recovered));
    assert_eq!(on(&world).refusal(&running, result(Public)).await, Cause::LeaseLost);
    assert!(on(&world).claim(9, &[]).await.is_empty());
    world.finish_a_run(&on(&world)).await;

    let world = world.restart().await;
    let recovery = Recovery { by: "admin".into(), lost: lost.clone(), kept: Some(survives.clone()) };
    assert_eq!(world.verify().await.unwrap().recovery, Some(recovery));
    assert_eq!(world.verify_since(&world.key, Some(&lost)).await, Err(Problem::OtherGeneration.into()));
    assert!(matches!(world.ledger.recover(ORG, "admin").await, Err(Error::Invalid(_))));

    let key = world.key.verifier_key();
    let old =
        async |since| verify(world.ledger.export_closed(ORG, 0).await.unwrap(), &key, since).await.unwrap();
    assert_eq!(old(None).await.map(|report| (report.checkpoint, report.closed)), Ok((survives, true)));
    assert_eq!(old(Some(&lost)).await.unwrap_err().problem, Problem::Cut { size: lost.size() });

    assert_eq!(world.ledger.run(finished, true).await.unwrap().answer.as_deref(), Some(ANSWER));
    world.ledger.erase(finished, "admin").await.unwrap();
    let proof = world.ledger.prove(finished).await.unwrap();
    assert_eq!((proof.logs.len(), proof.check(&key).unwrap().len()), (2, 9));
    world.verify().await.unwrap();
}

async fn the_new_log_has_the_policy_that_was_last_published_and_other_replicas_follow(store: Store) {
    let world = World::new(store).await.backed_up().await;
    world.submit().await;
    let world = world.restored().await;
    let twin = world.twin().await;
    let published = world.publish(&with_outside_cleared_for(Internal)).await;
    assert_eq!(world.publish(&with_outside_cleared_for(Internal)).await, published);

    world.ledger.recover(ORG, "admin").await.unwrap();
    let Event::Policy { rules: Some(rules), .. } = world.ledger.in_force(ORG).await.unwrap().entry.event
    else {
        panic!("there is no policy");
    };
    assert_eq!(rules.substrates["outside"].max_class, Internal);
    let size = world.size().await;
    assert_eq!(
        (world.publish(&with_outside_cleared_for(Internal)).await.diverged, world.size().await),
        (vec![], size)
    );
    eventually(async || twin.ledger.submit(submission(ORG)).await.is_ok()).await;
    twin.verify().await.unwrap();
}

async fn no_origin_is_used_twice_whatever_is_restored_or_lost(store: Store) {
    let mut world = World::new(store).await.backed_up().await;
    for generation in 1..=2 {
        world.submit().await;
        world = world.restored().await;
        world.verify().await.unwrap_err();
        assert_eq!(world.ledger.recover(ORG, "admin").await.unwrap().checkpoint.generation(), generation);
    }
    assert_eq!(world.ledger.organisations().await.unwrap()[0].closed, [0]);

    world.ledger.close().await.unwrap();
    world.site.wipe().await;
    let world = world.twin().await;
    world.publish(&resources(&[ORG])).await;
    let recovered = world.ledger.recover(ORG, "admin").await.unwrap();
    assert_eq!((recovered.checkpoint.generation(), recovered.kept), (3, None));
    let run = world.finish_a_run(&world.node().await).await;
    assert_eq!(world.phase(run).await, Phase::Succeeded);
    world.verify().await.unwrap();
}

async fn a_rollback_cannot_pass_for_a_recovery(store: Store) {
    let world = World::new(store).await.backed_up().await;
    world.submit().await;
    let (export, lost) = (world.export().await, world.ledger.checkpoint(ORG).await.unwrap());
    let late = Entry::new(Event::Recovered(Box::new(Recovery { by: "admin".into(), lost, kept: None })));
    let forged = forge((&export, 2), &world.key, &late);
    assert_eq!(offline(&world, forged.as_bytes()).unwrap_err().problem, Problem::MisplacedRecovery);

    let world = world.restored().await;
    world.sql("UPDATE logs SET generation = 1").await;
    let world = world.restart().await;
    assert_eq!(world.ledger.submit(submission(ORG)).await.unwrap_err(), Error::Diverged(ORG.into()));
    assert_eq!(world.verify().await.unwrap_err().problem, Problem::MisplacedRecovery);
}
