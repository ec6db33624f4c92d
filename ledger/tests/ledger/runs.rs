//! What users and the operator can do with runs.

use std::collections::HashSet;
use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{self, Cause, MAX_WAIT, RunFilter, Submission};
use aedile_ledger::entry::{Answer, Stop};
use aedile_ledger::{Error, Event, UserApi};

use crate::fixture::{ANSWER, ORG, World, object, stop};
use crate::samples::{self, result, submission};
use crate::site::Store;

on_both_stores!(
    a_key_starts_one_run_for_one_caller_and_one_request,
    an_unknown_agent_is_answered_with_those_that_exist,
    a_full_backlog_refuses_its_own_organisation_until_there_is_room,
    held_runs_are_resumed_and_waiting_runs_answered,
    cancelling_ends_the_lease_and_is_recorded_once,
    material_is_only_for_those_with_the_right_to_payloads,
    lists_are_paged_newest_first_within_a_namespace,
    lists_are_filtered_by_phase_and_agent,
    every_mix_of_filters_lists_the_runs_that_match,
    the_feed_misses_nothing_that_two_replicas_write_at_once,
    waiting_ends_with_a_change_or_with_the_run_as_it_is,
    the_feed_has_run_objects_and_only_answers_cleared_for_status,
);

async fn a_key_starts_one_run_for_one_caller_and_one_request(store: Store) {
    let world = World::new(store).await;
    let keyed = || Submission { key: Some("k".into()), ..submission(ORG) };

    let views = futures::future::try_join_all((0..20).map(|_| world.ledger.submit(keyed()))).await.unwrap();
    let run = views[0].run;
    assert!(views.iter().all(|view| view.run == run));
    let changed = world.ledger.submit(Submission { message: "Another".into(), ..keyed() }).await;
    assert_eq!(changed.unwrap_err(), Error::KeyReused(run));
    assert_ne!(world.ledger.submit(Submission { by: "another".into(), ..keyed() }).await.unwrap().run, run);

    world.publish(&samples::resources(&[])).await;
    assert_eq!(world.ledger.submit(keyed()).await.unwrap().run, run);
}

async fn an_unknown_agent_is_answered_with_those_that_exist(store: Store) {
    let world = World::new(store).await;
    let error =
        world.ledger.submit(Submission { agent: "reviwer".into(), ..submission(ORG) }).await.unwrap_err();
    assert_eq!(error.to_string(), r#"there is no agent "reviwer" in the namespace "legal"; it has reviewer"#);
    let workflow = Submission { agent: "workflow/fees".into(), ..submission(ORG) };
    let error = world.ledger.submit(workflow).await.unwrap_err();
    assert_eq!(error.to_string(), r#"there is no workflow "fees" in the namespace "legal"; it has reviewer"#);
}

async fn a_full_backlog_refuses_its_own_organisation_until_there_is_room(store: Store) {
    let world = World::with(store, |config| config.max_pending = 2).await;
    world.publish(&samples::resources(&[ORG, "other"])).await;
    let (first, _) = (world.submit().await, world.submit().await);

    assert!(world.ledger.submit(submission(ORG)).await.unwrap_err().is_retryable());
    world.ledger.cancel(first, "admin").await.unwrap();
    world.submit().await;
    world.node().await.claim(1, &[]).await;
    world.submit().await;
    assert_eq!(world.ledger.submit(submission(ORG)).await.unwrap_err(), Error::Backlog { pending: 2 });
    world.ledger.submit(submission("other")).await.unwrap();
}

async fn held_runs_are_resumed_and_waiting_runs_answered(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let mut claim = world.start(&node).await;
    let run = claim.lease.run;

    node.append(&mut claim, [stop(Phase::Held, Public)]).await.unwrap();
    assert!(node.claim(1, &[]).await.is_empty());
    let error = world.ledger.answer(run, Answer::Done, "admin").await.unwrap_err();
    assert_eq!(error.to_string(), "the run is Held, so it cannot be answered");
    world.ledger.resume(run, "admin").await.unwrap();
    world.ledger.resume(run, "admin").await.unwrap();

    claim = node.claim(1, &[]).await.remove(0);
    node.append(&mut claim, [stop(Phase::Waiting, Public)]).await.unwrap();
    assert!(matches!(world.ledger.resume(run, "admin").await, Err(Error::WrongPhase { .. })));
    world.ledger.answer(run, Answer::Redo, "admin").await.unwrap();

    let journal = node.claim(1, &[]).await.remove(0).journal;
    let kinds: Vec<_> = journal.iter().map(|record| record.entry().unwrap().event.kind()).collect();
    assert_eq!(kinds, ["submitted", "stopped", "resumed", "stopped", "answered"]);
    world.verify().await.unwrap();
}

async fn cancelling_ends_the_lease_and_is_recorded_once(store: Store) {
    let world = World::new(store).await;
    let node = world.node().await;
    let claim = world.start(&node).await;

    let cancelled = world.ledger.cancel(claim.lease.run, "admin").await.unwrap();
    assert_eq!(cancelled.phase, Phase::Cancelled);
    assert_eq!(world.ledger.cancel(claim.lease.run, "admin").await.unwrap(), cancelled);
    assert_eq!(node.refusal(&claim, result(Public)).await, Cause::LeaseLost);
    assert_eq!(node.beat(&[], &[claim.lease]).await.lost, [claim.lease]);
    world.verify().await.unwrap();
}

async fn material_is_only_for_those_with_the_right_to_payloads(store: Store) {
    let world = World::new(store).await;
    let run = world.finish_a_run(&world.node().await).await;

    let entries = serde_json::to_string(&world.ledger.entries(run, 0, false).await.unwrap()).unwrap();
    let views =
        (world.ledger.run(run, false).await.unwrap(), world.ledger.runs(RunFilter::default()).await.unwrap());
    for shown in [entries, serde_json::to_string(&views).unwrap(), world.export().await] {
        for material in [ANSWER, "monthly fee", "You answer", "Nightjar", "127.0.0.1"] {
            assert!(!shown.contains(material), "{material}");
        }
    }
    let with_payloads = world.ledger.entries(run, 6, true).await.unwrap();
    assert_eq!(with_payloads[0].payload.as_ref().unwrap().text().as_deref(), Some(ANSWER));
}

async fn lists_are_paged_newest_first_within_a_namespace(store: Store) {
    let world = World::new(store).await;
    world.publish(&samples::resources(&[ORG, "other"])).await;
    let runs = [world.submit().await, world.submit().await, world.submit().await];
    world.ledger.submit(submission("other")).await.unwrap();

    let page = async |before| -> Vec<_> {
        let filter =
            RunFilter { namespace: Some(ORG.into()), before, limit: Some(2), ..RunFilter::default() };
        world.ledger.runs(filter).await.unwrap().iter().map(|view| view.run).collect()
    };
    assert_eq!(page(None).await, [runs[2], runs[1]]);
    assert_eq!(page(Some(runs[1])).await, [runs[0]]);
}

/// Each mix names an index, and SQLite refuses one that does not fit.
async fn every_mix_of_filters_lists_the_runs_that_match(store: Store) {
    let world = World::new(store).await;
    world.publish(&samples::resources(&[ORG, "other"])).await;
    let node = world.node().await;
    world.finish_a_run(&node).await;
    let mut parent = world.start(&node).await;
    node.spawn(&mut parent, Public, Default::default()).await;
    world.ledger.submit(submission("other")).await.unwrap();
    for name in ["wanted", "another"] {
        api::OperatorApi::submit(&world.ledger, object(name)).await.unwrap();
    }
    let all = world.ledger.runs(RunFilter::default()).await.unwrap();
    assert_eq!(all.len(), 6);

    for phase in [None, Some(Phase::Pending), Some(Phase::Running), Some(Phase::Succeeded)] {
        for mix in 0..32 {
            let has = |bit: u32| mix >> bit & 1 == 1;
            let filter = RunFilter {
                namespace: has(0).then(|| ORG.into()),
                agent: has(1).then(|| "reviewer".into()),
                object: has(2).then(|| "wanted".into()),
                root: has(3).then_some(parent.lease.run),
                roots: has(4),
                phase,
                ..RunFilter::default()
            };
            let mut expected = all.clone();
            expected.retain(|view| {
                (!has(0) || view.namespace == ORG)
                    && (!has(1) || view.agent == "reviewer")
                    && (!has(2) || view.object.as_ref().is_some_and(|object| object.name == "wanted"))
                    && (!has(3) || view.parent == filter.root)
                    && (!has(4) || view.parent.is_none())
                    && phase.is_none_or(|phase| phase == view.phase)
            });
            assert_eq!(world.ledger.runs(filter.clone()).await.unwrap(), expected, "{filter:?}");
        }
    }
}

async fn lists_are_filtered_by_phase_and_agent(store: Store) {
    let world = World::new(store).await;
    let (finished, pending) = (world.finish_a_run(&world.node().await).await, world.submit().await);

    let list = async |agent: Option<&str>, phase| -> Vec<_> {
        let filter = RunFilter { agent: agent.map(Into::into), phase, ..RunFilter::default() };
        world.ledger.runs(filter).await.unwrap().iter().map(|view| view.run).collect()
    };
    assert_eq!(list(Some("reviewer"), None).await, [pending, finished]);
    assert_eq!(list(None, Some(Phase::Pending)).await, [pending]);
    assert_eq!(list(Some("reviewer"), Some(Phase::Succeeded)).await, [finished]);
    assert_eq!(list(Some("an\0other"), None).await, []);
}

async fn the_feed_misses_nothing_that_two_replicas_write_at_once(store: Store) {
    let world = World::new(store).await;
    let twin = world.twin().await;
    let write = async |replica: &World, names: std::ops::Range<u32>| {
        for name in names {
            let run = api::OperatorApi::submit(&replica.ledger, object(&name.to_string())).await.unwrap().run;
            replica.ledger.cancel(run, "admin").await.unwrap();
        }
    };
    let follow = async {
        let (mut cancelled, mut cursor) = (HashSet::new(), 0);
        while cancelled.len() < 30 {
            let changes = api::OperatorApi::changes(&world.ledger, cursor, MAX_WAIT).await.unwrap();
            assert!(changes.cursor > cursor);
            cursor = changes.cursor;
            cancelled
                .extend(changes.runs.iter().filter(|run| run.phase == Phase::Cancelled).map(|run| run.run));
        }
    };
    // Ten of the objects go to both.
    tokio::join!(write(&world, 0..20), write(&twin, 10..30), follow);
    assert_eq!(world.verify().await.unwrap().counts.runs, 30);
}

async fn waiting_ends_with_a_change_or_with_the_run_as_it_is(store: Store) {
    let world = World::new(store).await;
    let pending = world.ledger.submit(submission(ORG)).await.unwrap();
    let wait = |time| world.ledger.wait(pending.run, pending.revision, time, false);

    assert_eq!(wait(Duration::from_millis(1)).await.unwrap(), pending);
    let (changed, cancelled) = tokio::join!(wait(MAX_WAIT), world.ledger.cancel(pending.run, "admin"));
    assert_eq!(changed, cancelled);
}

async fn the_feed_has_run_objects_and_only_answers_cleared_for_status(store: Store) {
    let world = World::new(store).await;
    let (operator, node): (&dyn api::OperatorApi, _) = (&world.ledger, world.node().await);
    assert!(matches!(world.ledger.submit(object("forged")).await, Err(Error::Invalid(_))));
    for name in ["shown", "withheld", "shown"] {
        operator.submit(object(name)).await.unwrap();
    }
    world.submit().await;
    let submitted = operator.changes(0, MAX_WAIT).await.unwrap();
    assert_eq!(submitted.runs.len(), 2);

    for (mut claim, status) in node.claim(2, &[]).await.into_iter().zip([Some(world.policy().await), None]) {
        let done = Stop { detail: Some(1), status, ..Stop::new(Phase::Succeeded, Public) };
        node.append(&mut claim, [result(Public), Event::Stopped(done)]).await.unwrap();
    }
    let finished = operator.changes(submitted.cursor, MAX_WAIT).await.unwrap();
    assert_eq!(
        finished.runs.iter().map(|run| run.answer.as_deref()).collect::<Vec<_>>(),
        [Some(ANSWER), None]
    );
    assert!(operator.changes(finished.cursor, Duration::ZERO).await.unwrap().runs.is_empty());
    assert_eq!(operator.changes(u64::MAX, Duration::ZERO).await.unwrap().runs, finished.runs);

    // A reader that joins now is given no history but that of the objects which it names.
    world.submit().await;
    let pending = operator.submit(object("pending")).await.unwrap();
    let joined = operator.unfinished().await.unwrap();
    assert_eq!(joined.runs, std::slice::from_ref(&pending));
    let id = |name| api::ObjectId { namespace: ORG.into(), uid: format!("uid-{name}") };
    for (name, view) in ["shown", "withheld"].into_iter().zip(finished.runs) {
        assert_eq!(operator.runs_of(vec![id(name), id("unsubmitted")]).await.unwrap(), [view]);
    }
    let cancelled = operator.cancel(pending.run, "someone").await.unwrap();
    assert_eq!(operator.changes(joined.cursor, MAX_WAIT).await.unwrap().runs, [cancelled]);
}
