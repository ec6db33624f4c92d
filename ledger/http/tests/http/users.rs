//! Who is who, and who sees what.

use aedile_crds::Phase;
use aedile_ledger::{
    Error, Event, SecretKey,
    api::{RunFilter, Submission},
    entry::{Answer, MAX_PAYLOAD_BYTES},
    verify::verify,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};

use crate::release::{ANSWER, Release, SHARED_POOL, pod, submission, with_certificate};

fn only(namespace: &str) -> RunFilter {
    RunFilter { namespace: Some(namespace.into()), ..RunFilter::default() }
}

/// A kubeconfig's user `ada` of the group `lawyers`.
fn certificate_from(issuer: &Issuer<KeyPair>) -> Value {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, "ada");
    params.distinguished_name.push(DnType::OrganizationName, "lawyers");
    with_certificate(&params.signed_by(&key, issuer).unwrap().pem(), &key.serialize_pem())
}

#[tokio::test]
async fn a_run_is_recorded_under_the_callers_real_name_and_started_once_for_a_key() {
    let release = Release::start().await;
    let user = release.user("ada", &["create runs cases"]);
    let keyed = || Submission { key: Some("ticket-7".into()), ..submission("cases") };
    let first = user.submit(keyed()).await.unwrap();
    assert_eq!(first.by, "ada");
    assert_eq!(user.submit(keyed()).await.unwrap().run, first.run);
    let different = user.submit(Submission { message: "Another".into(), ..keyed() }).await;
    assert_eq!(different.unwrap_err(), Error::KeyReused(first.run));
    assert!(matches!(user.submit(submission("sales")).await, Err(Error::Forbidden(_))));
}

#[tokio::test]
async fn a_message_may_be_long_but_not_beyond_the_limit() {
    let release = Release::start().await;
    let user = release.user("ada", &["create runs cases"]);
    let of = |length| Submission { message: "a".repeat(length), ..submission("cases") };
    user.submit(of(3 << 20)).await.unwrap();
    let error = user.submit(of(MAX_PAYLOAD_BYTES + 1)).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }), "{error}");
}

#[tokio::test]
async fn certificates_count_only_from_the_clusters_client_authority() {
    let release = Release::start().await;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let clients = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    release
        .cluster
        .put_config_map("extension-apiserver-authentication", json!({"client-ca-file": clients.pem()}));
    release.cluster.contents().grants.insert("lawyers create runs cases".into());

    let user = release.user_of(certificate_from(&clients)).unwrap();
    assert_eq!(user.submit(submission("cases")).await.unwrap().by, "ada");

    let own_key = KeyPair::from_pem(&release.keys.ca_key).unwrap();
    let own = Issuer::from_ca_cert_pem(&release.keys.ca_certificate, own_key).unwrap();
    let refused = release.user_of(certificate_from(&own)).unwrap().submit(submission("cases")).await;
    assert!(matches!(refused, Err(Error::Unauthenticated(_))));
}

#[tokio::test]
async fn an_exec_plugin_supplies_the_token() {
    let release = Release::start().await;
    release.user("ada", &["create runs cases"]);
    let version = "client.authentication.k8s.io/v1";
    let status = json!({"token": "token-of-ada", "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string();
    let exec =
        json!({"apiVersion": version, "command": "echo", "args": [credential], "interactiveMode": "Never"});
    let user = release.user_of(json!({"exec": exec})).unwrap();
    assert_eq!(user.submit(submission("cases")).await.unwrap().by, "ada");
}

#[tokio::test]
async fn strangers_get_nothing() {
    let release = Release::start().await;
    release.cluster.contents().tokens.insert("a-pods".into(), (pod(SHARED_POOL), "aedile"));
    for section in [json!({}), json!({"token": "made-up"}), json!({"token": "a-pods"})] {
        let refused = release.user_of(section.clone()).unwrap().verifier_key().await;
        assert!(matches!(refused, Err(Error::Unauthenticated(_))), "{section}");
    }
    assert!(matches!(release.user_of(json!({"token": "t", "as": "ada"})), Err(Error::Invalid(_))));
}

#[tokio::test]
async fn nobody_gets_in_while_the_api_server_cannot_be_asked() {
    let release = Release::start().await;
    let user = release.user("ada", &["list runs *"]);
    release.cluster.contents().broken = true;
    assert!(user.runs(only("cases")).await.unwrap_err().is_retryable());
    assert!(release.enrol(pod(SHARED_POOL), "aedile", &SecretKey::generate()).await.is_err());
    release.cluster.contents().broken = false;
    user.runs(only("cases")).await.unwrap();
}

#[tokio::test]
async fn many_calls_cost_the_api_server_few_reviews() {
    let release = Release::start().await;
    let user = release.user("ada", &["list runs cases"]);
    futures::future::try_join_all((0..100).map(|_| user.runs(only("cases")))).await.unwrap();
    assert!(release.cluster.contents().reviews < 50);
}

#[tokio::test]
async fn material_takes_its_own_right() {
    let release = Release::start().await;
    let run = release.finished_run("cases").await;

    let reader = release.user("ada", &["get runs cases", "get runs/log cases"]);
    assert_eq!(reader.run(run, true).await.unwrap().answer.as_deref(), Some(ANSWER));
    let result = reader.entries(run, 2, true).await.unwrap().remove(0);
    assert_eq!(result.payload.unwrap().digest(), result.entry.payload.unwrap());

    let auditor = release.user("bob", &["get runs cases", "list runs cases", "update runs cases"]);
    let view = auditor.run(run, true).await.unwrap();
    assert_eq!((view.phase, view.answer), (Phase::Succeeded, None));
    assert_eq!(auditor.cancel(run, "").await.unwrap().answer, None);
    assert_eq!(auditor.runs(only("cases")).await.unwrap()[0].answer, None);
    assert!(auditor.entries(run, 0, false).await.unwrap().iter().all(|logged| logged.payload.is_none()));
    let error = auditor.entries(run, 0, true).await.unwrap_err();
    assert_eq!(error.to_string(), r#"forbidden: bob may not `get runs/log` in the namespace "cases""#);
}

#[tokio::test]
async fn changing_a_run_takes_update_and_is_attributed() {
    let release = Release::start().await;
    let run = release.operator().submit(submission("cases")).await.unwrap().run;
    let watcher = release.user("bob", &["get runs cases"]);
    let tries = [
        watcher.cancel(run, "").await,
        watcher.resume(run, "").await,
        watcher.answer(run, Answer::Done, "").await,
    ];
    assert!(tries.iter().all(|tried| matches!(tried, Err(Error::Forbidden(_)))), "{tries:?}");

    let owner = release.user("ada", &["update runs cases"]);
    assert!(matches!(owner.answer(run, Answer::Redo, "").await, Err(Error::WrongPhase { .. })));
    owner.cancel(run, "somebody else").await.unwrap();
    let Event::Stopped(stop) = watcher.entries(run, 1, false).await.unwrap().remove(0).entry.event else {
        panic!()
    };
    assert_eq!(stop.by.as_deref(), Some("ada"));
}

#[tokio::test]
async fn another_namespace_shows_no_run_policy_or_count() {
    let release = Release::start().await;
    let run = release.finished_run("cases").await;
    let policy = release.user("ada", &["get runs cases"]).in_force("cases").await.unwrap().leaf;
    let rights = ["get runs sales", "get runs/log sales", "list runs sales", "update runs sales"];
    let outsider = release.user("eve", &rights);

    assert_eq!(outsider.run(run, true).await.unwrap_err(), Error::UnknownRun(run));
    assert_eq!(outsider.entries(run, 0, true).await.unwrap_err(), Error::UnknownRun(run));
    assert_eq!(outsider.cancel(run, "").await.unwrap_err(), Error::UnknownRun(run));
    assert_eq!(outsider.policy(policy).await.unwrap_err(), Error::UnknownPolicy);
    assert!(matches!(outsider.in_force("cases").await, Err(Error::Forbidden(_))));
    assert!(matches!(outsider.runs(only("cases")).await, Err(Error::Forbidden(_))));
    assert!(matches!(outsider.runs(RunFilter::default()).await, Err(Error::Forbidden(_))));
    assert!(matches!(outsider.fleet().await, Err(Error::Forbidden(_))));
    assert_eq!(outsider.runs(only("sales")).await.unwrap(), []);
    let organisations = outsider.organisations().await.unwrap();
    assert_eq!(organisations.iter().map(|org| &org.name).collect::<Vec<_>>(), ["sales"]);
}

#[tokio::test]
async fn a_log_takes_the_right_in_every_namespace_of_its_organisation() {
    let release = Release::start().await;
    release.finished_run("cases").await;
    let partial = release.user("bob", &["list runs cases"]);
    for org in ["legal", "no/such org"] {
        assert!(matches!(partial.export(org).await, Err(Error::Forbidden(_))));
        assert!(matches!(partial.checkpoint(org).await, Err(Error::Forbidden(_))));
    }

    let auditor = release.user("ada", &["list runs cases", "list runs tenders"]);
    let (key, checkpoint) =
        (auditor.verifier_key().await.unwrap(), auditor.checkpoint("legal").await.unwrap());
    let report =
        verify(auditor.export("legal").await.unwrap(), &key, Some(&checkpoint)).await.unwrap().unwrap();
    assert_eq!((report.counts.runs, report.counts.decisions), (1, 1));
}
