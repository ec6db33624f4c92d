//! What an auditor can prove.

use std::fs;

use aedile_e2e::{CANARY, Call, Report, binary, exit};
use serde_json::Value;

use crate::workspace::Workspace;

async fn one_run() -> (Workspace, Report) {
    let workspace = Workspace::new().await;
    let report = workspace.ask("read contract.txt", exit::SUCCESS).await;
    (workspace, report)
}

#[tokio::test]
async fn verify_names_the_one_stored_entry_that_was_changed() {
    let (workspace, report) = one_run().await;
    workspace.aedile("verify").ok().await;

    let database = rusqlite::Connection::open(workspace.path("state/ledger.db")).unwrap();
    let rewrite = r#"UPDATE entries SET body = replace(body, '"placed":"legal-outside"', '"placed":"legal-inside"')
                     WHERE body LIKE '%"placed":"legal-outside"%'"#;
    assert_eq!(database.execute(rewrite, []), Ok(1));
    drop(database);

    let changed = &report.steps[0].id;
    let said = workspace.aedile("verify").exits(exit::FAILED).await.stdout;
    assert!(said.contains(changed), "{said}");
    let found: Value = workspace.aedile("verify --json").exits(exit::FAILED).await.json();
    assert_eq!(found["logs"][0]["fault"]["step"], changed.as_str());
}

#[tokio::test]
async fn an_export_holds_no_material_and_verifies_with_the_key_alone() {
    let (workspace, report) = one_run().await;
    let (bundle, altered) = (workspace.path("export"), workspace.path("altered"));
    workspace.aedile("ledger export --out").arg(&bundle).ok().await;
    let key = workspace.aedile("ledger key").ok().await;
    fs::remove_dir_all(workspace.path("state")).unwrap();
    let verify = |file| Call::new(binary()).words("verify --key").arg(key.trim()).arg("--bundle").arg(file);

    let text = fs::read_to_string(&bundle).unwrap();
    assert!(text.contains(&report.run));
    assert!(!text.contains(CANARY) && !text.contains("contract.txt"));
    verify(&bundle).ok().await;

    fs::write(&altered, text.replace(r#""placed":"legal-inside""#, r#""placed":"legal-outside""#)).unwrap();
    let said = verify(&altered).exits(exit::FAILED).await.stdout;
    assert!(said.contains(&report.steps[2].id), "{said}");
}

#[tokio::test]
async fn why_explains_a_run_without_its_material_and_logs_shows_it() {
    let (workspace, report) = one_run().await;

    let why = workspace.aedile("why").arg(&report.steps[2].id).ok().await;
    for fact in ["restricted", "contracts", "legal-inside", "legal-outside"] {
        assert!(why.contains(fact), "no {fact} in {why}");
    }
    assert!(!why.contains(CANARY));
    assert!(workspace.aedile("logs").arg(&report.run).ok().await.contains(CANARY));
}
