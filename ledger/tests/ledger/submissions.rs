//! What a run starts with: a workflow's definitions, or a chat's earlier turns.

use aedile_crds::Class::{Public, Restricted};
use aedile_crds::Phase;
use aedile_ledger::api::{Cause, Submission};
use aedile_ledger::entry::{Stop, Submitted};
use aedile_ledger::{AuditApi, Error, Event, RunId, UserApi};
use aedile_policies::catalog::Resources;
use memchr::memmem;
use serde_json::json;

use crate::fixture::{ANSWER, ORG, World};
use crate::samples::{self, inference, result, submission};
use crate::site::Store;

on_both_stores!(
    a_workflow_keeps_the_definitions_that_it_started_with,
    a_turn_starts_with_the_earlier_turns_at_their_class,
    a_chat_is_stored_once_and_each_turn_reads_as_it_was_submitted,
);

async fn submitted(world: &World, run: RunId) -> Submitted {
    world.ledger.entries(run, 0, true).await.unwrap()[0].payload.as_ref().unwrap().parse().unwrap()
}

fn with_workflows() -> Resources {
    let inner = json!({"steps": [{"name": "fee", "agent": "reviewer", "message": "The fee?"}]});
    let inputs =
        json!({"type": "object", "required": ["limit"], "properties": {"limit": {"type": "number"}}});
    let outer = json!({"inputs": inputs, "steps": [{"name": "all", "workflow": "inner"}]});
    let named = |(name, spec): (&str, _)| ((ORG.to_owned(), name.to_owned()), samples::spec(spec));
    Resources {
        workflows: [("inner", inner), ("audit", outer)].map(named).into(),
        ..samples::resources(&[ORG])
    }
}

async fn a_workflow_keeps_the_definitions_that_it_started_with(store: Store) {
    let world = World::new(store).await;
    world.publish(&with_workflows()).await;
    let start = |agent: &str, inputs: &str| {
        world.ledger.submit(Submission { agent: agent.into(), message: inputs.into(), ..submission(ORG) })
    };
    let refused = start("workflow/audit", r#"{"limit": "secret"}"#).await.unwrap_err().to_string();
    assert!(refused.contains("inputs.limit") && !refused.contains("secret"), "{refused}");
    let unknown = start("audit", "{}").await.unwrap_err().to_string();
    assert!(unknown.ends_with("reviewer, workflow/audit, workflow/inner"), "{unknown}");
    let run = start("workflow/audit", r#"{"limit": 5}"#).await.unwrap().run;

    let node = world.node().await;
    let asked = || ["reviewer", "workflow/inner", "absent"].map(String::from).to_vec();
    assert_eq!(node.api.definitions(ORG, asked()).await.unwrap().len(), 2);
    assert!(world.node_in("other").await.api.definitions(ORG, asked()).await.is_err());
    world.publish(&samples::resources(&[ORG])).await;
    assert_eq!(Vec::from_iter(node.api.definitions(ORG, asked()).await.unwrap().into_keys()), ["reviewer"]);
    let kept = submitted(&world, run).await.workflow.unwrap();
    assert_eq!((&*kept.root, kept.workflows.len(), kept.agents.len()), ("audit", 2, 1));
}

async fn a_turn_starts_with_the_earlier_turns_at_their_class(store: Store) {
    let world = World::new(store).await;
    world.publish(&samples::resources(&[ORG, "sales"])).await;
    let node = world.node().await;
    let first = world.finish_a_run(&node).await;
    let after = |last, namespace| Submission {
        continues: Some(last),
        key: Some("k".into()),
        ..submission(namespace)
    };
    assert_eq!(world.ledger.submit(after(first, "sales")).await, Err(Error::UnknownRun(first)));

    let second = world.ledger.submit(after(first, ORG)).await.unwrap();
    assert_eq!(second.class, Restricted);
    let [turn] = &submitted(&world, second.run).await.earlier[..] else { panic!() };
    assert_eq!((&turn.message, &*turn.answer), (&submission(ORG).message, ANSWER));
    let outside = inference(world.policy().await, Public, "outside");
    assert_eq!(node.refusal(&node.claim(1, &[]).await[0], outside).await, Cause::ClassFell);
    assert_eq!(world.ledger.submit(after(second.run, ORG)).await, Err(Error::KeyReused(second.run)));

    let unkeyed = |last| world.ledger.submit(Submission { key: None, ..after(last, ORG) });
    assert!(matches!(unkeyed(second.run).await, Err(Error::WrongPhase { .. })));
    world.ledger.erase(first, "ada").await.unwrap();
    assert!(matches!(unkeyed(first).await, Err(Error::Invalid(_))));
    world.verify().await.unwrap();
}

async fn a_chat_is_stored_once_and_each_turn_reads_as_it_was_submitted(store: Store) {
    const MESSAGE_BYTES: usize = 10_000;
    let world = World::new(store).await;
    let node = world.node().await;
    let take_turn = async |continues, word: &str| {
        let message = word.repeat(MESSAGE_BYTES / word.len());
        let run =
            world.ledger.submit(Submission { message, continues, ..submission(ORG) }).await.unwrap().run;
        let mut claim = node.claim(1, &[]).await.remove(0);
        let done = Stop { detail: Some(1), ..Stop::new(Phase::Succeeded, Public) };
        node.append(&mut claim, [result(Public), Event::Stopped(done)]).await.unwrap();
        (run, claim.journal[0].payload().unwrap().json().to_owned())
    };
    let mut turns: Vec<(RunId, String)> = Vec::new();
    for number in 0..12 {
        turns.push(take_turn(turns.last().map(|(run, _)| *run), &format!("turn-{number}.")).await);
    }
    let stored = world.site.number("SELECT sum(length(json)) FROM payloads").await;
    assert!((stored as usize) < 3 * turns.len() * MESSAGE_BYTES, "{stored}");

    turns.push(take_turn(Some(turns[4].0), "a branch.").await);
    assert_eq!(submitted(&world, turns[12].0).await.earlier.len(), 5);
    // The latest turn, the oldest, one in the middle, the fork, and then the rest.
    for erased in [11, 0, 6, 3, 7, 0, 5, 3, 1, 3, 0, 1, 0] {
        for (run, whole) in &turns {
            let first = world.ledger.entries(*run, 0, true).await.unwrap().remove(0);
            assert!(first.payload.unwrap().json() == whole);
        }
        world.ledger.erase(turns.remove(erased).0, "ada").await.unwrap();
    }
    let contents = world.site.contents().await;
    assert!(["turn-", "a branch."].iter().all(|word| memmem::find(&contents, word.as_bytes()).is_none()));
    assert_eq!(world.site.number("SELECT count(*) FROM turns").await, 0);
    world.verify().await.unwrap();
}
