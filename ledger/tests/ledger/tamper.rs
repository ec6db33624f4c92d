//! Each way of falsifying a log, and how `verify` names it.

use aedile_crds::Class::{Internal, Public, Restricted};
use aedile_ledger::api::{Cause, Lease};
use aedile_ledger::verify::{Fault, Problem, Verifier};
use aedile_ledger::{Digest, Entry, Error, Event, RunId, SecretKey, StepId, UserApi};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{ORG, World, forge, offline, with_outside_cleared_for};
use crate::samples::{inference, result};
use crate::site::Store;

on_both_stores!(
    a_changed_entry_is_named_exactly_whatever_was_done_to_it,
    an_entry_changed_along_with_its_hash_breaks_its_batchs_signature,
    removed_reordered_and_cut_entries_are_named,
    validly_signed_entries_that_the_ledger_should_have_refused_are_named,
    no_byte_of_an_export_can_be_changed_added_or_cut_off,
    another_ledgers_export_or_checkpoint_is_not_taken_for_ours,
    a_changed_journal_is_not_handed_to_a_node_as_sound,
);

/// Positions: 0 policy, 1 submitted, 2 enrolled, then entry N of the run at N + 2.
async fn one_run(store: Store) -> (World, RunId) {
    let world = World::new(store).await;
    let run = world.finish_a_run(&world.node().await).await;
    (world, run)
}

fn row(position: u64) -> String {
    format!("id = {}", (1 << 40) + position)
}

async fn a_changed_entry_is_named_exactly_whatever_was_done_to_it(store: Store) {
    for change in [
        "body = replace(body, 'inside', 'outside')",
        "body = replace(body, '\"seq\":5', '\"seq\":6')",
        "body = body || ' '",
        "body = replace(body, ',', '\n')",
        &format!("body = {}", store.blob("ff00")),
        "body = ''",
        &format!("leaf = {}", store.blob("00")),
    ] {
        let (world, run) = one_run(store).await;
        let world = world.restart().await;
        world.sql(&format!("UPDATE entries SET {change} WHERE {}", row(7))).await;

        let fault = world.verify().await.unwrap_err();
        assert_eq!(
            fault.to_string(),
            format!("entry 7 ({run}:5): it was changed after it was stored"),
            "{change}"
        );
        assert!(matches!(world.ledger.entries(run, 0, false).await, Err(Error::Unusable(_))));
    }
}

async fn an_entry_changed_along_with_its_hash_breaks_its_batchs_signature(store: Store) {
    let (world, run) = one_run(store).await;
    let mut entry = world.ledger.entries(run, 5, false).await.unwrap().remove(0).entry;
    entry.time += 1;
    let body = serde_json::to_string(&entry).unwrap();
    world
        .sql(&format!(
            "UPDATE entries SET body = '{body}', leaf = {} WHERE {}",
            store.blob(&Digest::leaf(body.as_bytes()).to_string()),
            row(7)
        ))
        .await;

    let (step, problem) = (Some(StepId { run, seq: 4 }), Problem::BatchSignature { entries: 2 });
    assert_eq!(world.verify().await, Err(Fault { position: Some(6), step, problem }));
}

async fn removed_reordered_and_cut_entries_are_named(store: Store) {
    let swap = format!(
        "UPDATE entries SET id = 0 WHERE {}; UPDATE entries SET {} WHERE {}; UPDATE entries SET {} WHERE id = 0",
        row(3),
        row(3),
        row(4),
        row(4)
    );
    for (change, position, problem) in [
        (format!("DELETE FROM entries WHERE {}", row(4)), 4, Problem::Missing),
        (swap, 3, Problem::BatchSignature { entries: 3 }),
        (format!("DELETE FROM entries WHERE {} OR {}", row(8), row(9)), 8, Problem::Cut { size: 10 }),
        (
            format!("UPDATE entries SET signature = NULL WHERE {}", row(9)),
            8,
            Problem::BatchSignature { entries: 2 },
        ),
    ] {
        let (world, _) = one_run(store).await;
        world.sql(&change).await;
        let fault = world.verify().await.unwrap_err();
        assert_eq!((fault.position, fault.problem), (Some(position), problem), "{change}");
    }
}

async fn validly_signed_entries_that_the_ledger_should_have_refused_are_named(store: Store) {
    let world = World::new(store).await;
    let (node, other, old) = (world.node().await, world.node().await, world.policy().await);
    let finished = world.finish_a_run(&other).await;
    world.publish(&with_outside_cleared_for(Internal)).await;
    let (mut claim, policy) = (world.start(&node).await, world.policy().await);
    node.append(&mut claim, [result(Restricted)]).await.unwrap();
    let (export, position) = (world.export().await, world.size().await);
    let honest = (export.as_str(), position);

    let next = |event| Entry::of_run(ORG, claim.lease, 2, event);
    let breach = Problem::Breach;
    for (signer, entry, problem) in [
        (&node.key, next(inference(policy, Restricted, "outside")), breach(Cause::DoesNotFollow)),
        (&node.key, next(inference(old, Restricted, "inside")), breach(Cause::SupersededPolicy)),
        (&node.key, next(inference(policy, Public, "outside")), breach(Cause::ClassFell)),
        (
            &node.key,
            Entry { seq: Some(3), ..next(result(Public)) },
            breach(Cause::OutOfSequence { expected: 2 }),
        ),
        (&node.key, Entry { fence: Some(0), ..next(result(Public)) }, breach(Cause::LeaseLost)),
        (&other.key, next(result(Public)), breach(Cause::LeaseLost)),
        (
            &node.key,
            Entry::of_run(ORG, Lease { run: finished, fence: 2 }, 8, result(Public)),
            Problem::NoOpenRun,
        ),
        (&SecretKey::generate(), next(result(Public)), Problem::WrongSigner),
        (&world.key, Entry { fence: None, ..next(Event::Erased { by: None }) }, breach(Cause::NotAllowed)),
        (
            &node.key,
            Entry::of_run(ORG, Lease { run: finished, fence: 2 }, 8, Event::Erased { by: None }),
            Problem::NoOpenRun,
        ),
        (&world.key, Entry::new(Event::Rotated { key: node.key.public() }), Problem::WrongSigner),
        (&node.key, Entry::new(Event::Policy { rules: None, material: old }), Problem::WrongSigner),
    ] {
        let forged = forge(honest, signer, &entry);
        let expected = Fault { position: Some(position), step: entry.step(), problem };
        assert_eq!(offline(&world, forged.as_bytes()), Err(expected));
    }
}

async fn no_byte_of_an_export_can_be_changed_added_or_cut_off(store: Store) {
    let (world, _) = one_run(store).await;
    let export = world.export().await.into_bytes();
    assert_eq!(offline(&world, &export), world.verify().await);

    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let edits = (0..export.len(), 1..=u8::MAX);
    let result = TestRunner::new(config).run(&edits, |(at, byte)| {
        let (mut changed, mut longer) = (export.clone(), export.clone());
        changed[at] ^= byte;
        longer.insert(at, byte);
        for bad in [&changed, &longer, &export[..at]] {
            prop_assert!(offline(&world, bad).is_err());
        }
        Ok(())
    });
    result.unwrap();
}

async fn another_ledgers_export_or_checkpoint_is_not_taken_for_ours(store: Store) {
    let (ours, theirs) = (World::new(store).await, World::new(store).await);
    assert_eq!(offline(&ours, theirs.export().await.as_bytes()), Err(Problem::OtherLedger.into()));

    let mut verifier = Verifier::new(ours.key.verifier_key(), theirs.ledger.checkpoint(ORG).await.ok());
    assert_eq!(verifier.feed(ours.export().await.as_bytes()), Err(Problem::ForeignSince.into()));
}

async fn a_changed_journal_is_not_handed_to_a_node_as_sound(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    node.append(&mut world.start(&node).await, [result(Public), result(Restricted)]).await.unwrap();
    world.sql("UPDATE payloads SET json = replace(json, '4,200', '1')").await;
    world.sql("UPDATE entries SET body = replace(body, 'restricted', 'public') WHERE seq = 2").await;

    let claim = node.claim(1, &[]).await.remove(0);
    assert_eq!((claim.next, claim.journal.len()), (3, 2));
    assert!(claim.journal[1].entry().is_err());
}
