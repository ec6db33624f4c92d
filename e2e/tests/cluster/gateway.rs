//! One base URL for every caller: those of the shared pool, and those whose secrets only their own pool has.

use aedile_e2e::{eventually, object};
use serde_json::{Value, json};

use crate::{
    app::App,
    cluster::Cluster,
    tools::{SYSTEM, aedile, kubectl, log_of},
};

#[tokio::test]
async fn accounts_and_keys_are_served_by_the_pool_of_their_namespace() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("apps").await;
    team.agent["spec"]["exposed"] = true.into();
    team.outside_substrate["spec"]["openai"]["apiKeySecretRef"] = json!({"name": team.name, "key": "token"});
    cluster
        .apply(&[object("Secret", &team.name, json!({"stringData": {"token": "only-in-its-pool"}}))])
        .await;
    cluster.install(&team).await;
    let client = App::of(&team).await.client;
    let ask = async |token: &str, model: &str| {
        let url = format!("http://aedile-gateway.{SYSTEM}.svc.cluster.local:8080/v1/messages");
        let body =
            json!({"model": model, "max_tokens": 16, "messages": [{"role": "user", "content": "hello"}]});
        let answer = client.post(url).header("x-api-key", token.trim()).json(&body).send().await.unwrap();
        (answer.status().as_u16(), answer.json::<Value>().await.unwrap())
    };
    let in_namespace = |words: &str| kubectl(words).arg("--namespace").arg(&team.name).ok();

    let (token, key) = (
        in_namespace("create token app --audience aedile-gateway").await,
        aedile(&team, "key create wiki").ok().await,
    );
    let outside = format!("{}-outside", team.name);
    for (credential, model) in
        [(&token, outside.as_str()), (&key, "auto"), (&token, "agent/reviewer"), (&key, "agent/reviewer")]
    {
        let (_, answer) =
            eventually(model, async || ask(credential, model).await, |(status, _)| *status != 503).await;
        assert_eq!(answer["content"][0]["text"], "Hello.", "{answer}");
    }
    assert!(
        team.outside.saw("only-in-its-pool")
            && !team.outside.saw(token.trim())
            && !team.outside.saw(key.trim())
    );

    in_namespace("create serviceaccount unbound").await;
    assert_eq!(ask(&in_namespace("create token unbound").await, "auto").await.0, 403);
    assert_eq!(ask(&in_namespace("create token app --audience elsewhere").await, "auto").await.0, 401);
    aedile(&team, "key revoke wiki").ok().await;
    eventually("the key to be refused", async || ask(&key, "auto").await.0, |status| *status == 401).await;
    assert!(aedile(&team, "usage").ok().await.contains(&format!("system:serviceaccount:{}:app", team.name)));
    log_of(&team).await;
}
