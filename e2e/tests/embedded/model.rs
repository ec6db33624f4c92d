//! A real llama-server as a child process.

use aedile_e2e::{GEOGRAPHY_TEMPLATE, Report, exit, model, tell_the_demo};
use serde_json::json;

use crate::workspace::Workspace;

#[tokio::test]
async fn the_demo_answers_from_the_real_model() {
    tell_the_demo("embedded").await;
}

#[tokio::test]
async fn a_managed_model_uses_the_chat_template_of_its_substrate() {
    let mut workspace = Workspace::new().await;
    let model = model();
    let weights = json!({"path": model.file_name().unwrap().to_str(), "volume": {"hostPath": {"path": model.parent()}}});
    workspace.team.manage_inside(json!({"model": weights, "chatTemplate": GEOGRAPHY_TEMPLATE}));

    let report: Report = workspace.run("Hello").words("--class restricted").exits(exit::SUCCESS).await.json();

    assert!(report.answer_has("Paris"), "{report:?}");
}
