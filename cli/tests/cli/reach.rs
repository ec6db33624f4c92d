//! Skills, an MCP server and a webhook, from manifests.

use aedile_stub::{McpStub, Reply, Stub};
use serde_json::json;

use crate::desk::{Desk, Ended, assert_says, object};

fn with_a_skill(desk: &mut Desk, text: &str) {
    let metadata = json!({"name": "tone", "labels": {"aedile.dev/contents": "skill"}});
    desk.more.push(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"SKILL.md": text}}),
    );
    desk.policy["skills"] = json!([{"name": "tone", "trusted": true}]);
}

#[tokio::test]
async fn a_run_uses_them_all_and_the_fullest_log_has_no_material() {
    let (mut desk, server, site) = (Desk::new().await, McpStub::start().await, Stub::start().await);
    with_a_skill(&mut desk, "---\nname: tone\ndescription: How to write.\n---\nA canary skill.");
    server.tool("search", |_| "A canary ticket.".into());
    site.answer_gets(|_| Reply::status(200).header("content-type", "text/html").body("<p>A canary page."));
    site.answer_others(|_| Reply::status(200));
    desk.policy["tools"]["allow"] = json!(["*"]);
    desk.policy["mcpServers"] = json!([{"name": "t", "url": server.endpoint(), "readOnlyTools": ["*"]}]);
    desk.policy["hosts"] = json!([{"host": "127.0.0.1", "private": true}]);
    desk.policy["webhook"] = json!({"urlSecretRef": {"name": "hook", "key": "url"}});
    let url = json!({"url": format!("{}/canary-hook", site.url())});
    desk.more
        .push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hook"}, "stringData": url}));
    let agent = json!({"mission": "Help.", "tools": ["t__*", "web_read"], "skills": ["tone"]});
    desk.more.push(object("Agent", "clerk", agent));
    desk.outside.queue([
        Reply::call("skill_load", json!({"name": "tone"})),
        Reply::call("t__search", json!({"for": "canary"})),
        Reply::call("web_read", json!({"url": format!("{}/canary", site.url())})),
    ]);
    desk.write_manifests();

    let mut command = desk.bare("--state state --json run -f all.yaml clerk Go");
    let ended = Ended::of(command.env("AEDILE_LOG", "trace").spawn().unwrap()).await;
    assert_eq!(ended.stderr.lines().find(|line| line.contains("canary")), None);
    let run = ended.json(0)["run"].take();
    assert_eq!(
        desk.outside.calls()[3].tool_results(),
        ["A canary skill.", "A canary ticket.", "A canary page."]
    );
    let told = site.calls().pop().expect("the webhook is told before the command exits").json();
    assert_eq!((&told["run"], &told["phase"]), (&run, &json!("Succeeded")));
}

#[tokio::test]
async fn policy_check_names_a_faulty_skill_and_a_missing_secret() {
    let mut desk = Desk::new().await;
    with_a_skill(&mut desk, "# Tone");
    desk.policy["webhook"] = json!({"urlSecretRef": {"name": "hook", "key": "url"}});
    desk.write_manifests();
    let Ended { stdout, stderr, .. } = desk.offline("policy check -f all.yaml").await;
    let said = stdout + &stderr;
    assert_says(&said, &["spec.skills[0]", "SKILL.md must start with front matter"]);
    assert_says(&said, &["spec.webhook.urlSecretRef", "Secret \"hook\" is not in these manifests"]);
}
