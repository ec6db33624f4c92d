//! Calls through the gateway.

use aedile_crds::Class::{Internal, Public, Restricted};
use aedile_crds::OnUnavailable;
use aedile_ledger::api::{Cause, Quota, RunFilter, UsageFilter};
use aedile_ledger::entry::{Call, Failure, Served, Usage};
use aedile_ledger::verify::Problem;
use aedile_ledger::{Batch, Entry, Error, Event, Record, RunId, SecretKey, UserApi};
use aedile_policies::{Form, Placement};

use crate::fixture::{Node, ORG, World, forge, offline};
use crate::samples::{call, label, result, served};
use crate::site::Store;

on_both_stores!(
    a_call_is_two_entries_and_no_run_and_a_resend_adds_nothing,
    the_ledger_and_verify_refuse_the_same_calls,
    a_call_has_each_entry_once_and_only_in_its_pools_namespaces,
    calls_reserve_and_settle_the_quota,
);

fn batch(node: &Node, entries: impl IntoIterator<Item = (RunId, Event)>) -> Batch {
    let record = |(id, event)| Record::new(Entry::of_call(ORG, id, event), None).unwrap();
    Batch::sign(&node.key, ORG, entries.into_iter().map(record).collect())
}

async fn send(node: &Node, id: RunId, event: Event) -> Result<(), Cause> {
    match node.api.append(batch(node, [(id, event)])).await {
        Err(Error::Refused(refusals)) => Err(refusals[0].cause),
        Err(error) => panic!("{error}"),
        Ok(_) => Ok(()),
    }
}

fn decided(call: &Call) -> Event {
    Event::Call(Box::new(call.clone()))
}

async fn a_call_is_two_entries_and_no_run_and_a_resend_adds_nothing(store: Store) {
    let world = World::new(store).await;
    let (node, id) = (world.node().await, RunId::call());
    let call = call(world.policy().await, Public, "outside");
    for event in [decided(&call), Event::Served(served(&call, Some(Usage { input: 900, output: 7 })))] {
        let batch = batch(&node, [(id, event)]);
        let (first, again) = tokio::join!(node.api.append(batch.clone()), node.api.append(batch.clone()));
        assert_eq!(first.as_ref().unwrap(), &again.unwrap());
        assert_eq!(first, node.api.append(batch).await);
    }
    let entries = world.ledger.entries(id, 0, true).await.unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|logged| logged.entry.event.kind())), ["call", "served"]);
    assert!(matches!(world.ledger.entries(RunId::call(), 0, false).await, Err(Error::UnknownRun(_))));
    assert_eq!(world.ledger.runs(RunFilter::default()).await.unwrap(), []);
    let row = world.ledger.usage(UsageFilter::default()).await.unwrap().rows.remove(0);
    assert_eq!((row.spender, row.requests, row.input, row.output), (call.by, 1, 900, 7));
    let counts = world.verify().await.unwrap().counts;
    assert_eq!((counts.calls, counts.decisions, counts.runs, counts.nodes), (1, 1, 0, 1));
}

async fn the_ledger_and_verify_refuse_the_same_calls(store: Store) {
    let world = World::new(store).await;
    let (node, old) = (world.node().await, world.policy().await);
    let redacting = |rules: &mut aedile_policies::Rules| {
        rules.placement.get_mut(&Restricted).unwrap().on_unavailable = OnUnavailable::Redact;
    };
    world.publish_rules(&[ORG], redacting).await;
    let policy = world.policy().await;
    let redacted = |original| {
        let mut call = Call { original: Some(original), ..call(policy, Public, "outside") };
        call.facts.form = Form::Redacted;
        decided(&call)
    };
    let mut found = label(Public);
    found.add_finding("base#0", Restricted, false);
    send(&node, RunId::call(), redacted(found.clone())).await.unwrap();

    let (export, size) = (world.export().await, world.size().await);
    let verdict = |signer, entry| {
        offline(&world, forge((&export, size), signer, &entry).as_bytes()).unwrap_err().problem
    };
    for (event, cause) in [
        (decided(&call(policy, Restricted, "outside")), Cause::DoesNotFollow),
        (decided(&call(old, Public, "outside")), Cause::SupersededPolicy),
        (redacted(label(Internal)), Cause::ClassFell),
        (redacted(aedile_policies::Label { sealed: true, ..found }), Cause::ClassFell),
        (Event::Analysis { policy, label: label(Public), analyzer: "none".into() }, Cause::DoesNotFollow),
        (Event::Resumed { by: "ada".into() }, Cause::NotAllowed),
        (result(Public), Cause::NotAllowed),
    ] {
        assert_eq!(send(&node, RunId::call(), event.clone()).await, Err(cause));
        assert_eq!(verdict(&node.key, Entry::of_call(ORG, RunId::call(), event)), Problem::Breach(cause));
    }
    let (stranger, sound) = (SecretKey::generate(), decided(&call(policy, Public, "outside")));
    assert_eq!(verdict(&stranger, Entry::of_call(ORG, RunId::call(), sound)), Problem::WrongSigner);
}

async fn a_call_has_each_entry_once_and_only_in_its_pools_namespaces(store: Store) {
    let world = World::new(store).await;
    let (node, id, policy) = (world.node().await, RunId::call(), world.policy().await);
    let fresh = || call(policy, Public, "outside");
    let end = |usage| Event::Served(served(&fresh(), usage));
    assert_eq!(send(&node, id, end(None)).await, Err(Cause::OutOfSequence { expected: 0 }));
    node.api.append(batch(&node, [(id, decided(&fresh())), (id, end(None))])).await.unwrap();
    for again in [decided(&fresh()), end(Some(Usage::default()))] {
        assert_eq!(send(&node, id, again).await, Err(Cause::OutOfSequence { expected: 2 }));
    }
    assert_eq!(send(&node, world.submit().await, end(None)).await, Err(Cause::LeaseLost));
    let elsewhere = world.node_in("other").await;
    assert_eq!(send(&elsewhere, RunId::call(), decided(&fresh())).await, Err(Cause::WrongPool));

    let absurd = Some(Usage { input: u64::MAX, output: u64::MAX });
    for id in [RunId::call(), RunId::call()] {
        node.api.append(batch(&node, [(id, decided(&fresh())), (id, end(absurd))])).await.unwrap();
    }
    world.verify().await.unwrap();
}

async fn calls_reserve_and_settle_the_quota(store: Store) {
    let world = World::new(store).await;
    world.publish_rules(&[ORG], |rules| rules.limits.tokens_per_day = Some(3000)).await;
    let (one, other) = (world.node().await, world.twin().await.node().await);
    let placed = call(world.policy().await, Public, "outside");
    let quota = |refused| match refused {
        Err(Cause::OverQuota { quota, .. }) => quota,
        other => panic!("{other:?}"),
    };
    let ids = [RunId::call(), RunId::call()];
    send(&one, ids[0], decided(&placed)).await.unwrap();
    send(&other, ids[1], decided(&placed)).await.unwrap();
    assert_eq!(quota(send(&one, RunId::call(), decided(&placed)).await), Quota::TokensPerDay);
    let mut unplaced = call(placed.policy, Restricted, "inside");
    (unplaced.facts.health, unplaced.placement) =
        (Default::default(), Placement::Queue(vec!["inside".into()]));
    send(&one, RunId::call(), decided(&unplaced)).await.unwrap();

    for (id, failure) in ids.into_iter().zip([Failure::Unreachable, Failure::Abandoned]) {
        send(&one, id, Event::Served(Served { failure: Some(failure), ..served(&placed, None) }))
            .await
            .unwrap();
    }
    assert_eq!(world.ledger.usage(UsageFilter::default()).await.unwrap().quotas[0].used, 1400);

    // The minute began with the first call, or begins again with one of these.
    world.publish_rules(&[ORG], |rules| rules.limits.requests_per_minute = Some(2)).await;
    let placed = call(world.policy().await, Public, "outside");
    let three = batch(&one, [(); 3].map(|()| (RunId::call(), decided(&placed))));
    let Err(Error::Refused(refusals)) = one.api.append(three).await else { panic!() };
    assert_eq!(quota(Err(refusals[0].cause)), Quota::RequestsPerMinute);
}
