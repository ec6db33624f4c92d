use aedile_stub::Reply;
use serde_json::{Value, json};

use super::{IBAN, guard_accounts, rows, write};
use crate::desk::{Desk, assert_says};

async fn diff(desk: &Desk) -> Value {
    desk.write_manifests();
    desk.aedile("policy diff --json -f all.yaml").await.json(0)
}

async fn changes(desk: &Desk) -> Vec<String> {
    rows(
        &diff(desk).await["changes"],
        &["/kind", "/proposed/class", "/proposed/outcome", "/proposed/substrate"],
    )
}

async fn after_a_review() -> Desk {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.run("fee?").await.exited(0);
    desk
}

#[tokio::test]
async fn the_same_policy_changes_nothing() {
    let expected = json!({"runs": 1, "steps": 3, "notReclassified": 0, "changes": []});
    assert_eq!(diff(&after_a_review().await).await, expected);
}

#[tokio::test]
async fn a_new_term_is_found_in_the_payloads_and_nothing_is_applied() {
    let mut desk = after_a_review().await;
    desk.policy["classification"]["rules"] = json!([{"class": "internal", "terms": ["fee"]}]);
    assert_eq!(changes(&desk).await, ["inference internal placed inside", "tool internal allowed"]);
    assert_says(
        &desk.aedile("policy diff -f all.yaml").await.exited(0).stdout,
        &["- public, placed on outside + internal (base#0:term), placed on inside", "2 of 3 steps in 1 run"],
    );

    desk.outside.queue([Reply::say("still outside")]);
    assert_says(&desk.aedile("run reviewer fee?").await.exited(0).stdout, &["still outside"]);
}

#[tokio::test]
async fn a_looser_folder_and_a_new_deny_rule_both_show() {
    let mut desk = after_a_review().await;
    desk.policy["folders"][0]["class"] = json!("public");
    desk.policy["tools"]["deny"] = json!([{"tool": "file_read", "argument": "/contracts/*.txt"}]);
    assert_eq!(changes(&desk).await, ["tool public refused", "inference public placed outside"]);
}

#[tokio::test]
async fn a_finding_that_was_never_shown_still_counts() {
    let mut desk = Desk::new().await;
    guard_accounts(&mut desk);
    write(&desk, "notices/n", &format!("Notice\n{IBAN}"));
    desk.outside.queue([Reply::call("file_read", json!({"path": "/notices/n", "limit": 1}))]);
    desk.inside.queue([Reply::say("read")]);
    assert_eq!(desk.run("notice? --json").await.json(0)["class"], "confidential");
    assert_eq!(diff(&desk).await["changes"], json!([]));
}

#[tokio::test]
async fn a_redacted_step_is_compared_only_while_redaction_would_happen() {
    let mut desk = Desk::new().await;
    guard_accounts(&mut desk);
    desk.inside.down().await;
    desk.outside.queue([Reply::say("paid")]);
    desk.run(IBAN).await.exited(0);
    assert_eq!(diff(&desk).await["changes"], json!([]));

    desk.policy["placement"][2]["onUnavailable"] = json!("queue");
    assert_eq!(changes(&desk).await, ["inference confidential queued"]);
}

#[tokio::test]
async fn without_payloads_it_compares_placement_and_says_what_it_cannot_tell() {
    let mut desk = after_a_review().await;
    desk.database().execute_batch("DELETE FROM payloads").unwrap();

    desk.policy["classification"]["rules"] = json!([{"class": "restricted", "terms": ["fee"]}]);
    desk.policy["placement"][0]["allow"] = json!(["inside"]);
    assert_eq!(changes(&desk).await, ["inference public placed inside"]);
    let report = desk.aedile("policy diff -f all.yaml").await.exited(0).stdout;
    assert_says(&report, &["(inference, not reclassified)", "For 3 steps the payload is gone"]);
}
