//! The network tools through the gate.

use aedile_crds::{Class, Phase};
use aedile_ledger::UserApi;
use aedile_stub::{Reply, Stub};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::world::{IBAN, World, read, script};

impl World {
    /// The export and the metrics, which must hold no material.
    pub async fn public_record(&self) -> String {
        let export: Vec<_> = self.ledger.export("legal").await.unwrap().try_collect().await.unwrap();
        self.metrics() + &String::from_utf8_lossy(&export.concat())
    }
}

/// A public site at 127.0.0.1, and an internal one at localhost.
async fn with_sites(world: &mut World) -> (Stub, Stub) {
    world.policy["tools"]["allow"] = json!(["*"]);
    world.policy["hosts"] = json!([{"host": "127.0.0.1", "private": true}, {"host": "localhost", "maxClass": "internal", "private": true}]);
    world.agent["tools"] = json!(["file_read", "http_fetch", "web_*"]);
    let sites = (Stub::start().await, Stub::start().await);
    for site in [&sites.0, &sites.1] {
        site.answer_gets(|_| Reply::status(200).body("A page."));
        site.answer_others(|_| Reply::status(200).body("Done."));
    }
    sites
}

fn by_name(site: &Stub) -> String {
    site.url().replace("127.0.0.1", "localhost")
}

fn page(url: &str) -> (&'static str, Value) {
    ("web_read", json!({"url": url}))
}

#[tokio::test]
async fn a_page_has_its_hosts_class_and_that_class_reaches_no_lower_host() {
    let mut world = World::new().await;
    let (public, wiki) = with_sites(&mut world).await;
    world.policy["search"] = json!({"provider": "searxng", "url": public.url()});
    let search = ("web_search", json!({"query": "fees"}));
    world.all_answer(script(&[page(&public.url()), page(&by_name(&wiki)), page(&public.url()), search]));
    let _worker = world.start().await;

    let run = world.ask("Look.").await;
    assert_eq!(
        world.decisions(run.run).await[1..8],
        [
            "web_read Allowed",
            "public outside",
            "web_read Allowed",
            "internal eu",
            "web_read Refused(AboveClearance)",
            "internal eu",
            "web_search Refused(AboveClearance)"
        ]
    );
    assert_eq!((public.requests().len(), wiki.requests().len()), (1, 1));
    world.assert_verifies().await;
}

#[tokio::test]
async fn unlisted_denied_and_private_hosts_are_not_called() {
    let mut world = World::new().await;
    let (site, _) = with_sites(&mut world).await;
    world.policy["hosts"] = json!([{"host": "localhost"}]);
    world.policy["tools"]["deny"] = json!([{"tool": "*", "argument": "https://localhost/admin*"}]);
    let named = by_name(&site);
    let search = ("web_search", json!({"query": "fees"}));
    world.all_answer(script(&[page(&site.url()), page(&format!("{named}/%61dmin")), search, page(&named)]));
    let _worker = world.start().await;

    let run = world.ask("Look.").await;
    let decisions = world.decisions(run.run).await;
    assert_eq!(
        decisions.iter().filter(|decision| decision.starts_with("web_")).collect::<Vec<_>>(),
        [
            "web_read Refused(NotListed)",
            "web_read Refused(Denied)",
            "web_search Refused(NotListed)",
            "web_read Allowed"
        ]
    );
    assert!(run.answer.unwrap().contains("does not say `private`") && site.requests().is_empty());
}

#[tokio::test]
async fn a_request_that_changes_something_needs_the_network_consent() {
    let mut world = World::new().await;
    let (site, _) = with_sites(&mut world).await;
    world
        .all_answer(script(&[("http_fetch", json!({"url": site.url(), "method": "POST", "body": "Order"}))]));
    let _worker = world.start().await;
    assert_eq!(world.ask("Order.").await.phase, Phase::Waiting);
    assert!(site.requests().is_empty());

    world.agent["consents"] = json!(["network"]);
    world.publish().await;
    assert!(world.ask("Order.").await.answer.unwrap().ends_with("Done."));
    assert_eq!(site.calls().len(), 1);
}

#[tokio::test]
async fn a_part_of_a_page_is_classified_as_the_whole() {
    let mut world = World::new().await;
    let (site, _) = with_sites(&mut world).await;
    site.answer_gets(|_| Reply::status(200).body(format!("Pay to {IBAN}.")));
    world.all_answer(script(&[("web_read", json!({"url": site.url(), "max_chars": 20}))]));
    let _worker = world.start().await;
    assert_eq!(world.ask("Look.").await.class, Class::Confidential);
    assert!(world.inside.saw(&IBAN[..13]) && !world.outside.saw(&IBAN[..13]));
}

#[tokio::test]
async fn no_canary_leaves_in_a_url_a_header_a_body_or_a_query() {
    let mut world = World::new().await;
    let (public, wiki) = with_sites(&mut world).await;
    world.policy["search"] = json!({"provider": "searxng", "url": public.url()});
    world.agent["consents"] = json!(["network"]);
    let _worker = world.start().await;

    let account = IBAN.replace(' ', "");
    for (folder, canary) in [
        ("tenders", "canarypublic"),
        ("wiki", "canaryinternal"),
        ("matters", "canaryrestricted"),
        ("", &account),
    ] {
        world.file(&format!("{folder}/note.txt"), canary);
        // The account number is in no file that is read: the model makes it up.
        let mut calls = Vec::from_iter((!folder.is_empty()).then(|| read(&format!("/{folder}/note.txt"))));
        calls.push(("web_search", json!({"query": canary})));
        for url in [public.url(), by_name(&wiki)] {
            calls.push(page(&format!("{url}/{canary}")));
            calls.push(("http_fetch", json!({"url": url, "headers": {"x-note": canary}})));
            calls.push(("http_fetch", json!({"url": url, "method": "PUT", "body": canary})));
        }
        world.all_answer(script(&calls));
        assert_eq!(world.ask("Send it.").await.phase, Phase::Succeeded);

        let times = |site: &Stub| site.requests().iter().filter(|request| request.contains(canary)).count();
        let expected = match folder {
            "tenders" => (4, 3),
            "wiki" => (0, 3),
            _ => (0, 0),
        };
        assert_eq!((times(&public), times(&wiki)), expected, "{canary}");
    }
    assert!(!world.public_record().await.contains("canary"));
}
