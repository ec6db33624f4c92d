//! The console's page and routes, on a release and through `aedile console`.

use aedile_ledger_http::{client::Tunnel, server::loopback};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::release::{ANSWER, Http, Release};

async fn answer(call: RequestBuilder) -> Value {
    call.send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}

async fn status(call: RequestBuilder) -> u16 {
    call.send().await.unwrap().status().as_u16()
}

fn start_run(user: &Http) -> RequestBuilder {
    user.call("post", "/namespaces/cases/runs").json(&json!({"agent": "reader", "message": "Hello"}))
}

#[tokio::test]
async fn a_stranger_gets_the_page_only_as_a_refusal() {
    let release = Release::start().await;
    let user = release.http("ada", &[]);
    for (token, status) in [("made-up", 401), (user.token.as_str(), 200)] {
        let page = user.client.get(&user.origin).bearer_auth(token).send().await.unwrap();
        let policy = page.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe") && !policy.contains("http"), "{policy}");
        assert_eq!(page.status(), status);
        assert!(page.text().await.unwrap() == *aedile_console::PAGE);
    }
}

#[tokio::test]
async fn a_page_of_another_site_changes_nothing() {
    let release = Release::start().await;
    let user = release.http("ada", &["create runs cases", "list runs cases"]);
    let (site, origin) = ("sec-fetch-site", "origin");
    for (name, value) in
        [(site, "cross-site"), (site, "same-site"), (origin, "https://a.test"), (origin, "null")]
    {
        assert_eq!(status(start_run(&user).header(name, value)).await, 403, "{value}");
    }
    let runs = || user.call("get", "/runs?namespace=cases");
    assert_eq!(answer(runs().header(site, "cross-site")).await, json!([]));
    assert_eq!(runs().send().await.unwrap().headers()["cache-control"], "no-store");

    assert_eq!(status(start_run(&user).header(origin, &user.origin)).await, 200);
    // A proxy in between may name another host than the browser did.
    assert_eq!(
        status(start_run(&user).header(site, "same-origin").header(origin, "https://a.test")).await,
        200
    );
}

#[tokio::test]
async fn an_auditor_is_told_every_decision_and_no_material() {
    let mut release = Release::start().await;
    let run = release.finished_run("cases").await;
    let auditor = release.http("ada", &["get runs cases", "list runs cases", "list runs tenders"]);
    let get = async |path: &str| answer(auditor.call("get", path)).await;

    assert_eq!(
        get("/me").await,
        json!({"name": "ada", "everywhere": false, "namespaces": ["cases", "tenders"]})
    );
    assert_eq!(get("/namespaces/cases/agents").await, json!(["reader"]));
    assert_eq!(get("/requests?namespace=cases&payloads=true").await, json!([]));

    let story = format!("/runs/{run}/story");
    let told = get(&story).await;
    let placed = &told["moments"][1];
    assert_eq!([&placed["outcome"], &placed["class"]], ["placed on local", "internal"]);
    assert_eq!(placed["raisedBy"], json!(["the policy's default for typed text"]));
    assert_eq!(placed["candidates"][0]["why"], "chosen");
    assert!(!told.to_string().contains("fee"), "{told}");
    assert_eq!(get(&format!("{story}?before=2")).await["moments"], json!([told["moments"][0], placed]));

    let with_material = format!("{story}?payloads=true");
    assert_eq!(status(auditor.call("get", &with_material)).await, 403);
    let reader = release.http("bob", &["get runs/log cases"]);
    assert_eq!(answer(reader.call("get", &with_material)).await["moments"][2]["text"], ANSWER);

    let flowed = get("/organisations/legal/flows").await;
    assert_eq!(
        flowed["flows"],
        json!([{"class": "internal", "destination": "local (eu)", "crossed": true, "count": 1}])
    );
    let verify = |user: &Http| answer(user.call("post", "/organisations/legal/verify"));
    assert_eq!(verify(&auditor).await, json!({"intact": {"entries": flowed["entries"], "recovered": false}}));
    release.lose_a_run().await;
    assert!(verify(&release.http("ada", &[])).await["fault"].is_string());
}

#[tokio::test]
async fn the_loopback_lends_its_users_identity_to_the_holder_of_its_token() {
    let release = Release::start().await;
    let ada = release.http("ada", &["create runs cases"]);
    let config = release.kubeconfig(json!({"token": ada.token}));
    let router = loopback(Tunnel::to(&release.url(), release.authority.trust(), &config).unwrap(), "secret");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let mut browser = Http { client, origin, token: "secret".into() };

    assert_eq!(answer(start_run(&browser)).await["by"], "ada");
    assert_eq!(status(browser.call("get", "/runs?namespace=sales")).await, 403);
    let components = browser.client.post(format!("{}/operator/v1/call", browser.origin));
    assert_eq!(status(components.bearer_auth("secret")).await, 404);

    browser.token = "guess".into();
    assert_eq!(status(start_run(&browser)).await, 401);
    assert_eq!(status(browser.client.get(&browser.origin)).await, 401);
}
