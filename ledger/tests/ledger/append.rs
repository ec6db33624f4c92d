//! What the ledger accepts from a node.

use aedile_crds::Class::{Internal, Public, Restricted};
use aedile_crds::Phase;
use aedile_ledger::api::{Cause, Refusal};
use aedile_ledger::entry::{MAX_PAYLOAD_BYTES, Stop};
use aedile_ledger::{Batch, Error, Event, MAX_BATCH_ENTRIES, Payload, SecretKey, UserApi};
use aedile_policies::{Permission, ToolFacts};

use crate::fixture::{ANSWER, ORG, World, records, stop, with_outside_cleared_for};
use crate::samples::{inference, label, result};
use crate::site::Store;

on_both_stores!(
    a_whole_run_is_recorded_counted_and_verified,
    decisions_that_break_the_policy_are_refused,
    a_class_cannot_fall,
    a_node_cannot_write_the_ledgers_own_events,
    a_refusal_names_every_offending_run_and_stores_nothing,
    a_batch_sent_again_after_a_lost_reply_adds_nothing,
    malformed_batches_are_refused_at_the_door,
    once_a_publish_has_answered_nothing_is_cleared_under_the_old_policy,
);

async fn a_whole_run_is_recorded_counted_and_verified(store: Store) {
    let world = World::new(store).await;
    let run = world.finish_a_run(&world.node().await).await;

    let view = world.ledger.run(run, true).await.unwrap();
    assert_eq!(
        (view.phase, view.class, view.answer.as_deref()),
        (Phase::Succeeded, Restricted, Some(ANSWER))
    );
    assert_eq!((view.steps, view.tool_calls, view.refusals, view.entries), (2, 1, 0, 8));
    let report = world.verify().await.unwrap();
    assert_eq!((report.checkpoint.size(), report.counts.runs, report.counts.decisions), (10, 1, 3));
}

async fn decisions_that_break_the_policy_are_refused(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let claim = world.start(&node).await;
    let facts = ToolFacts { tool: Some("file_write".into()), ..ToolFacts::default() };

    for event in [
        inference(policy, Restricted, "outside"),
        Event::Tool { policy, label: label(Public), facts, permission: Permission::Allowed },
        Event::Analysis { policy, label: label(Public), analyzer: "base".into() },
        Event::Stopped(Stop { status: Some(policy), ..Stop::new(Phase::Succeeded, Restricted) }),
        Event::Stopped(Stop { exposed: Some(policy), ..Stop::new(Phase::Succeeded, Restricted) }),
    ] {
        assert_eq!(node.refusal(&claim, event).await, Cause::DoesNotFollow);
    }
}

async fn a_class_cannot_fall(store: Store) {
    let world = World::new(store).await;
    let (node, policy) = (world.node().await, world.policy().await);
    let mut claim = world.start(&node).await;
    node.append(&mut claim, [result(Restricted)]).await.unwrap();

    assert_eq!(node.refusal(&claim, inference(policy, Public, "outside")).await, Cause::ClassFell);
    assert_eq!(node.refusal(&claim, stop(Phase::Succeeded, Internal)).await, Cause::ClassFell);
}

async fn a_node_cannot_write_the_ledgers_own_events(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let claim = world.start(&node).await;

    for event in [
        Event::Resumed { by: "node".into() },
        Event::Policy { rules: None, material: world.policy().await },
        stop(Phase::Cancelled, Public),
        stop(Phase::Running, Public),
    ] {
        assert_eq!(node.refusal(&claim, event).await, Cause::NotAllowed);
    }
}

async fn a_refusal_names_every_offending_run_and_stores_nothing(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    for _ in 0..4 {
        world.submit().await;
    }
    let mut claims = node.claim(4, &[]).await;
    claims[1].next = 5;
    claims[2].lease.fence = 9;
    claims[3].namespace = "other".into();
    let size = world.size().await;

    let all = claims.iter().flat_map(|claim| records(claim, [result(Public), result(Public)])).collect();
    let refusal = |index: usize, seq, cause| Refusal { run: claims[index].lease.run, seq, cause };
    assert_eq!(
        node.api.append(Batch::sign(&node.key, ORG, all)).await,
        Err(Error::Refused(vec![
            refusal(1, 5, Cause::OutOfSequence { expected: 1 }),
            refusal(2, 1, Cause::LeaseLost),
            refusal(3, 1, Cause::WrongNamespace),
        ]))
    );
    assert_eq!(world.size().await, size);
    assert_eq!(node.append(&mut claims[0], [result(Public)]).await.unwrap().first(), size);
}

async fn a_batch_sent_again_after_a_lost_reply_adds_nothing(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let claim = world.start(&node).await;
    let first =
        records(&claim, [inference(world.policy().await, Public, "outside"), stop(Phase::Held, Public)]);
    let batch = Batch::sign(&node.key, ORG, first.clone());

    let (receipt, racing) = tokio::join!(node.api.append(batch.clone()), node.api.append(batch.clone()));
    assert_eq!(receipt, racing);
    assert!(receipt.as_ref().unwrap().covers(&batch));

    // By now the lease is gone, the policy is another, and the ledger has restarted.
    world.publish(&with_outside_cleared_for(Internal)).await;
    let world = world.restart().await;
    let (api, size) = (world.ledger.node(node.key.public()), world.size().await);
    assert_eq!(api.append(Batch::decode(&batch.encode()).unwrap()).await, receipt);
    assert_eq!(world.size().await, size);

    let other_ending = records(&claim, [result(Public), result(Public)]).remove(1);
    let lookalike = Batch::sign(&node.key, ORG, vec![first[0].clone(), other_ending]);
    assert!(matches!(api.append(lookalike).await, Err(Error::Refused(_))));
}

async fn malformed_batches_are_refused_at_the_door(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let good = records(&world.start(&node).await, [result(Public)]);
    let edited = |from: &str, to: &str| {
        let json = serde_json::to_string(&good).unwrap();
        assert!(json.contains(from));
        Batch::sign(&node.key, ORG, serde_json::from_str(&json.replacen(from, to, 1)).unwrap())
    };
    let sent = |key: &SecretKey, from: &str, to: &str| {
        let mut bytes = Batch::sign(key, ORG, good.clone()).encode();
        let at = memchr::memmem::find(&bytes, from.as_bytes()).unwrap();
        bytes[at..][..to.len()].copy_from_slice(to.as_bytes());
        Batch::decode(&bytes).unwrap()
    };

    for (batch, complaint) in [
        (sent(&SecretKey::generate(), "", ""), "not signed"),
        (sent(&node.key, r#""time":1"#, r#""time":2"#), "not signed"),
        (Batch::sign(&SecretKey::generate(), ORG, good.clone()), "not signed"),
        (Batch::sign(&node.key, ORG, Vec::new()), "from 1 to"),
        (Batch::sign(&node.key, ORG, vec![good[0].clone(); MAX_BATCH_ENTRIES + 1]), "from 1 to"),
        (edited(r#"\"v\":1,"#, &" ".repeat(1 << 20)), "the limit is 1048576"),
        (edited("4,200", "9,200"), "does not match"),
        (edited(r#""payload":{"#, r#""dropped":{"#), "without its payload"),
        (edited(r#"\"v\":1,"#, r#"\"v\":1,\n"#), "one line"),
        (edited(r#"\"v\":1,"#, r#"\"v\":2,"#), "newer release"),
        (edited(r#"\"v\":1,"#, r#"\"v\":1,\"note\":\"text\","#), "not an entry"),
    ] {
        let error = node.api.append(batch).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    assert!(matches!(Payload::new(&"x".repeat(MAX_PAYLOAD_BYTES)), Err(Error::TooLarge { .. })));
}

async fn once_a_publish_has_answered_nothing_is_cleared_under_the_old_policy(store: Store) {
    let world = World::new(store).await;
    let publisher = world.twin().await;
    let old = world.policy().await;
    let (progress, mut appended) = tokio::sync::mpsc::channel(1);

    let mut writers = Vec::new();
    for _ in 0..8 {
        let (node, progress) = (world.node().await, progress.clone());
        let mut claim = world.start(&node).await;
        writers.push(async move {
            let mut last = None;
            loop {
                match node.append(&mut claim, [inference(old, Public, "outside")]).await {
                    Ok(receipt) => last = Some(receipt.first()),
                    Err(error) => return (last, error),
                }
                // This bounds the load, so that the other process is sure to get the write lock.
                let _ = progress.send(()).await;
            }
        });
    }
    let writers: Vec<_> = writers.into_iter().map(tokio::spawn).collect();
    for _ in 0..100 {
        appended.recv().await;
    }
    let keep_writing = async {
        for _ in 0..100 {
            appended.recv().await;
        }
    };
    let resources = with_outside_cleared_for(Internal);
    drop(progress);
    tokio::join!(publisher.publish(&resources), keep_writing);
    drop(appended);

    let superseded_at = world.ledger.in_force(ORG).await.unwrap().position;
    for writer in writers {
        let (last, error) = writer.await.unwrap();
        assert!(last < Some(superseded_at));
        assert!(matches!(error, Error::Refused(refusals) if refusals[0].cause == Cause::SupersededPolicy));
    }
    assert!(world.verify().await.unwrap().counts.decisions >= 100);
}
