//! `why` and `logs`.

use aedile_stub::Reply;
use serde_json::json;

use crate::desk::{CONTRACT, Desk, assert_says};

#[tokio::test]
async fn why_explains_every_decision_and_quotes_no_material() {
    let mut desk = Desk::new().await;
    desk.policy["placement"][1]["allow"] = json!(["outside", "inside"]);
    desk.script_a_review();
    desk.run("Fee?").await.exited(0);
    let run = desk.latest_run().await;
    let why = desk.aedile(&format!("why {run}")).await.exited(0).stdout;
    let phrases = [
        "Step 1: model call Class public Raised by the policy's default for typed text",
        "Rule for public, allow inside, outside; prefer cost, quality; otherwise hold",
        "outside us up to public chosen inside on-prem up to restricted outside is better on quality",
        "Outcome placed on outside",
        &format!("Entry {run}:1 at position"),
        "Step 3: file_read",
        "Rule allow file_* Outcome allowed",
        "Step 5: model call Class restricted Raised by the folder contracts",
        "outside us up to public not cleared for restricted",
    ];
    assert_says(&why, &phrases);
    assert!(["4,200 EUR", "a.txt", "Fee?"].iter().all(|material| !why.contains(material)), "{why}");
}

#[tokio::test]
async fn why_takes_one_step() {
    let mut desk = Desk::new().await;
    desk.policy["classification"]["rules"] = json!([{"class": "confidential", "detectors": ["email"]}]);
    desk.inside.down().await;
    let step =
        desk.run("ada@example.com --json").await.json(6)["steps"][0]["id"].as_str().unwrap().to_owned();

    let why = desk.aedile(&format!("why {step}")).await.exited(0).stdout;
    let phrases = [
        "the email detector in rule 0 of policy base",
        "for restricted",
        "down",
        "not allowed for confidential",
    ];
    assert_says(&why, &phrases);
    let explained = &desk.aedile(&format!("why {step} --json")).await.json(0)["steps"][0];
    assert_eq!((&explained["outcome"], &explained["raisedBy"]), (&json!("held"), &json!(["base#0:email"])));
    assert_eq!(explained["candidates"][0]["verdict"], "down");
    assert_eq!(explained["entry"]["entry"]["seq"], 1);

    let not_a_step = desk.aedile(&format!("why {}:0", desk.latest_run().await)).await.exited(1);
    assert_says(&not_a_step.stderr, &["is not a decision"]);
}

#[tokio::test]
async fn why_shows_a_tie_and_a_refusal() {
    let mut desk = Desk::new().await;
    desk.policy["placement"][0]["prefer"] = json!(["cost"]);
    let publish = Reply::call("file_write", json!({"path": "/notices/a.txt", "content": "x"}));
    desk.inside.queue([Reply::call("file_read", json!({"path": "a.txt"})), publish]);
    desk.run("Publish").await.exited(0);
    let why = desk.aedile(&format!("why {}", desk.latest_run().await)).await.exited(0).stdout;
    let phrases = [
        "1 refusal",
        "inside comes earlier in the rule",
        "the folder notices takes up to public",
        "refused: the destination",
    ];
    assert_says(&why, &phrases);
}

#[tokio::test]
async fn logs_show_all_that_was_said() {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.run("Fee?").await.exited(0);
    let run = desk.latest_run().await;
    let logs = desk.aedile(&format!("logs {run}")).await.exited(0).stdout;
    let phrases = [
        "submitted to reviewer by local:",
        "│ Fee?",
        r#"│ file_read {"path":"a.txt"}"#,
        CONTRACT,
        "│ 4,200 EUR",
        "Succeeded",
    ];
    assert_says(&logs, &phrases);
    assert_eq!(
        desk.aedile(&format!("logs {run} --json")).await.json(0)[0]["payload"]["json"]["text"],
        "Fee?"
    );
}
