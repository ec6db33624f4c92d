use std::time::Duration;

use aedile_crds::{Phase, Webhook};
use aedile_reach::webhook::{Notice, Webhooks};
use aedile_stub::{Reply, Stub};
use aedile_substrates::Secrets;
use serde_json::json;

use crate::{from_json, outbound, secret};

const PATIENCE: Duration = Duration::from_secs(90);

fn webhook(name: &str) -> Webhook {
    from_json(json!({"urlSecretRef": {"name": name, "key": "k"}, "consoleUrl": "https://aedile.test/"}))
}

fn notice(run: &str, phase: Phase) -> Notice<'_> {
    Notice { run, namespace: "legal", phase }
}

#[tokio::test]
async fn messages_come_in_order_and_each_is_tried_a_bounded_number_of_times() {
    let stub = Stub::start().await;
    let busy = || Reply::status(429).header("retry-after", "0");
    stub.queue([busy(), Reply::status(200), Reply::status(404)]);
    stub.answer_others(move |_| busy());
    let webhooks = Webhooks::new(outbound(), secret(&format!("{}/hook\n", stub.url())));
    for run in ["retried", "refused", "given-up"] {
        webhooks.tell(&webhook("s"), &notice(run, Phase::Waiting));
    }
    webhooks.tell(&Webhook { phases: vec![Phase::Held], ..webhook("s") }, &notice("unwanted", Phase::Failed));
    webhooks.finish(PATIENCE).await;

    let runs: Vec<_> = stub.calls().iter().map(|call| call.json()["run"].clone()).collect();
    assert_eq!(runs, ["retried", "retried", "refused", "given-up", "given-up", "given-up", "given-up"]);
    let link = "https://aedile.test/#/runs/retried";
    let text = format!("Run retried in legal is waiting for a person: {link}");
    assert_eq!(
        stub.calls()[0].json(),
        json!({"text": text, "run": "retried", "namespace": "legal", "phase": "Waiting", "link": link})
    );
}

#[tokio::test]
async fn a_webhook_that_hangs_delays_no_other_and_not_the_exit() {
    let (hung, well) = (Stub::start().await, Stub::start().await);
    hung.answer_others(|_| Reply::hang());
    let urls =
        [("hung", &hung), ("well", &well)].map(|(name, stub)| (name.into(), "k".into(), stub.url().into()));
    let webhooks = Webhooks::new(outbound(), Secrets::memory(urls));
    (0..2000).for_each(|_| webhooks.tell(&webhook("hung"), &notice("a", Phase::Held)));
    webhooks.tell(&webhook("well"), &notice("b", Phase::Held));
    well.wait_for_calls(1).await;
    webhooks.finish(Duration::ZERO).await;
    assert_eq!(well.calls()[0].json()["run"], "b");
}
