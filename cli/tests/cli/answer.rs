//! `answer`: a write was cleared, and its node died before it recorded a result.

use std::sync::Arc;

use aedile_ledger::{
    Batch, Config, Entry, Event, Ledger, Payload, Record, SecretKey, UserApi,
    anchor::FileAnchor,
    api::{ClaimRequest, EVERY_POOL, Enrolment, Submission},
};
use aedile_policies::{Health, Label, Permission, Placement, PlacementFacts, ToolFacts, Write};
use serde_json::json;

use crate::desk::{Desk, assert_says};

/// No signal can be timed to land between the two entries, so this plays the node that died.
async fn interrupted_write(desk: &Desk) -> String {
    desk.run("Hello").await.exited(0);
    let ledger_key = SecretKey::load_or_create(&desk.path("state/ledger.key")).unwrap();
    let anchor = Arc::new(FileAnchor::new(desk.path("state/checkpoints.json")));
    let config = Config::new(desk.path("state/ledger.db"), ledger_key, anchor);
    let ledger = Ledger::open(config, &Default::default()).await.unwrap();

    let [namespace, agent, message, by] = ["default", "reviewer", "Publish", "ada"].map(String::from);
    let run =
        ledger.submit(Submission { namespace, agent, message, by, ..Default::default() }).await.unwrap().run;
    let (key, [node, pool, identity]) =
        (SecretKey::generate(), ["dead", EVERY_POOL, "ada"].map(String::from));
    ledger.enrol(Enrolment { node, key: key.public(), pool, identity, address: None }).await.unwrap();
    let node = ledger.node(key.public());
    let claim = node.claim(ClaimRequest { max: 1, ..Default::default() }).await.unwrap().remove(0);

    let (policy, label) = (ledger.in_force("default").await.unwrap().leaf, Label::default);
    let facts = PlacementFacts { health: [("outside".into(), Health::Up(1))].into(), ..Default::default() };
    let call =
        json!({"id": "1", "name": "file_write", "arguments": {"path": "/notices/n.txt", "content": "x"}});
    let write = Some(Write { folder: "notices".into(), granted: true });
    let tool = ToolFacts { tool: Some("file_write".into()), write, consented: true, ..Default::default() };
    let events = [
        (
            Event::Inference {
                policy,
                label: label(),
                facts,
                placement: Placement::Placed("outside".into()),
            },
            None,
        ),
        (
            Event::Result { label: label(), usage: None, failure: None },
            Payload::new(&json!({"text": "", "toolCalls": [call], "milliseconds": 1})).ok(),
        ),
        (Event::Tool { policy, label: label(), facts: tool, permission: Permission::Allowed }, None),
    ];
    let records = (1..).zip(events).map(|(seq, (event, payload))| {
        Record::new(Entry::of_run("default", claim.lease, seq, event), payload).unwrap()
    });
    node.append(Batch::sign(&key, &claim.org, records.collect())).await.unwrap();
    ledger.close().await.unwrap();
    run.to_string()
}

#[tokio::test]
async fn done_goes_on_without_the_write_and_redo_makes_it() {
    for (answer, written) in [("done", false), ("redo", true)] {
        let desk = Desk::new().await;
        let run = interrupted_write(&desk).await;
        let waiting = desk.aedile(&format!("resume {run}")).await.exited(7);
        assert_says(&waiting.stderr, &["Waiting", &format!("answer {run} done|redo")]);
        assert!(!desk.path("notices/n.txt").exists());

        assert_eq!(desk.aedile(&format!("answer {run} {answer} --json")).await.json(0)["answer"], "ok");
        assert_eq!(desk.path("notices/n.txt").exists(), written);
        desk.aedile(&format!("answer {run} {answer}")).await.exited(0);
        let other = desk.aedile(&format!("answer {run} {}", if written { "done" } else { "redo" })).await;
        assert_says(&other.exited(1).stderr, &["the run is Succeeded"]);
        desk.aedile("verify").await.exited(0);
    }
}
