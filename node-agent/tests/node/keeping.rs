//! Memory and mail, through the gate.

use aedile_crds::Class;
use aedile_ledger::{
    AuditApi,
    api::{KeepingApi, Post, Space},
};
use serde_json::{Value, json};

use crate::world::{World, read, script};

async fn world() -> World {
    let mut world = World::new().await;
    world.policy["tools"]["allow"] = json!(["*"]);
    world.agent["memory"] = json!(true);
    world.agent["sharedMemory"] = json!(["team"]);
    world.agent["tools"] = json!(["file_read", "mail_*"]);
    world.file("/matters/fee.txt", "The fee is CANARY-4200.");
    world.file("/wiki/page.txt", "A page.");
    world
}

async fn answer(world: &World, calls: &[(&str, Value)]) -> (Class, String) {
    world.all_answer(script(calls));
    let view = world.ask("Go.").await;
    (view.class, view.answer.unwrap())
}

fn remember(key: &str, value: &str) -> (&'static str, Value) {
    ("memory_write", json!({"key": key, "value": value}))
}

fn search(query: &str) -> (&'static str, Value) {
    ("memory_search", json!({"query": query}))
}

fn assert_kept_inside(world: &World) {
    for stub in [&world.eu, &world.outside] {
        assert!(stub.requests().iter().all(|request| !request.contains("CANARY")));
    }
}

#[tokio::test]
async fn a_note_keeps_its_class_and_reaches_only_a_run_that_asks_for_it() {
    let world = world().await;
    let _worker = world.start().await;
    answer(&world, &[remember("hours", "We open at nine.")]).await;
    answer(&world, &[read("/matters/fee.txt"), remember("acme", "The fee is CANARY-4200.")]).await;

    let (class, text) = answer(&world, &[search("when do we OPEN?")]).await;
    assert_eq!(class, Class::Public);
    assert!(text.contains("nine") && !text.contains("CANARY"), "{text}");
    let (class, text) = answer(&world, &[search("fee")]).await;
    assert_eq!((class, text.contains("CANARY-4200")), (Class::Restricted, true));
    assert_kept_inside(&world);
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_note_rises_with_the_folder_that_it_came_from() {
    let mut world = world().await;
    let _worker = world.start().await;
    answer(&world, &[read("/wiki/page.txt"), remember("page", "There is a page.")]).await;
    world.policy["folders"][1]["class"] = json!("restricted");
    world.publish().await;
    assert_eq!(answer(&world, &[search("page")]).await.0, Class::Restricted);
}

#[tokio::test]
async fn a_shared_space_must_be_declared_and_erasing_a_run_takes_its_notes() {
    let world = world().await;
    let _worker = world.start().await;
    let into = |space| ("memory_write", json!({"key": "k", "value": "Shared.", "namespace": space}));
    assert!(answer(&world, &[into("other")]).await.1.contains("namespace"));
    world.all_answer(script(&[into("team")]));
    let writer = world.ask("Go.").await.run;
    assert!(answer(&world, &[search("shared")]).await.1.contains("shared:team"));

    world.ledger.erase(writer, "test").await.unwrap();
    assert!(world.ledger.notes("legal", &Space::shared("team"), None).await.unwrap().is_empty());
}

#[tokio::test]
async fn mail_keeps_its_class_until_it_is_acknowledged() {
    let world = world().await;
    let _worker = world.start().await;
    let post = ("mail_post", json!({"to": "clerk", "text": "The fee is CANARY-4200."}));
    answer(&world, &[read("/matters/fee.txt"), post]).await;
    let typed = Post { text: "Hello.".into(), class: None, key: None };
    assert_eq!(world.ledger.post("legal", "clerk", typed, "test").await.unwrap(), 2);

    let calls = [("mail_pull", json!({})), ("mail_ack", json!({"number": 1}))];
    assert_eq!(answer(&world, &calls).await, (Class::Restricted, "Done.".into()));
    let left = world.ledger.mail("legal", "clerk", 0).await.unwrap();
    assert_eq!(left.iter().map(|mail| mail.number).collect::<Vec<_>>(), [2]);
    assert_kept_inside(&world);
}
