//! Erasure on request and by retention.

use std::collections::BTreeSet;
use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{self, RunView};
use aedile_ledger::entry::Stop;
use aedile_ledger::{AuditApi, Batch, Digest, Entry, Event, Payload, Record, UserApi};
use memchr::memmem;

use crate::fixture::{ANSWER, ORG, World, eventually, object, stop};
use crate::samples::{resources, result, submission};
use crate::site::Store;

on_both_stores!(
    an_erasure_is_recorded_once_and_breaks_no_proof,
    an_unfinished_run_is_not_erased,
    the_operator_is_told_to_clear_the_answer_and_its_object_does_not_run_again,
    retention_erases_what_is_due_on_opening_and_nothing_else,
    many_interleaved_runs_leave_no_trace_and_their_rows_are_freed,
);

async fn an_erasure_is_recorded_once_and_breaks_no_proof(store: Store) {
    let world = World::new(store).await;
    let run = world.finish_a_run(&world.node().await).await;
    let (before, checkpoint) =
        (world.ledger.run(run, false).await.unwrap(), world.verify().await.unwrap().checkpoint);
    let mut material = vec![ANSWER.as_bytes().to_vec(), b"monthly fee".to_vec()];
    for payload in
        world.ledger.entries(run, 0, true).await.unwrap().into_iter().filter_map(|logged| logged.payload)
    {
        let salt = serde_json::to_value(payload).unwrap()["salt"].as_str().unwrap().to_owned();
        material.push(if store == Store::Sqlite { const_hex::decode(salt).unwrap() } else { salt.into() });
    }
    let found = async || {
        let contents = world.site.contents().await;
        material.iter().filter(|piece| memmem::find(&contents, piece).is_some()).count()
    };
    assert_eq!(found().await, 6);

    let erased = world.ledger.erase(run, "admin").await.unwrap();
    assert_eq!(found().await, 0);
    assert_eq!(erased, RunView { erased: true, entries: 9, revision: before.revision + 1, ..before });
    assert_eq!(world.ledger.erase(run, "another").await, Ok(erased.clone()));
    assert_eq!(world.ledger.run(run, true).await, Ok(erased));

    let proven = world.ledger.prove(run).await.unwrap().check(&world.key.verifier_key()).unwrap();
    assert_eq!(proven[8].entry.event, Event::Erased { by: Some("admin".into()) });
    assert_eq!(world.verify_since(&world.key, Some(&checkpoint)).await.unwrap().counts.erasures, 1);
}

async fn an_unfinished_run_is_not_erased(store: Store) {
    let world = World::new(store).await;
    let run = world.submit().await;

    let error = world.ledger.erase(run, "admin").await.unwrap_err();
    assert_eq!(error.to_string(), "the run is Pending, so it cannot be erased");
    assert!(world.ledger.entries(run, 0, true).await.unwrap()[0].payload.is_some());
}

async fn the_operator_is_told_to_clear_the_answer_and_its_object_does_not_run_again(store: Store) {
    let world = World::new(store).await;
    let (operator, node): (&dyn api::OperatorApi, _) = (&world.ledger, world.node().await);
    let run = operator.submit(object("shown")).await.unwrap().run;
    let done =
        Stop { detail: Some(1), status: Some(world.policy().await), ..Stop::new(Phase::Succeeded, Public) };
    node.append(&mut node.claim(1, &[]).await[0], [result(Public), Event::Stopped(done)]).await.unwrap();
    let shown = operator.changes(0, Duration::ZERO).await.unwrap();
    assert_eq!(shown.runs[0].answer.as_deref(), Some(ANSWER));

    let erased = world.ledger.erase(run, "admin").await.unwrap();
    assert_eq!((erased.erased, &erased.answer), (true, &None));
    assert_eq!(
        operator.changes(shown.cursor, Duration::ZERO).await.unwrap().runs,
        std::slice::from_ref(&erased)
    );
    assert_eq!(operator.submit(object("shown")).await, Ok(erased));
}

async fn retention_erases_what_is_due_on_opening_and_nothing_else(store: Store) {
    let world = World::new(store).await;
    world.publish_rules(&[ORG, "sales"], |rules| rules.retention_ms = Some(u64::MAX)).await;
    let (finished, open) = (world.finish_a_run(&world.node().await).await, world.submit().await);
    let elsewhere = world.ledger.submit(submission("sales")).await.unwrap().run;
    world.ledger.cancel(elsewhere, "admin").await.unwrap();
    let erased = async |world: &World| {
        let views = [finished, open, elsewhere].map(|run| world.ledger.run(run, false));
        futures::future::try_join_all(views).await.unwrap().iter().map(|view| view.erased).collect::<Vec<_>>()
    };
    let world = world.restart().await;
    assert_eq!(erased(&world).await, [false, false, false]);

    // The last retention goes on applying when its policies, and then the namespace, have gone.
    world.publish_rules(&[ORG, "sales"], |rules| rules.retention_ms = Some(0)).await;
    world.publish_rules(&[ORG, "sales"], |rules| *rules = Default::default()).await;
    world.publish(&resources(&["sales"])).await;
    let world = world.restart().await;
    assert_eq!(erased(&world).await, [true, false, false]);
    assert_eq!(
        world.ledger.entries(finished, 8, false).await.unwrap()[0].entry.event,
        Event::Erased { by: None }
    );

    world.ledger.cancel(open, "admin").await.unwrap();
    eventually(async || erased(&world).await == [true, true, false]).await;
    assert_eq!(world.verify().await.unwrap().counts.erasures, 2);
}

/// Thousands of payloads of mixed sizes, because deleting those would make SQLite move their neighbours.
async fn many_interleaved_runs_leave_no_trace_and_their_rows_are_freed(store: Store) {
    const RUNS: usize = 150;
    const PAYLOADS: u32 = 48;
    let random = |seed: usize| usize::from(Digest::leaf(&seed.to_be_bytes()).0[0]);
    let world = World::new(store).await;
    let node = world.node().await;
    futures::future::join_all((0..RUNS).map(|_| world.submit())).await;
    let claims = node.claim(RUNS as u32, &[]).await;
    for seq in 1..=PAYLOADS {
        let records = claims.iter().enumerate().map(|(number, claim)| {
            let text = format!("<run {number:03}>").repeat(1 + random(number * 100 + seq as usize));
            let event = if seq < PAYLOADS { result(Public) } else { stop(Phase::Failed, Public) };
            Record::new(Entry::of_run(ORG, claim.lease, seq, event), Payload::new(&text).ok()).unwrap()
        });
        node.api.append(Batch::sign(&node.key, ORG, records.collect())).await.unwrap();
    }
    let traces = async |world: &World| -> BTreeSet<usize> {
        let contents = world.site.contents().await;
        let numbers = memmem::find_iter(&contents, b"<run ").map(|at| &contents[at + 5..at + 8]);
        numbers.filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok()).collect()
    };

    let (gone, kept): (BTreeSet<_>, BTreeSet<_>) = (0..RUNS).partition(|number| random(*number) < 192);
    futures::future::try_join_all(
        gone.iter().map(|number| world.ledger.erase(claims[*number].lease.run, "admin")),
    )
    .await
    .unwrap();
    assert_eq!(traces(&world).await, kept);

    world.publish_rules(&[ORG], |rules| rules.retention_ms = Some(0)).await;
    let world = world.restart().await;
    eventually(async || traces(&world).await.is_empty()).await;
    assert!(world.site.number("SELECT count(*) FROM payloads").await < 3100);
    let run = world.finish_a_run(&world.node().await).await;
    assert!(
        world
            .ledger
            .entries(claims[0].lease.run, 0, true)
            .await
            .unwrap()
            .iter()
            .all(|logged| logged.payload.is_none())
    );
    assert_eq!(world.phase(run).await, Phase::Succeeded);
}
