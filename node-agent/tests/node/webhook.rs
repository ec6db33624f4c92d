//! What a policy's webhook is told.

use aedile_crds::Phase;
use aedile_ledger::UserApi;
use aedile_stub::{Latch, Reply, Stub};
use serde_json::json;

use crate::world::World;

#[tokio::test]
async fn it_hears_of_waits_holds_and_ends_but_of_no_material_and_delays_no_run() {
    let (mut world, hook, slow) = (World::new().await, Stub::start().await, Latch::default());
    let reply = Reply::status(200).held_by(&slow);
    hook.answer_others(move |_| reply.clone());
    world.file("secrets/hook/url", hook.url());
    world.policy["webhook"] = json!({"urlSecretRef": {"name": "hook", "key": "url"}});
    world.agent["consents"] = json!([]);
    world.place("{class: restricted, allow: []}");
    let _worker = world.start().await;

    world.outside.queue([
        Reply::say("canary"),
        Reply::call("file_write", json!({"path": "/tenders/canary", "content": "canary"})),
    ]);
    let (answered, waiting) = (world.ask("canary").await, world.ask("canary").await);
    let held = world.ask("Project Heron canary").await;
    assert_eq!([answered.phase, waiting.phase, held.phase], [Phase::Succeeded, Phase::Waiting, Phase::Held]);
    world.ledger.cancel(waiting.run, "test").await.unwrap();

    slow.release();
    hook.wait_for_calls(4).await;
    let mut told: Vec<_> =
        hook.calls().iter().map(|call| json!([call.json()["run"], call.json()["phase"]])).collect();
    // Only the messages of one run are in order.
    told.sort_by_key(|message| message[0].to_string());
    let expected = [
        (answered.run, "Succeeded"),
        (waiting.run, "Waiting"),
        (waiting.run, "Cancelled"),
        (held.run, "Held"),
    ];
    assert_eq!(json!(told), json!(expected));
    assert!(!hook.saw("canary") && !hook.saw("Heron"));
}
