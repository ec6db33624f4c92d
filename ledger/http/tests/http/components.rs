//! Nodes and the operator.

use std::time::Duration;

use aedile_crds::Phase;
use aedile_ledger::{
    Error, SecretKey,
    api::{AppApi, ClaimRequest, Heartbeat, RunObject, Submission},
};
use aedile_ledger_http::{
    client,
    pki::{Identity, Keys},
};
use serde_json::json;

use crate::{
    api_server::OWN_AUDIENCE,
    release::{Release, SHARED_POOL, pod, submission},
};

#[tokio::test]
async fn a_node_gets_its_pool_and_name_from_its_token() {
    let (release, key) = (Release::start().await, SecretKey::generate());
    let enrolled = release.node(&key).await;
    assert_eq!(enrolled.pool, "shared");
    let enrolment = release.operator().fleet().await.unwrap().nodes.remove(0).enrolment;
    assert_eq!((enrolment.key, &*enrolment.node, &*enrolment.identity), (key.public(), "pod-1", SHARED_POOL));
}

#[tokio::test]
async fn only_a_pod_of_a_pool_may_enrol() {
    let (release, key) = (Release::start().await, SecretKey::generate());
    let wrong_audience = release.enrol(pod(SHARED_POOL), OWN_AUDIENCE, &key).await;
    assert!(matches!(wrong_audience, Err(Error::Unauthenticated(_))));
    for user in [
        pod("system:serviceaccount:elsewhere:aedile-pool-shared"),
        pod("system:serviceaccount:aedile-system:default"),
        pod("system:serviceaccount:aedile-system:aedile-pool-"),
        json!({"username": SHARED_POOL}),
    ] {
        assert!(
            matches!(release.enrol(user.clone(), "aedile", &key).await, Err(Error::Forbidden(_))),
            "{user}"
        );
    }
    assert_eq!(release.operator().fleet().await.unwrap().nodes, []);
}

#[tokio::test]
async fn a_node_that_was_forgotten_enrols_again_with_its_next_heartbeat() {
    let (release, key) = (Release::start().await, SecretKey::generate());
    let node = release.node(&key).await.ledger;
    node.leave().await.unwrap();
    assert_eq!(
        node.claim(ClaimRequest { max: 1, ..Default::default() }).await.unwrap_err(),
        Error::UnknownNode
    );
    node.heartbeat(Heartbeat::default()).await.unwrap();
    assert_eq!(release.operator().fleet().await.unwrap().nodes.len(), 1);
}

#[tokio::test]
async fn the_operator_follows_and_cancels_the_runs_of_its_objects() {
    let release = Release::start().await;
    let operator = release.operator();
    let object = Some(RunObject { name: "first".into(), uid: "1".into() });
    let run = operator.submit(Submission { object, ..submission("cases") }).await.unwrap().run;
    let cursor = operator.changes(0, Duration::ZERO).await.unwrap().cursor;
    let (changes, _) =
        tokio::join!(operator.changes(cursor, Duration::MAX), operator.cancel(run, "run/first"));
    assert_eq!(changes.unwrap().runs[0].phase, Phase::Cancelled);
}

#[tokio::test]
async fn neither_a_node_nor_another_authority_passes_as_the_operator() {
    let release = Release::start().await;
    let node = release.node(&SecretKey::generate()).await.credentials;
    let refused = client::operator(&release.url(), &node).unwrap().fleet().await;
    assert!(matches!(refused, Err(Error::Unauthenticated(_))), "{refused:?}");

    // The other authority is even the cluster's own client authority.
    let (other, key) = (Keys::generate().unwrap(), SecretKey::generate());
    release.cluster.put_config_map(
        "extension-apiserver-authentication",
        json!({"client-ca-file": other.ca_certificate}),
    );
    let certificate = other.authority().unwrap().issue(&Identity::Operator, &key.public()).unwrap();
    let foreign =
        aedile_ledger_http::pki::Credentials::new(release.authority.trust().clone(), &key, certificate);
    let refused = client::operator(&release.url(), &foreign.unwrap()).unwrap().fleet().await;
    assert!(matches!(refused, Err(Error::Unauthenticated(_))), "{refused:?}");
}

#[tokio::test]
async fn a_ledger_with_another_authority_is_not_believed() {
    let release = Release::start().await;
    let other = Keys::generate().unwrap().authority().unwrap().credentials(Identity::Operator).unwrap();
    let error = client::operator(&release.url(), &other).unwrap().fleet().await.unwrap_err();
    assert!(error.to_string().contains("invalid peer certificate"), "{error}");
}

#[tokio::test]
async fn a_shutdown_ends_long_polls_and_clients_come_back_by_themselves() {
    let mut release = Release::start().await;
    let node = release.node(&SecretKey::generate()).await.ledger;
    let waiting = node.clone();
    let poll = tokio::spawn(async move {
        waiting.claim(ClaimRequest { max: 1, wait: Duration::MAX, ..Default::default() }).await
    });
    node.heartbeat(Heartbeat::default()).await.unwrap();

    release.stop_serving().await;
    assert!(poll.await.unwrap().unwrap_err().is_retryable());
    assert!(node.heartbeat(Heartbeat::default()).await.unwrap_err().is_retryable());
    release.serve().await;
    node.heartbeat(Heartbeat::default()).await.unwrap();
}

#[tokio::test]
async fn the_address_must_be_https() {
    let credentials = Keys::generate().unwrap().authority().unwrap().credentials(Identity::Operator).unwrap();
    for url in ["http://ledger:8443", "ledger:8443", "https://ledger/api", ""] {
        assert!(matches!(client::operator(url, &credentials), Err(Error::Invalid(_))), "{url}");
    }
}

#[tokio::test]
async fn a_node_learns_who_calls_its_gateway_and_acts_with_their_rights_alone() {
    let release = Release::start().await;
    let door = client::door(&release.url(), &release.node(&SecretKey::generate()).await.credentials).unwrap();
    let (app, unbound) = ("system:serviceaccount:cases:app", "system:serviceaccount:cases:unbound");
    for (token, user, audience) in [
        ("own", app, OWN_AUDIENCE),
        ("projected", app, "aedile-gateway"),
        ("foreign", app, "elsewhere"),
        ("unbound", unbound, OWN_AUDIENCE),
        ("person", "ada", OWN_AUDIENCE),
    ] {
        release.cluster.contents().tokens.insert(token.into(), (json!({"username": user}), audience));
    }
    release
        .cluster
        .contents()
        .grants
        .extend([format!("{app} create runs cases"), "ada create runs *".into()]);
    let key = release.ledger.create_key("cases", "wiki", "ada").await.unwrap().secret;

    for (token, name) in [("own", app), ("projected", app), (&key, "aedile:key:cases:wiki")] {
        let caller = door.admit(token).await.unwrap();
        assert_eq!((&*caller.name, &*caller.namespace, &*caller.home.org), (name, "cases", "legal"));
        let run = caller.api.submit(submission("cases")).await.unwrap().run;
        assert_eq!(caller.api.withdraw(run, "").await.unwrap().phase, Phase::Cancelled);
        assert!(matches!(caller.api.submit(submission("tenders")).await, Err(Error::Forbidden(_))));
    }
    for token in ["foreign", "made-up", "aedile_made_up"] {
        assert!(matches!(door.admit(token).await, Err(Error::Unauthenticated(_))), "{token}");
    }
    for token in ["unbound", "person"] {
        assert!(matches!(door.admit(token).await, Err(Error::Forbidden(_))), "{token}");
    }
}
