//! What users and the operator can do with runs.

use std::time::Duration;

use aedile_crds::Class::Public;
use aedile_crds::Phase;
use aedile_ledger::api::{self, Cause, MAX_WAIT, RunFilter, RunObject, Submission};
use aedile_ledger::entry::{Answer, Stop};
use aedile_ledger::{Error, Event, UserApi};

use crate::fixture::{ANSWER, ORG, World, stop};
use crate::samples::{self, result, submission};

#[tokio::test]
async fn a_key_starts_one_run_for_one_caller_and_one_request() {
    let world = World::new().await;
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

#[tokio::test]
async fn an_unknown_agent_is_answered_with_those_that_exist() {
    let world = World::new().await;
    let error =
        world.ledger.submit(Submission { agent: "reviwer".into(), ..submission(ORG) }).await.unwrap_err();
    assert_eq!(error.to_string(), r#"there is no agent "reviwer" in the namespace "legal"; it has reviewer"#);
}

#[tokio::test]
async fn a_full_backlog_refuses_its_own_organisation_until_there_is_room() {
    let world = World::with(|config| config.max_pending = 2).await;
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

#[tokio::test]
async fn held_runs_are_resumed_and_waiting_runs_answered() {
    let world = World::new().await;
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

#[tokio::test]
async fn cancelling_ends_the_lease_and_is_recorded_once() {
    let world = World::new().await;
    let node = world.node().await;
    let claim = world.start(&node).await;

    let cancelled = world.ledger.cancel(claim.lease.run, "admin").await.unwrap();
    assert_eq!(cancelled.phase, Phase::Cancelled);
    assert_eq!(world.ledger.cancel(claim.lease.run, "admin").await.unwrap(), cancelled);
    assert_eq!(node.refusal(&claim, result(Public)).await, Cause::LeaseLost);
    assert_eq!(node.beat(&[], &[claim.lease]).await.lost, [claim.lease]);
    world.verify().await.unwrap();
}

#[tokio::test]
async fn material_is_only_for_those_with_the_right_to_payloads() {
    let world = World::new().await;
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

#[tokio::test]
async fn lists_are_paged_newest_first_within_a_namespace() {
    let world = World::new().await;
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

#[tokio::test]
async fn waiting_ends_with_a_change_or_with_the_run_as_it_is() {
    let world = World::new().await;
    let pending = world.ledger.submit(submission(ORG)).await.unwrap();
    let wait = |time| world.ledger.wait(pending.run, pending.revision, time, false);

    assert_eq!(wait(Duration::from_millis(1)).await.unwrap(), pending);
    let (changed, cancelled) = tokio::join!(wait(MAX_WAIT), world.ledger.cancel(pending.run, "admin"));
    assert_eq!(changed, cancelled);
}

#[tokio::test]
async fn the_feed_has_run_objects_and_only_answers_cleared_for_status() {
    let world = World::new().await;
    let (operator, node): (&dyn api::OperatorApi, _) = (&world.ledger, world.node().await);
    let object = |name: &str| Submission {
        object: Some(RunObject { name: name.into(), uid: format!("uid-{name}") }),
        ..submission(ORG)
    };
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
}
