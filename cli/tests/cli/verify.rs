//! `verify`, and the `ledger` commands that feed it.

use std::fs;

use serde_json::json;

use crate::desk::{Desk, Ended, assert_says, object};

async fn verify_bundle(desk: &Desk, key: &str) -> Ended {
    desk.offline(&format!("verify --bundle log.jsonl --key {key}")).await
}

#[tokio::test]
async fn an_export_verifies_with_the_key_alone_until_it_is_changed() {
    let (desk, other) = (Desk::with_a_run().await, Desk::with_a_run().await);
    let (run, key) = (desk.latest_run().await, desk.aedile("ledger key").await.exited(0).stdout);
    assert_eq!(key.lines().count(), 1);
    desk.aedile("ledger export --out log.jsonl").await.exited(0);
    fs::remove_dir_all(desk.path("state")).unwrap();
    assert_says(&verify_bundle(&desk, &key).await.exited(0).stdout, &["Verified default:", "1 run"]);

    let other_key = other.aedile("ledger key").await.exited(0).stdout;
    assert_says(&verify_bundle(&desk, &other_key).await.exited(3).stdout, &["never had this key"]);
    other.aedile(&format!("verify --key {key}")).await.exited(3);

    let export = fs::read_to_string(desk.path("log.jsonl")).unwrap();
    fs::write(desk.path("log.jsonl"), export.replace(r#""placed":"inside""#, r#""placed":"outside""#))
        .unwrap();
    assert_says(
        &verify_bundle(&desk, &key).await.exited(3).stdout,
        &["FAILED", &format!("{run}:5"), "changed"],
    );
    fs::write(desk.path("log.jsonl"), &export[..export.len() / 2]).unwrap();
    verify_bundle(&desk, &key).await.exited(3);
}

#[tokio::test]
async fn a_kept_checkpoint_shows_a_rollback_of_the_whole_folder() {
    let desk = Desk::with_a_run().await;
    let keep = async |file| {
        fs::write(desk.path(file), desk.aedile("ledger checkpoint").await.exited(0).stdout).unwrap()
    };
    keep("early").await;
    fs::create_dir(desk.path("backup")).unwrap();
    for file in
        fs::read_dir(desk.path("state")).unwrap().map(Result::unwrap).filter(|file| file.path().is_file())
    {
        fs::copy(file.path(), desk.path("backup").join(file.file_name())).unwrap();
    }
    desk.run("Hello").await.exited(0);
    keep("late").await;
    let mailed = fs::read_to_string(desk.path("early")).unwrap().replace('\n', " \r\n");
    fs::write(desk.path("early"), format!("\u{feff}{mailed}")).unwrap();
    assert_says(
        &desk.aedile("verify --since early").await.exited(0).stdout,
        &["2 runs", "extends the checkpoint"],
    );

    fs::remove_dir_all(desk.path("state")).unwrap();
    fs::rename(desk.path("backup"), desk.path("state")).unwrap();
    let found = desk.aedile("verify --since late --json").await.json(3);
    assert_eq!(found["verified"], false);
    assert_says(found["logs"][0]["message"].as_str().unwrap(), &["cut or rolled back"]);
}

#[tokio::test]
async fn a_checkpoint_that_belongs_to_no_log_fails() {
    let (desk, other) = (Desk::with_a_run().await, Desk::with_a_run().await);
    fs::write(desk.path("foreign"), other.aedile("ledger checkpoint").await.exited(0).stdout).unwrap();
    assert_says(
        &desk.aedile("verify --since foreign").await.exited(3).stdout,
        &["not signed by this ledger"],
    );
}

#[tokio::test]
async fn each_organisation_has_its_own_log() {
    let mut desk = Desk::new().await;
    let mut agent = object("Agent", "reviewer", json!({"mission": "Sell."}));
    agent["metadata"]["namespace"] = json!("sales");
    let metadata = json!({"name": "sales", "labels": {"aedile.dev/org": "trade"}});
    desk.more = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}), agent];
    desk.run("Hello -n sales").await.exited(0);

    let verified = desk.aedile("verify").await.exited(0).stdout;
    assert_says(&verified, &["Verified default:", "0 runs", "Verified trade:", "1 run"]);
    assert_eq!(desk.aedile("ledger export -n sales --out log.jsonl --json").await.json(0)["org"], "trade");
    let unknown = desk.aedile("ledger export -n nowhere --out none.jsonl").await.exited(1);
    assert_says(&unknown.stderr, &["--org: default, trade"]);
    desk.aedile("ledger export --org nobody --out none.jsonl").await.exited(1);
    assert!(!desk.path("none.jsonl").exists());
}
