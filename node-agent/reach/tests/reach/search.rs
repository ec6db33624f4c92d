use aedile_reach::{Answer, web::Query};
use aedile_stub::{Reply, Stub};
use serde_json::{Value, json};

use crate::{from_json, outbound, secret};

async fn search(engine: Value, query: &str) -> Answer {
    let query = Query::parse(&json!({"query": query, "max_results": 1})).unwrap();
    query.run(&from_json(engine), &outbound(), &secret("made-up-key\n")).await
}

#[tokio::test]
async fn searxng_gets_the_query_as_text_at_any_spelling_of_its_url() {
    let stub = Stub::start().await;
    let hit = json!({"title": "a < b", "url": "https://a.test/", "content": "One\ntwo"});
    stub.answer_gets(move |_| Reply::json(&json!({"results": [hit, hit]})));
    for (given, path) in
        [("", "/search"), ("/", "/search"), ("/search/", "/search"), ("/searx", "/searx/search")]
    {
        let answer =
            search(json!({"provider": "searxng", "url": stub.url() + given}), "fees &format=csv #1").await;
        assert_eq!(answer.text, "1. a < b\n   https://a.test/\n   One two");
        let sent = stub.requests().pop().unwrap();
        assert_eq!((&*sent.path, &*sent.query), (path, "q=fees+%26format%3Dcsv+%231&format=json"));
    }
    stub.answer_gets(|_| Reply::status(403));
    assert!(
        search(json!({"provider": "searxng", "url": stub.url()}), "a").await.text.contains("search.formats")
    );
}

#[tokio::test]
async fn brave_gets_its_key_which_goes_to_no_other_host() {
    let (stub, other) = (Stub::start().await, Stub::start().await);
    let hit = json!({"title": "Fees &amp; terms", "url": "https://a.test/", "description": "It&#x27;s <strong>due</strong>"});
    stub.answer_gets(move |_| Reply::json(&json!({"web": {"results": [hit]}})));
    let engine = |path: &str| json!({"provider": "brave", "url": stub.url() + path, "apiKeySecretRef": {"name": "s", "key": "k"}});
    for given in ["", "/res/v1", "/res/v1/web/search"] {
        assert_eq!(
            search(engine(given), "fees").await.text,
            "1. Fees & terms\n   https://a.test/\n   It's due"
        );
        let sent = stub.requests().pop().unwrap();
        assert_eq!(
            (&*sent.path, sent.header("x-subscription-token")),
            ("/res/v1/web/search", Some("made-up-key"))
        );
    }
    stub.answer_gets(|_| Reply::json(&json!({"type": "search"})));
    assert_eq!(search(engine(""), "fees").await.text, "There are no results.");

    let elsewhere = other.url();
    stub.answer_gets(move |_| Reply::status(307).header("location", &elsewhere));
    assert!(search(engine(""), "fees").await.is_error && other.requests().is_empty());
}
