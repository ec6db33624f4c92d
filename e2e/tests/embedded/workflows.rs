//! The reference manifests, and their workflow from the command line.

use std::fs;

use aedile_e2e::{CANARY, Call, FEE_REPORT, Report, binary, exit, manifest, repository};
use serde_json::{Value, json};

use crate::workspace::Workspace;

#[tokio::test]
async fn the_reference_manifests_load() {
    let check = Call::new(binary()).words("policy check --json -f").arg(repository("examples/reference"));
    let found: Value = check.exits(exit::SUCCESS).await.json();

    assert_eq!(found["errors"], json!([]));
    let mut warnings = found["warnings"].as_array().unwrap().iter().map(Value::to_string);
    assert_eq!(warnings.find(|warning| warning.contains("workflows.yaml")), None);
}

#[tokio::test]
async fn the_example_workflow_asks_and_then_writes_its_report() {
    let mut workspace = Workspace::new().await;
    let added = workspace.team.add_fee_audit();
    let (file, drafts) = (workspace.path("team.yaml"), workspace.path(&workspace.team.name));
    fs::write(&file, manifest(&[workspace.team.objects(), added.to_vec()].concat())).unwrap();
    fs::create_dir(&drafts).unwrap();
    let run = |inputs: &str| workspace.aedile("run --json workflow/fee-audit -f").arg(&file).words(inputs);
    let both = "--input contracts=contract.txt --input contracts=large.txt";

    let refused = run("--input threshold=high").exits(exit::USAGE).await.stderr;
    assert!(
        refused.contains("\"contracts\" is a required") && refused.contains("inputs.threshold"),
        "{refused}"
    );

    let below: Report = run(&format!("{both} --input threshold=20000")).exits(exit::SUCCESS).await.json();
    assert_eq!(below.answer.as_deref(), FEE_REPORT.strip_prefix("Fees: "));
    assert!(!drafts.join("fees.md").exists());

    let asked: Report = run(both).exits(exit::WAITING).await.json();
    assert_eq!(asked.reason.as_deref(), Some("Question"));
    let done: Report =
        workspace.aedile("answer --json").arg(&asked.run).arg("write").exits(exit::SUCCESS).await.json();
    assert_eq!((done.class.as_str(), &done.answer), ("restricted", &below.answer));
    assert_eq!(fs::read_to_string(drafts.join("fees.md")).unwrap(), FEE_REPORT);

    let outside = &workspace.team.outside;
    assert!(!outside.saw(CANARY) && !outside.saw("fees.md"));
    workspace.aedile("verify").ok().await;
}
