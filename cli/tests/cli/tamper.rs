//! Each way of changing a database or an export is caught by `verify`, and named.

use std::fs;

use aedile_ledger::Digest;

use crate::desk::{Desk, assert_says};

/// In the review, entry 5 of the run places the contract inside. It is at position 7 of 10, and was signed
/// together with the entry before it.
#[tokio::test]
async fn every_change_to_the_database_is_named_live_and_in_an_export() {
    let desk = Desk::with_a_run().await;
    let (run, key) = (desk.latest_run().await, desk.key().await);
    desk.aedile("ledger backup --out honest.db").await.exited(0);
    let select = "SELECT id, body FROM entries WHERE seq = 5";
    let (id, body): (i64, String) = desk.database().query_one(select, [], |row| row.try_into()).unwrap();
    let (next, forged) = (id + 1, body.replace(r#""placed":"inside""#, r#""placed":"outside""#));
    let leaf = Digest::leaf(forged.as_bytes());

    let changes = [
        (
            format!("UPDATE entries SET body = replace(body, 'inside', 'insida') WHERE id = {id}"),
            format!("entry 7 ({run}:5): it was changed"),
        ),
        (format!("DELETE FROM entries WHERE id = {id}"), "entry 7: it is missing".to_owned()),
        (
            format!(
                "UPDATE entries SET id = -1 WHERE id = {id}; UPDATE entries SET id = {id} WHERE id = {next}; \
                 UPDATE entries SET id = {next} WHERE id = -1"
            ),
            format!("entry 6 ({run}:4): the signature over the batch of 3"),
        ),
        (
            format!("UPDATE entries SET body = '{forged}', leaf = x'{leaf}' WHERE id = {id}"),
            format!("entry 6 ({run}:4): the signature over the batch of 2"),
        ),
        (
            format!("DELETE FROM entries WHERE id > {id}"),
            "entry 8: it is missing: a signed checkpoint".to_owned(),
        ),
    ];
    for (change, named) in changes {
        desk.restore("honest.db");
        desk.aedile("verify").await.exited(0);
        desk.database().execute_batch(&change).unwrap();

        assert_says(&desk.aedile("verify").await.exited(3).stdout, &["FAILED default:", &named]);
        desk.aedile("ledger export --out log.jsonl").await.exited(0);
        let offline = desk.offline(&format!("verify --bundle log.jsonl --key {key}")).await;
        assert_says(&offline.exited(3).stdout, &["FAILED:", &named]);
    }
}

#[tokio::test]
async fn lines_that_leave_or_move_in_an_export_are_named() {
    let desk = Desk::with_a_run().await;
    desk.aedile("ledger export --out log.jsonl").await.exited(0);
    let (export, key) = (fs::read_to_string(desk.path("log.jsonl")).unwrap(), desk.key().await);
    type Change = fn(&mut Vec<&str>);
    let changes: [(Change, _); 3] = [
        (|lines| _ = lines.remove(5), "entry 4: it is missing or out of order"),
        (|lines| lines.swap(5, 6), "entry 4: it is missing or out of order"),
        (|lines| lines.truncate(5), "entry 4: the export breaks off"),
    ];
    for (change, named) in changes {
        let mut lines: Vec<_> = export.split_inclusive('\n').collect();
        change(&mut lines);
        fs::write(desk.path("log.jsonl"), lines.concat()).unwrap();
        assert_says(
            &desk.offline(&format!("verify --bundle log.jsonl --key {key}")).await.exited(3).stdout,
            &[named],
        );
    }
}
