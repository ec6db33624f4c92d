//! The token, API keys, and what keeps organisations apart.

use std::os::unix::fs::PermissionsExt;

use aedile_stub::Reply;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Answer, CHAT, MESSAGES, asking, eventually};
use crate::desk::{Desk, assert_says, object};

async fn new_key(desk: &Desk, words: &str) -> String {
    desk.aedile(&format!("key create {words}")).await.exited(0).stdout.trim().to_owned()
}

#[tokio::test]
async fn only_health_answers_a_stranger_and_the_token_outlasts_a_restart() {
    let mut desk = Desk::new().await;
    desk.more.push(object("Run", "first", json!({"agent": "reviewer", "message": "Hello"})));
    let mut tokens = Vec::new();
    for _ in 0..2 {
        let served = desk.serve().await;
        for path in [CHAT, MESSAGES, "/mcp", "/api/v1/namespaces/default/runs"] {
            for token in ["made-up", "aedile_made_up", ""] {
                Answer::to(served.post_as(token, path, &asking("Hi", json!({})))).await.is(401);
            }
        }
        Answer::to(served.client.get(format!("{}/healthz", served.url))).await.is(200);
        let runs = async || Answer::to(served.get("/api/v1/runs")).await.json();
        eventually(async || runs().await[0]["phase"] == "Succeeded").await;
        assert_eq!((runs().await.as_array().unwrap().len(), desk.outside.calls().len()), (1, 1));
        tokens.push(served.token.clone());
        served.stop().await;
    }
    assert_eq!(tokens[0], tokens[1]);
    assert_eq!(desk.path("state/token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_key_calls_models_and_starts_runs_until_it_is_revoked() {
    let mut desk = Desk::new().await;
    desk.more.push(object("Agent", "helper", json!({"mission": "Help.", "exposed": true})));
    let served = desk.serve().await;
    let key = new_key(&desk, "tickets").await;
    let ask = || {
        served
            .client
            .post(format!("{}{MESSAGES}", served.url))
            .header("x-api-key", &key)
            .json(&asking("Hi", json!({})))
    };
    Answer::to(ask()).await.is(200);

    let get = |path: String| {
        Answer::to(served.client.get(format!("{}/api/v1{path}", served.url)).bearer_auth(&key))
    };
    let start = |token, agent| {
        Answer::to(served.post_as(
            token,
            "/api/v1/namespaces/default/runs",
            &json!({"agent": agent, "message": "Hi"}),
        ))
    };
    for (agent, answer) in [("helper", json!("ok")), ("reviewer", Value::Null)] {
        let run = start(&key, agent).await.is(200).json()["run"].as_str().unwrap().to_owned();
        let outcome = get(format!("/runs/{run}/outcome?waitMs=60000")).await.json();
        assert_eq!((&outcome["phase"], &outcome["answer"]), (&json!("Succeeded"), &answer));
        assert_eq!(outcome["by"], "aedile:key:default:tickets");
        assert_eq!(get(format!("/runs/{run}?payloads=true")).await.json()["answer"], Value::Null);
        get(format!("/runs/{run}/entries?payloads=true")).await.is(403);
        Answer::to(served.post_as(
            &key,
            &format!("/api/v1/runs/{run}/answer"),
            &json!({"answer": "approve"}),
        ))
        .await
        .is(403);
    }
    let others = start(&served.token, "helper").await.json()["run"].as_str().unwrap().to_owned();
    get(format!("/runs/{others}/outcome")).await.is(404);
    get("/namespaces/default/keys".into()).await.is(403);

    assert_says(&desk.aedile("key create tickets").await.exited(1).stderr, &["choose another name"]);
    assert_says(&desk.aedile("key create Tickets").await.exited(1).stderr, &["lower-case"]);
    assert_says(&desk.aedile("key create a -n nowhere").await.exited(1).stderr, &["nowhere"]);
    assert_says(&desk.aedile("key revoke wiki").await.exited(1).stderr, &["aedile key list"]);
    desk.aedile("key revoke tickets").await.exited(0);
    eventually(async || Answer::to(ask()).await.status == 401).await;
    assert!(desk.aedile("key list --json").await.json(0)[0]["revoked"].is_string());
    assert_says(
        &desk.aedile("key list").await.exited(0).stdout,
        &["NAME", "REVOKED", "tickets", "local:uid-"],
    );
    served.stop().await;
    assert!(
        !String::from_utf8_lossy(&std::fs::read(desk.path("state/ledger.db")).unwrap()).contains(&key[7..])
    );
}

#[tokio::test]
async fn two_organisations_use_neither_each_others_secrets_nor_quota() {
    let mut desk = Desk::new().await;
    desk.policy = json!({"namespaceSelector": {}, "classification": {"default": "public"}});
    for (org, stub) in [("legal", &desk.inside), ("sales", &desk.outside)] {
        let endpoint =
            json!({"baseUrl": stub.url(), "model": "m", "apiKeySecretRef": {"name": org, "key": "token"}});
        let policy = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": org}},
            "placement": [{"class": "public", "allow": [org]}],
            "limits": {"tokensPerDay": 1000},
        });
        desk.more.extend([
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": org}}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": org}, "stringData": {"token": format!("key-of-{org}")}}),
            object("Substrate", org, json!({"jurisdiction": "eu", "maxClass": "public", "openai": endpoint})),
            object("Policy", org, policy),
        ]);
        let usage = json!({"prompt_tokens": 1, "completion_tokens": 299});
        stub.answer(move |_| {
            Reply::json(&json!({"choices": [{"message": {"content": "ok"}}], "usage": usage}))
        });
    }
    let served = desk.serve().await;
    let (legal, sales) = (new_key(&desk, "app -n legal").await, new_key(&desk, "app -n sales").await);
    let ask = |key, model| {
        Answer::to(served.post_as(key, CHAT, &asking("Hi", json!({"model": model, "max_tokens": 298}))))
    };
    ask(&legal, "sales").await.is(403);

    let answers = join_all((0..12).map(|_| ask(&legal, "auto"))).await;
    let (passed, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 200);
    assert_eq!((passed.len(), desk.inside.calls().len()), (3, 3));
    for answer in refused.into_iter().map(|answer| answer.is(429)) {
        assert!(answer.text.contains("tokensPerDay") && answer.header("retry-after").parse::<u32>().is_ok());
    }
    let greedy = served.post_as(&sales, CHAT, &asking("Hi", json!({"max_tokens": 1001})));
    let never = Answer::to(greedy).await.is(429);
    assert!(never.text.contains("this call alone") && never.header("x-should-retry") == "false");
    assert_eq!(ask(&sales, "auto").await.is(200).header("x-aedile-substrate"), "sales");
    assert!(
        desk.inside.saw("key-of-legal")
            && !desk.inside.saw("key-of-sales")
            && !desk.outside.saw("key-of-legal")
    );

    served.stop().await;
    let report = desk.aedile("usage -A").await.exited(0).stdout;
    assert_says(
        &report,
        &[
            "legal aedile:key:legal:app legal 3 3 897",
            "Total 4 4 1196",
            "legal legal tokensPerDay 900 1000",
            "sales sales tokensPerDay 300",
        ],
    );
}
