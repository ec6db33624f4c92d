//! `status`, and the filters of `runs` that it points to.

use serde_json::json;

use crate::desk::{Desk, assert_says};

#[tokio::test]
async fn a_held_run_is_a_problem_and_the_advice_finds_it() {
    let desk = Desk::with_a_run().await;
    let healthy = desk.aedile("status").await.exited(0).stdout;
    assert_says(&healthy, &[&desk.key().await, "default: 10 entries", "0 Pending", "0 Held"]);

    desk.inside.down().await;
    desk.run("Hello --class restricted").await.exited(6);
    let (held, status) = (desk.latest_run().await, desk.aedile("status --json").await.json(3));
    assert_eq!(status["problems"][0]["problem"], "1 run held.");
    let (_, suggested) = status["problems"][0]["advice"].as_str().unwrap().rsplit_once("`aedile ").unwrap();
    let listed = desk.offline(suggested.split_once('`').unwrap().0).await.exited(0).stdout;
    assert_eq!((listed.lines().count(), listed.contains(&held)), (2, true));

    let found =
        async |filter| desk.aedile(&format!("runs --json {filter}")).await.json(0).as_array().unwrap().len();
    assert_eq!(found("--agent reviewer --phase succeeded").await, 1);
    assert_eq!(found("--agent writer").await, 0);
}

#[tokio::test]
async fn a_request_and_a_spent_quota_are_problems() {
    let mut desk = Desk::new().await;
    desk.policy["tools"]["ask"] = json!(["file_read"]);
    desk.policy["limits"] = json!({"tokensPerDay": 100_000});
    desk.script_a_review();
    desk.run("Fee?").await.exited(7);
    let waiting = desk.aedile("status").await.exited(3).stdout;
    assert_says(&waiting, &["default: 0% of tokensPerDay", "1 run waiting for a person", "approvals -A"]);

    desk.policy["limits"] = json!({"tokensPerDay": 0});
    assert_says(
        &desk.run("Fee?").await.exited(6).stderr,
        &["this call alone needs more than", "tokensPerDay"],
    );
    let spent = desk.aedile("status").await.exited(3).stdout;
    assert_says(&spent, &["The tokensPerDay of default is spent", "usage -A"]);
}
