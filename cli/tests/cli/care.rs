//! Backup, restore, recovery, a new key and the move to PostgreSQL, as docs/audit.md gives them.

use std::{fs, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::desk::{Desk, Ended, assert_says};

#[tokio::test]
async fn a_backup_from_standard_output_restores_a_lost_database() {
    let desk = Desk::with_a_run().await;
    let mut backup = desk.bare("ledger backup --data state --out -");
    backup.stdout(fs::File::create(desk.path("backup.db")).unwrap());
    Ended::of(backup.spawn().unwrap()).await.exited(0);
    assert_says(&desk.aedile("ledger backup --out backup.db").await.exited(1).stderr, &["it exists"]);
    assert_says(&desk.offline("ledger backup --out new.db").await.exited(1).stderr, &["kubectl exec"]);

    desk.restore("backup.db");
    assert_says(
        &desk.aedile(&format!("logs {}", desk.latest_run().await)).await.exited(0).stdout,
        &["4,200"],
    );
    assert_says(&desk.aedile("ledger recover").await.exited(1).stderr, &["nothing to recover"]);
    desk.run("Hello").await.exited(0);
    assert_says(&desk.aedile("verify").await.exited(0).stdout, &["2 runs"]);
}

#[tokio::test]
async fn an_old_backup_is_a_rollback_until_it_is_recovered() {
    let desk = Desk::with_a_run().await;
    desk.inside.down().await;
    desk.run("Hello --class restricted").await.exited(6);
    let (held, key) = (desk.latest_run().await, desk.key().await);
    desk.aedile("ledger backup --out backup.db").await.exited(0);
    desk.run("Hello").await.exited(0);
    desk.restore("backup.db");

    assert_says(
        &desk.aedile("verify").await.exited(3).stdout,
        &["FAILED default: entry", "cut or rolled back"],
    );
    assert_says(&desk.run("Hello").await.exited(2).stderr, &["aedile ledger recover"]);
    assert_says(&desk.aedile("status").await.exited(3).stdout, &["diverged", "ledger recover --org default"]);

    assert_says(&desk.aedile("ledger recover").await.exited(0).stdout, &["new log", "cancelled", &held]);
    desk.run("Hello").await.exited(0);
    desk.aedile("status").await.exited(0);
    assert_says(&desk.aedile("verify").await.exited(0).stdout, &["recovery by local:", "Closed log 0"]);
    desk.aedile("ledger export --closed 0 --out closed.jsonl").await.exited(0);
    let closed = desk.offline(&format!("verify --bundle closed.jsonl --key {key}")).await.exited(0);
    assert_says(&closed.stdout, &["2 runs", "only what survived"]);
}

#[tokio::test]
async fn the_first_key_verifies_after_any_number_of_rotations() {
    let desk = Desk::with_a_run().await;
    let first = desk.key().await;
    fs::write(desk.path("kept"), desk.aedile("ledger checkpoint").await.exited(0).stdout).unwrap();
    for _ in 0..2 {
        let rotated = desk.aedile("ledger rotate-key --json").await.json(0);
        assert_eq!(rotated["key"], desk.key().await);
        desk.run("Hello").await.exited(0);
    }
    let verified = desk.aedile(&format!("verify --key {first} --since kept")).await.exited(0);
    assert_says(
        &verified.stdout,
        &["3 runs", "extends", &desk.key().await, "replaced the one that you gave"],
    );
}

#[tokio::test]
async fn a_ledger_moves_to_postgres_with_its_proofs() {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/postgres.sh"));
    let mut postgres = script.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(postgres.stdout.take().unwrap()).lines();
    let (url, desk) = (said.next_line().await.unwrap().unwrap(), Desk::with_a_run().await);
    fs::write(desk.path("kept"), desk.aedile("ledger checkpoint").await.exited(0).stdout).unwrap();
    let move_to = async |url: &str| {
        let mut child = desk.start("ledger move");
        child.stdin.take().unwrap().write_all(url.as_bytes()).await.unwrap();
        Ended::of(child).await
    };
    assert!(!move_to("mysql://ada:hunter2@127.0.0.1/x").await.exited(1).stderr.contains("hunter2"));
    assert_says(&move_to(&url).await.exited(0).stdout, &["Moved 10 entries"]);

    fs::remove_file(desk.path("state/ledger.db")).unwrap();
    desk.run("Hello").await.exited(0);
    assert_says(&desk.aedile("verify --since kept").await.exited(0).stdout, &["2 runs", "extends"]);
    assert_says(&desk.aedile("ledger backup --out x").await.exited(1).stderr, &["moved to PostgreSQL"]);
    postgres.wait().await.unwrap();
}
