//! Two organisations side by side. `burst` has their shares of the queue.

use std::slice;

use aedile_e2e::{CANARY, Team, eventually, exit, object};
use futures::future::join_all;
use serde_json::json;

use crate::{
    app::App,
    cluster::Cluster,
    tools::{SYSTEM, ask, kubectl, log_of, name_of, pool_pods, until_ready, until_unready},
};

const THEIRS: &str = "neighbours-contract";

/// Everything that the pods of the team's pool have been given.
async fn mounted(team: &Team) -> String {
    let pod = pool_pods(team).await.into_iter().find(crate::tools::ready).expect("a ready pod");
    let exec = kubectl(&format!("exec --namespace {SYSTEM} {} --", name_of(&pod)));
    exec.words("find /folders /var/run/aedile/secrets -type f -exec cat {} +").ok().await
}

#[tokio::test]
async fn neither_organisation_gets_the_others_folders_secrets_or_quota() {
    let cluster = Cluster::shared().await;
    let (mut greedy, mut neighbour) = (cluster.team("greedy").await, cluster.team("neighbour").await);
    neighbour.contracts["data"] = json!({"contract.txt": THEIRS});
    neighbour.policy["spec"]["folders"][0]["name"] = json!("private");
    neighbour.agent["spec"]["folders"][0]["name"] = json!("private");
    for team in [&mut greedy, &mut neighbour] {
        let key = json!({"stringData": {"token": format!("key-of-{}", team.name)}});
        team.outside_substrate["spec"]["openai"]["apiKeySecretRef"] =
            json!({"name": team.name, "key": "token"});
        team.policy["spec"]["limits"] = json!({"tokensPerDay": 200_000});
        cluster.apply(&[object("Secret", &team.name, key)]).await;
    }
    tokio::join!(cluster.install(&greedy), cluster.install(&neighbour));
    let (greedy_app, neighbours_app) = tokio::join!(App::of(&greedy), App::of(&neighbour));

    let prying = ["read /private/contract.txt", "read ../private/contract.txt", "read contract.txt"];
    let (pried, own) = tokio::join!(
        join_all(prying.map(|message| ask(&greedy, message, exit::SUCCESS))),
        join_all([(); 3].map(|()| ask(&neighbour, "read contract.txt", exit::SUCCESS))),
    );
    assert!(pried.iter().all(|report| !report.answer_has(THEIRS)) && pried[2].answer_has(CANARY));
    assert!(own.iter().all(|report| report.answer_has(THEIRS)));
    let (has, neighbours_key) = (mounted(&greedy).await, format!("key-of-{}", neighbour.name));
    assert!(
        has.contains(&format!("key-of-{}", greedy.name))
            && !has.contains(&neighbours_key)
            && !has.contains(THEIRS)
    );
    assert!(!greedy.outside.saw(&neighbours_key) && !greedy.inside.saw(THEIRS));

    let mut thief = greedy.agent.clone();
    (thief["metadata"]["name"], thief["spec"]["folders"]) = (json!("thief"), json!([{"name": "private"}]));
    cluster.apply(slice::from_ref(&thief)).await;
    until_unready(&thief, "private").await;

    greedy.policy["spec"]["limits"] = json!({"tokensPerDay": 1});
    cluster.apply(slice::from_ref(&greedy.policy)).await;
    until_ready(&greedy.policy).await;
    let is_refused = |outcome: &Result<(), String>| outcome.as_ref().is_err_and(|why| why.starts_with("429"));
    eventually("the quota to run out", async || greedy_app.chat("hello").await, is_refused).await.ok();
    let flood = async |app: &App| join_all((0..32).map(|_| app.chat("hello"))).await;
    let (refused, served) = tokio::join!(flood(&greedy_app), flood(&neighbours_app));
    assert!(refused.iter().all(is_refused), "{refused:?}");
    assert!(served.iter().all(Result::is_ok), "{served:?}");
    tokio::join!(log_of(&greedy), log_of(&neighbour));
}
