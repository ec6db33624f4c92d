//! Proofs, replay, and what erasure does to each.

use std::fs;

use crate::desk::{CONTRACT, Desk, assert_says};

#[tokio::test]
async fn a_proof_is_checked_with_the_key_alone_until_it_is_changed() {
    let desk = Desk::with_a_run().await;
    let (run, key) = (desk.latest_run().await, desk.key().await);
    desk.aedile(&format!("ledger prove {run} --out proof.json")).await.exited(0);
    let check = async |key: &str| desk.offline(&format!("verify --proof proof.json --key {key}")).await;
    assert_says(
        &check(&key).await.exited(0).stdout,
        &["Proved run", &run, "8 entries", "ended as Succeeded"],
    );
    let other = aedile_ledger::SecretKey::generate().verifier_key();
    assert_says(&check(&other.to_string()).await.exited(3).stdout, &["never had this key"]);

    let proof = fs::read_to_string(desk.path("proof.json")).unwrap();
    assert!(!proof.contains("4,200"));
    let mut shortened: serde_json::Value = proof.parse().unwrap();
    shortened["logs"][0]["entries"].as_array_mut().unwrap().pop();
    fs::write(desk.path("proof.json"), shortened.to_string()).unwrap();
    assert_says(&check(&key).await.exited(0).stdout, &["7 entries", "the log may have more"]);
    fs::write(desk.path("proof.json"), proof.replace("restricted", "confidential")).unwrap();
    assert_says(&check(&key).await.exited(3).stdout, &["FAILED", &run, "not in the tree"]);
    fs::write(desk.path("proof.json"), "{}").unwrap();
    assert_says(&check(&key).await.exited(1).stderr, &["is not a proof"]);
}

#[tokio::test]
async fn erasure_leaves_no_text_and_ends_replay_but_not_proof() {
    let desk = Desk::with_a_run().await;
    let (run, key) = (desk.latest_run().await, desk.key().await);
    let holds_the_contract = || {
        let mut files =
            fs::read_dir(desk.path("state")).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(CONTRACT))
    };
    assert!(holds_the_contract());
    assert_says(&desk.aedile(&format!("ledger replay {run}")).await.exited(0).stdout, &["Identical"]);
    assert_eq!((desk.outside.calls().len(), desk.inside.calls().len()), (1, 1));

    desk.aedile(&format!("ledger erase {run}")).await.exited(0);
    assert!(!holds_the_contract());
    assert_says(
        &desk.aedile(&format!("logs {run}")).await.exited(0).stdout,
        &["the payload is gone", "erased"],
    );
    assert_eq!(desk.aedile(&format!("ledger replay {run} --json")).await.json(3)["outcome"], "incomplete");
    desk.aedile("verify").await.exited(0);
    desk.aedile(&format!("ledger prove {run} --out proof.json")).await.exited(0);
    desk.offline(&format!("verify --proof proof.json --key {key}")).await.exited(0);
}

#[tokio::test]
async fn an_unfinished_run_is_incomplete_and_cannot_be_erased() {
    let desk = Desk::new().await;
    desk.inside.down().await;
    desk.run("Hello --class restricted").await.exited(6);
    let run = desk.latest_run().await;
    let replayed = desk.aedile(&format!("ledger replay {run}")).await.exited(3);
    assert_says(&replayed.stdout, &["Incomplete", "has not ended"]);
    assert_says(&desk.aedile(&format!("ledger erase {run}")).await.exited(1).stderr, &["the run is Held"]);
}
