//! What a run starts with: a workflow's definitions, or a chat's earlier turns.

use aedile_crds::Class::{Public, Restricted};
use aedile_ledger::api::{Cause, Submission};
use aedile_ledger::entry::Submitted;
use aedile_ledger::{AuditApi, Error, RunId, UserApi};
use aedile_policies::catalog::Resources;
use serde_json::json;

use crate::fixture::{ANSWER, ORG, World};
use crate::samples::{self, inference, submission};
use crate::site::Store;

on_both_stores!(
    a_workflow_keeps_the_definitions_that_it_started_with,
    a_turn_starts_with_the_earlier_turns_at_their_class,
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
