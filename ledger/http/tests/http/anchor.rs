//! Checkpoints in a ConfigMap.

use aedile_ledger::{
    UserApi,
    anchor::{Anchor, Checkpoints},
};
use aedile_ledger_http::ConfigMapAnchor;
use serde_json::{Value, json};

use crate::{api_server::ApiServer, release::Release};

#[tokio::test]
async fn the_anchor_only_advances_and_outlasts_conflicts() {
    let release = Release::start().await;
    let now =
        async || Checkpoints::from([("legal".into(), release.ledger.checkpoint("legal").await.unwrap())]);
    let older = now().await;
    release.finished_run("cases").await;
    let newer = now().await;

    let cluster = ApiServer::default();
    cluster.put_config_map("aedile-checkpoints", Value::Null);
    cluster.contents().conflicts = 2;
    let anchor = ConfigMapAnchor::new(cluster.client(), "aedile-system");
    for checkpoints in [&older, &newer, &older] {
        anchor.advance(checkpoints.clone()).await.unwrap();
    }
    assert_eq!(anchor.load().await.unwrap(), newer);
}

#[tokio::test]
async fn a_missing_or_damaged_anchor_is_an_error_and_not_an_empty_one() {
    let cluster = ApiServer::default();
    let anchor = ConfigMapAnchor::new(cluster.client(), "aedile-system");
    assert!(anchor.load().await.unwrap_err().to_string().contains("aedile-checkpoints"));
    cluster.put_config_map("aedile-checkpoints", json!({"legal": "not a note"}));
    assert!(anchor.load().await.unwrap_err().to_string().contains("not a checkpoint"));
}
