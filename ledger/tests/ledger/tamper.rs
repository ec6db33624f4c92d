//! Each way of falsifying a log, and how `verify` names it.

use aedile_crds::Class::{Internal, Public, Restricted};
use aedile_ledger::api::{Cause, Lease};
use aedile_ledger::verify::{Fault, Problem, Report, Verifier};
use aedile_ledger::{Batch, Digest, Entry, Error, Event, Record, RunId, SecretKey, StepId, UserApi};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{ORG, World, with_outside_cleared_for};
use crate::samples::{inference, result};

/// Positions: 0 policy, 1 submitted, 2 enrolled, then entry N of the run at N + 2.
async fn one_run() -> (World, RunId) {
    let world = World::new().await;
    let run = world.finish_a_run(&world.node().await).await;
    (world, run)
}

fn row(position: u64) -> String {
    format!("id = (1 << 40) + {position}")
}

fn offline(world: &World, export: &[u8]) -> Result<Report, Fault> {
    let mut verifier = Verifier::new(world.key.verifier_key(), None);
    export.chunks(97).try_for_each(|piece| verifier.feed(piece))?;
    verifier.finish()
}

#[tokio::test]
async fn a_changed_entry_is_named_exactly_whatever_was_done_to_it() {
    for change in [
        "body = replace(body, 'inside', 'outside')",
        "body = replace(body, '\"seq\":5', '\"seq\":6')",
        "body = body || ' '",
        "body = replace(body, ',', char(10))",
        "body = x'ff00'",
        "body = ''",
        "leaf = x'00'",
    ] {
        let (world, run) = one_run().await;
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

#[tokio::test]
async fn an_entry_changed_along_with_its_hash_breaks_its_batchs_signature() {
    let (world, run) = one_run().await;
    let mut entry = world.ledger.entries(run, 5, false).await.unwrap().remove(0).entry;
    entry.time += 1;
    let body = serde_json::to_string(&entry).unwrap();
    world
        .sql(&format!(
            "UPDATE entries SET body = '{body}', leaf = x'{}' WHERE {}",
            Digest::leaf(body.as_bytes()),
            row(7)
        ))
        .await;

    let (step, problem) = (Some(StepId { run, seq: 4 }), Problem::BatchSignature { entries: 2 });
    assert_eq!(world.verify().await, Err(Fault { position: Some(6), step, problem }));
}

#[tokio::test]
async fn removed_reordered_and_cut_entries_are_named() {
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
        ("DELETE FROM entries WHERE id >= (1 << 40) + 8".into(), 8, Problem::Cut { size: 10 }),
        (
            format!("UPDATE entries SET signature = NULL WHERE {}", row(9)),
            8,
            Problem::BatchSignature { entries: 2 },
        ),
    ] {
        let (world, _) = one_run().await;
        world.sql(&change).await;
        let fault = world.verify().await.unwrap_err();
        assert_eq!((fault.position, fault.problem), (Some(position), problem), "{change}");
    }
}

#[tokio::test]
async fn validly_signed_entries_that_the_ledger_should_have_refused_are_named() {
    let world = World::new().await;
    let (node, other, old) = (world.node().await, world.node().await, world.policy().await);
    let finished = world.finish_a_run(&other).await;
    world.publish(&with_outside_cleared_for(Internal)).await;
    let (mut claim, policy) = (world.start(&node).await, world.policy().await);
    node.append(&mut claim, [result(Restricted)]).await.unwrap();
    let (export, position) = (world.export().await, world.size().await);
    let honest: String = export.split_inclusive('\n').take(1 + position as usize).collect();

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
        (&node.key, Entry::new(Event::Policy { rules: None, material: old }), Problem::WrongSigner),
    ] {
        let record = Record::new(entry.clone(), None).unwrap();
        let signature = hex::encode(&Batch::sign(signer, ORG, vec![record.clone()]).encode()[..64]);
        let place = serde_json::json!({
            "position": position, "step": entry.step(), "leaf": record.leaf(),
            "signer": signer.public(), "signature": signature,
        });
        let (place, body) = (place.to_string(), serde_json::to_string(&entry).unwrap());
        let forged = format!("{honest}{},\"entry\":{body}}}\n", place.trim_end_matches('}'));

        let expected = Fault { position: Some(position), step: entry.step(), problem };
        assert_eq!(offline(&world, forged.as_bytes()), Err(expected));
    }
}

#[tokio::test]
async fn no_byte_of_an_export_can_be_changed_added_or_cut_off() {
    let (world, _) = one_run().await;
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

#[tokio::test]
async fn another_ledgers_export_or_checkpoint_is_not_taken_for_ours() {
    let (ours, theirs) = (World::new().await, World::new().await);
    assert_eq!(offline(&ours, theirs.export().await.as_bytes()), Err(Problem::OtherLedger.into()));

    let mut verifier = Verifier::new(ours.key.verifier_key(), theirs.ledger.checkpoint(ORG).await.ok());
    assert_eq!(verifier.feed(ours.export().await.as_bytes()), Err(Problem::ForeignSince.into()));
}

#[tokio::test]
async fn a_changed_journal_is_not_handed_to_a_node_as_sound() {
    let world = World::new().await;
    let node = world.node().await;
    node.append(&mut world.start(&node).await, [result(Public), result(Restricted)]).await.unwrap();
    world.sql("UPDATE payloads SET json = replace(json, '4,200', '1')").await;
    world.sql("UPDATE entries SET body = replace(body, 'restricted', 'public') WHERE seq = 2").await;

    let claim = node.claim(1, &[]).await.remove(0);
    assert_eq!((claim.next, claim.journal.len()), (3, 2));
    assert!(claim.journal[1].entry().is_err());
}
