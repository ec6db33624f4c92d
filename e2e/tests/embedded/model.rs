//! A real llama-server as a child process.

use aedile_e2e::{GEOGRAPHY_TEMPLATE, Report, exit, model, tell_the_demo};
use serde_json::json;

use crate::workspace::Workspace;

#[tokio::test]
async fn the_demo_answers_from_the_real_model() {
    tell_the_demo("embedded").await;
}

#[tokio::test]
async fn a_model_whose_template_cannot_call_tools_is_given_no_step_with_tools() {
    let mut workspace = Workspace::new().await;
    let with_tools = workspace.team.agent.clone();
    manage_inside(&mut workspace);
    workspace.team.agent = with_tools;

    let held: Report = workspace.run("Hello").words("--class restricted").exits(exit::HELD).await.json();

    assert_eq!(held.trail(), ["restricted inference held"]);
    assert!(workspace.aedile("why --json").arg(held.run).ok().await.contains("noTools"));
}

/// With a template that knows nothing of tools.
fn manage_inside(workspace: &mut Workspace) {
    let model = model();
    let weights = json!({"path": model.file_name().and_then(|name| name.to_str()), "volume": {"hostPath": {"path": model.parent()}}});
    workspace.team.manage_inside(json!({"model": weights, "chatTemplate": GEOGRAPHY_TEMPLATE}));
}

#[tokio::test]
async fn a_managed_model_uses_the_chat_template_of_its_substrate() {
    let mut workspace = Workspace::new().await;
    manage_inside(&mut workspace);

    let report: Report = workspace.run("Hello").words("--class restricted").exits(exit::SUCCESS).await.json();

    assert!(report.answer_has("Paris"), "{report:?}");
}
