//! MCP servers, skills, web hosts and the webhook, from a pod.

use aedile_e2e::{exit, object};
use aedile_stub::{McpStub, Reply};
use serde_json::json;

use crate::{
    cluster::Cluster,
    tools::{ask, until_unready},
};

#[tokio::test]
async fn a_tool_that_is_not_there_shows_in_status_and_the_others_work() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("reach").await;
    let (name, site) = (team.name.clone(), team.inside.url());
    let server = McpStub::start_on((team.inside.address().ip(), 0).into()).await;
    server.tool("search", |_| "Ticket 7.".into());
    team.inside.answer_others(|_| Reply::status(200));

    let skill = |body: &str| {
        let text = format!("---\nname: tone\ndescription: How to write.\n---\n{body}");
        let mut map = object("ConfigMap", &format!("{name}-tone"), json!({"data": {"SKILL.md": text}}));
        map["metadata"]["labels"] = json!({"aedile.dev/contents": "skill"});
        map
    };
    let secret = object(
        "Secret",
        &name,
        json!({"stringData": {"token": "made-up-token", "url": format!("{site}/hook")}}),
    );
    let key = |key: &str| json!({"name": name, "key": key});
    let policy = &mut team.policy["spec"];
    policy["tools"]["allow"] = json!(["*"]);
    policy["skills"] = json!([{"name": "tone", "configMap": format!("{name}-tone"), "trusted": true}]);
    policy["mcpServers"] = json!([{"name": "t", "url": server.endpoint(), "tokenSecretRef": key("token"), "readOnlyTools": ["search"]}]);
    policy["hosts"] = json!([{"host": team.inside.address().ip(), "private": true}]);
    policy["webhook"] = json!({"urlSecretRef": key("url")});
    team.agent["spec"]["skills"] = json!(["tone"]);
    team.agent["spec"]["tools"] = json!(["http_fetch", "t__serch"]);
    cluster.apply(&[secret, skill("Be wordy.")]).await;
    cluster.apply(&team.objects()).await;
    until_unready(&team.agent, "spec.tools[1]: the MCP server \"t\" has no tool \"t__serch\"").await;

    let mut faulty = skill("");
    faulty["data"]["SKILL.md"] = json!("# Tone");
    cluster.apply(&[faulty]).await;
    until_unready(&team.policy, "must start with front matter").await;
    cluster.apply(&[skill("Be brief.")]).await;
    team.agent["spec"]["tools"][1] = json!("t__search");
    cluster.install(&team).await;

    team.outside.queue([
        Reply::call("skill_load", json!({"name": "tone"})),
        Reply::call("t__search", json!({})),
        Reply::call("http_fetch", json!({"url": site})),
    ]);
    ask(&team, "Go.", exit::SUCCESS).await;
    let results = team.outside.calls().pop().expect("a call").tool_results();
    assert!(results[..2] == ["Be brief.", "Ticket 7."] && results[2].starts_with("HTTP 200"), "{results:?}");
    assert!(server.saw("Bearer made-up-token"));
    team.inside.wait_for_calls(1).await;
    assert_eq!(team.inside.calls()[0].json()["phase"], "Succeeded");
}
