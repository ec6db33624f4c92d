//! A release's life: upgraded under load, tested, uninstalled, and installed again.

use std::{cell::Cell, fs, slice, time::Duration};

use aedile_e2e::{CANARY, Call, Team, eventually, exit, manifest, object, scripted_model};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    app::App,
    cluster::Cluster,
    stand_in::{manage_inside, use_the_gpu},
    tools::{
        SYSTEM, aedile, ask, cluster_script, kubectl, list, log_of, phases, ready, until_phase, until_ready,
        until_unready,
    },
};

const REGISTRY: &str = "registry.internal";
const GATEWAY: &str = "aedile-gateway.aedile-system.svc.cluster.local";

#[tokio::test]
async fn an_upgrade_fails_no_call_and_a_reinstall_keeps_the_ledger() {
    let cluster = Cluster::alone().await;
    let (mut team, leaving) = (cluster.team("upgrade").await, cluster.team("leaving").await);
    let _hub = manage_inside(&mut team).await;
    use_the_gpu(&mut team).await;
    tokio::join!(cluster.install(&team), cluster.install(&leaving), mirror_the_images());
    let mut app = App::of(&team).await;

    upgrade_under_load(&cluster, &team, &app).await;
    until_ready(&team.inside_substrate).await;
    assert!(ask(&team, "read contract.txt", exit::SUCCESS).await.answer_has(CANARY));
    Call::new("helm").words("test aedile --logs=false --namespace").arg(SYSTEM).ok().await;

    leaving.inside.down().await;
    let unfinished = leaving.run("unfinished", "read contract.txt");
    cluster.apply(slice::from_ref(&unfinished)).await;
    until_phase(&unfinished, "Held").await;
    let (before, key) = (log_of(&team).await.0, aedile(&team, "ledger key").ok().await);
    Call::new("helm").words("uninstall aedile --wait --namespace").arg(SYSTEM).ok().await;
    let pods = async || list(&format!("pods --namespace {SYSTEM}")).await.len();
    tokio::join!(
        kubectl("delete namespace").arg(&leaving.name).ok(),
        eventually("every pod to go", pods, |pods| *pods == 0)
    );

    reinstall_with_certificates(&cluster, &mut team, &mut app).await;
    ask(&team, "hello", exit::SUCCESS).await;
    assert_eq!(log_of(&team).await.0[..before.len()], before);
    aedile(&team, &format!("verify --org {} --key {key}", team.name)).ok().await;
}

/// The cluster has no way out, so with these names it is an air-gapped one with a registry of its own.
async fn mirror_the_images() {
    for node in ["node-1", "node-2"] {
        let ctr = |words: &str| cluster_script(&format!("node-exec {node} ctr images {words}")).ok();
        for image in ctr("list --quiet").await.lines() {
            if let Some(path) = image.strip_prefix("docker.io/") {
                ctr(&format!("tag --force {image} {REGISTRY}/{}", path.trim_start_matches("library/"))).await;
            }
        }
    }
}

/// A new image replaces every pod: the ledger, the operator, the gateway, the team's pool and its model.
async fn upgrade_under_load(cluster: &Cluster, team: &Team, app: &App) {
    team.outside.answer(|call| scripted_model(call).after(Duration::from_millis(300)));
    let done = Cell::new(false);
    let upgrade = async {
        cluster.set_values(json!({"imageRegistry": REGISTRY})).await;
        let selection = format!("pods --namespace {SYSTEM} --selector app.kubernetes.io/name=aedile");
        let is_new = |pod: &Value| ready(pod) && pod["spec"].to_string().contains(REGISTRY);
        let old = async || list(&selection).await.iter().filter(|pod| !is_new(pod)).count();
        eventually("every pod to be replaced", old, |old| *old == 0).await;
        done.set(true);
    };
    let call = async |_| {
        let mut outcomes = Vec::new();
        while !done.get() {
            outcomes.push(app.chat("hello").await);
            sleep(Duration::from_millis(50)).await;
        }
        outcomes
    };
    let submit = async {
        let mut runs = 0;
        while !done.get() {
            let wave: Vec<_> =
                (runs..runs + 4).map(|number| team.run(&format!("run-{number}"), "hello")).collect();
            kubectl("create --validate=false --filename -").input(manifest(&wave)).ok().await;
            runs += wave.len();
            sleep(Duration::from_secs(1)).await;
        }
        runs
    };
    let ((), outcomes, runs) = tokio::join!(upgrade, join_all((0..4).map(call)), submit);

    let outcomes = outcomes.concat();
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "{} of {} calls failed: {failed:#?}", failed.len(), outcomes.len());
    let counts = async || {
        phases(team).await.into_iter().map(|(phase, names)| (phase, names.len())).collect::<Vec<_>>()
    };
    eventually("every run to succeed", counts, |counts| *counts == [("Succeeded".to_owned(), runs)]).await;
    println!("{} calls and {runs} runs went through the upgrade", outcomes.len());
}

/// One self-signed certificate serves the gateway and the API, and is the private CA too.
async fn reinstall_with_certificates(cluster: &Cluster, team: &mut Team, app: &mut App) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    let api = GATEWAY.replace("gateway", "ledger");
    let openssl = Call::new("openssl").words(&format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=aedile \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{GATEWAY},DNS:{api}"
    ));
    openssl.arg("-out").arg(&certificate).arg("-keyout").arg(&key).ok().await;
    let [certificate, key] = [certificate, key].map(|file| fs::read_to_string(file).expect("PEM"));
    let secret = object("Secret", "own-tls", json!({"stringData": {"tls.crt": certificate, "tls.key": key}}));
    cluster.apply(&[secret, object("ConfigMap", "own-ca", json!({"data": {"ca.crt": certificate}}))]).await;

    let tls = json!({"tls": {"secretName": "own-tls"}});
    cluster.set_values(json!({"gateway": tls, "ledger": tls, "caConfigMap": "own-ca"})).await;
    let root = reqwest::Certificate::from_pem(certificate.as_bytes()).expect("a certificate");
    app.client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().expect("a client");
    app.scheme = "https";
    app.until_served().await;
    let refused =
        app.client.get(format!("https://{api}:8443/api/v1/runs")).send().await.expect("its certificate");
    assert!(refused.status().is_client_error());

    // A node that did not trust the private CA would report the certificate, and never get as far as this.
    team.inside_substrate["spec"] = team.outside_substrate["spec"].clone();
    team.inside_substrate["spec"]["openai"]["baseUrl"] = json!(format!("https://{GATEWAY}:8080/v1"));
    cluster.apply(slice::from_ref(&team.inside_substrate)).await;
    until_unready(&team.inside_substrate, "Unauthorized").await;
}
