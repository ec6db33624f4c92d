//! Too much work is refused at the door, with a time to come back.

use std::io;

use aedile_ledger_http::server::MAX_USER_CALLS;
use futures::{StreamExt, stream};
use reqwest::{Body, Response, header};
use serde_json::json;

use crate::release::{MAX_PENDING, Release};

fn assert_deferred(response: &Response, status: u16) {
    assert_eq!(response.status(), status);
    assert_eq!(response.headers()[header::RETRY_AFTER], "1");
}

#[tokio::test]
async fn a_backlog_refuses_new_runs_of_its_own_organisation_only() {
    let release = Release::start().await;
    let user = release.http("ada", &["create runs *"]);
    let start = async |namespace, key: u64| {
        let call = user.call("post", &format!("/namespaces/{namespace}/runs")).header("Idempotency-Key", key);
        call.json(&json!({"agent": "reader", "message": "Hello"})).send().await.unwrap()
    };
    for key in 0..MAX_PENDING {
        assert_eq!(start("cases", key).await.status(), 200);
    }
    assert_deferred(&start("cases", MAX_PENDING).await, 429);
    assert_eq!(start("cases", 0).await.status(), 200);
    assert_eq!(start("sales", 0).await.status(), 200);
}

#[tokio::test]
async fn runs_go_on_when_users_have_too_many_calls_in_progress() {
    let release = Release::start().await;
    let user = release.http("ada", &["create runs cases"]);
    let stalled = (0..=MAX_USER_CALLS).map(|_| {
        let call =
            user.call("post", "/namespaces/cases/runs").header(header::CONTENT_TYPE, "application/json");
        call.body(Body::wrap_stream(stream::pending::<io::Result<String>>())).send()
    });
    let mut stalled: stream::FuturesUnordered<_> = stalled.collect();
    assert_deferred(&stalled.next().await.unwrap().unwrap(), 503);
    release.finished_run("cases").await;
}
