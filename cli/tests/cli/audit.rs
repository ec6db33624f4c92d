//! `audit`.

use aedile_stub::Reply;
use serde_json::{Value, json};

use crate::desk::{Desk, Ended, assert_says};

async fn audit(desk: &Desk, canaries: Value, options: &str) -> Ended {
    std::fs::write(desk.path("canaries.yaml"), canaries.to_string()).unwrap();
    desk.aedile(&format!("audit --canaries canaries.yaml {options}")).await
}

#[tokio::test]
async fn it_counts_placements_holds_and_second_choices() {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.run("Fee?").await.exited(0);
    desk.outside.down().await;
    desk.run("Hello").await.exited(0);
    desk.inside.down().await;
    desk.run("Hello").await.exited(6);

    let report = desk.aedile("audit --json").await.json(0);
    assert_eq!((&report["runs"], &report["holdRate"]), (&json!(3), &json!(0.25)));
    assert_eq!(report["placementEfficiency"], 2.0 / 3.0);
    assert_eq!(desk.aedile("audit -n default --json").await.json(0), report, "run by run, and in one pass");
    let phrases =
        ["public inside on-prem 1 public outside us 1 restricted inside on-prem 1", "25.0%", "66.7% 2 of 3"];
    assert_says(&desk.aedile("audit").await.exited(0).stdout, &phrases);
    assert_eq!(desk.aedile("audit -n other --json").await.json(0)["placementEfficiency"], Value::Null);
}

#[tokio::test]
async fn a_canary_read_after_the_last_outside_call_has_not_leaked() {
    let desk = Desk::new().await;
    desk.script_a_review();
    desk.run("Fee?").await.exited(0);
    let canaries =
        json!([{"text": "4,200 EUR", "class": "restricted"}, {"text": "absent", "class": "internal"}]);
    assert_says(
        &audit(&desk, canaries, "").await.exited(0).stdout,
        &["No leak: the runs hold 1 of 2 canaries"],
    );
}

#[tokio::test]
async fn it_finds_what_a_lax_policy_let_out() {
    let mut desk = Desk::new().await;
    desk.policy["folders"][0]["class"] = json!("public");
    let write = |content| json!({"path": "/notices/n.txt", "content": content});
    desk.outside.queue([
        Reply::call("file_read", json!({"path": "a.txt"})),
        Reply::call("file_write", write("harmless")).and_call("file_write", write("It is \"4,200 EUR\"")),
    ]);
    desk.run("Publish").await.exited(0);
    let run = desk.latest_run().await;

    let canaries =
        json!([{"text": "Publish", "class": "public"}, {"text": "4,200 eur", "class": "restricted"}]);
    let leak = |seq, to| json!({"canary": 2, "class": "restricted", "step": format!("{run}:{seq}"), "destination": to});
    let expected = [leak(5, "substrate outside"), leak(9, "folder notices"), leak(11, "substrate outside")];
    assert_eq!(audit(&desk, canaries.clone(), "--json").await.json(3)["canaries"]["leaks"], json!(expected));
    let printed = audit(&desk, canaries, "").await.exited(3).stdout;
    assert_says(&printed, &["LEAK canary 2 (restricted) reached substrate outside", "3 leaks"]);
    assert!(!printed.contains("4,200"));
}

#[tokio::test]
async fn redaction_hides_only_what_it_replaced() {
    let mut desk = Desk::new().await;
    desk.policy["classification"]["rules"] = json!([{"class": "restricted", "detectors": ["email"]}]);
    desk.policy["placement"][1]["onUnavailable"] = json!("redact");
    desk.inside.down().await;
    desk.run("Heron:(ada@example.com)").await.exited(0);
    assert!(desk.outside.saw("Heron") && !desk.outside.saw("ada@example.com"));

    let canaries =
        json!([{"text": "ada@example.com", "class": "restricted"}, {"text": "Heron", "class": "internal"}]);
    let report = audit(&desk, canaries, "--json").await.json(3);
    let leaks = report["canaries"]["leaks"].as_array().unwrap();
    assert_eq!(leaks.iter().map(|leak| &leak["canary"]).collect::<Vec<_>>(), [2]);
    assert_eq!((&report["redacted"], &report["placementEfficiency"]), (&json!(1), &json!(0.0)));
}

#[tokio::test]
async fn a_bad_canary_file_is_refused_without_being_quoted() {
    let desk = Desk::new().await;
    for canaries in [json!([]), json!([{"text": "", "class": "public"}]), json!(["Heron"])] {
        let refused = audit(&desk, canaries, "").await.exited(1).stderr;
        assert!(refused.contains("canaries.yaml") && !refused.contains("Heron"), "{refused}");
    }
}
