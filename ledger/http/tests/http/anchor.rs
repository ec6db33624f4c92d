//! Checkpoints in a ConfigMap.

use aedile_ledger::{
    UserApi,
    anchor::{Anchor, Checkpoints},
};
use aedile_ledger_http::ConfigMapAnchor;
use serde_json::{Value, json};

use crate::{api_server::ApiServer, release::Release};

#[tokio::test]
async fn the_anchor_only_advances_whoever_writes_last() {
    let release = Release::start().await;
    let now =
        async || Checkpoints::from([("legal".into(), release.ledger.checkpoint("legal").await.unwrap())]);
    let older = now().await;
    release.finished_run("cases").await;
    let newer = now().await;

    for (first, second) in [(&older, &newer), (&newer, &older)] {
        let cluster = ApiServer::default();
        cluster.put_config_map("aedile-checkpoints", Value::Null);
        let [one, other] = [(); 2].map(|()| ConfigMapAnchor::new(cluster.client(), "aedile-system"));
        tokio::try_join!(one.advance(first.clone()), other.advance(second.clone())).unwrap();
        assert_eq!(cluster.contents().conflicts, 1);
        assert_eq!(one.load().await.unwrap(), newer);
    }
}

#[tokio::test]
async fn a_missing_or_damaged_anchor_is_an_error_and_not_an_empty_one() {
    let cluster = ApiServer::default();
    let anchor = ConfigMapAnchor::new(cluster.client(), "aedile-system");
    assert!(anchor.load().await.unwrap_err().to_string().contains("aedile-checkpoints"));
    cluster.put_config_map("aedile-checkpoints", json!({"legal": "not a note"}));
    assert!(anchor.load().await.unwrap_err().to_string().contains("not a checkpoint"));
}
