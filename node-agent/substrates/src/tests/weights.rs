//! Downloads.

use std::{fs, path::Path};

use aedile_crds::llama::{Layout, LlamaServer};
use aedile_stub::Request;
use sha2::{Digest, Sha256};

use super::*;
use crate::{Network, PrepareError, prepare};

const WEIGHTS: &str = "GGUF, first half; second half.";
const HALF: usize = 17;

struct Cache {
    _root: tempfile::TempDir,
    hub: Stub,
    server: LlamaServer,
    layout: Layout,
}

impl Cache {
    async fn new(pinned: bool) -> Self {
        let (root, hub) = (tempfile::tempdir().unwrap(), Stub::start().await);
        hub.answer_gets(serve);
        let sha256 = pinned.then(|| hex::encode(Sha256::digest(WEIGHTS)));
        let model = json!({"repo": "org/model", "file": "q8.gguf", "sha256": sha256});
        let server: LlamaServer =
            serde_json::from_value(json!({"model": model, "chatTemplate": "{{ x }}"})).unwrap();
        let weights = server.model.weights(root.path(), Path::new(""));
        let layout = Layout { weights, template: root.path().join("scratch/chat.jinja"), port: 0 };
        Self { _root: root, hub, server, layout }
    }

    async fn prepare(&self) -> Result<(), PrepareError> {
        let network = Network { hub: Some(self.hub.url() + "/mirror/"), ..Network::default() };
        prepare(&self.server, &self.layout, &network).await
    }

    /// Leaves what a process killed in mid-download would.
    async fn interrupt(&self, sent: &'static str) {
        self.hub.answer_gets(move |_| whole().body(sent).then_stall());
        let partial = self.layout.weights.with_added_extension("partial");
        tokio::select! {
            outcome = self.prepare() => panic!("it ended: {outcome:?}"),
            () = eventually(async || fs::read(&partial).is_ok_and(|kept| kept == sent.as_bytes())) => {}
        }
        assert!(!self.layout.weights.exists());
        self.hub.answer_gets(serve);
    }

    async fn completes_as(&self, content: &str) {
        self.prepare().await.unwrap();
        assert_eq!(fs::read_to_string(&self.layout.weights).unwrap(), content);
    }

    fn ranges(&self) -> Vec<String> {
        self.hub.requests().iter().map(|get| get.header("range").unwrap_or("all").to_owned()).collect()
    }
}

fn whole() -> Reply {
    Reply::status(200)
        .body(WEIGHTS)
        .header("content-length", &WEIGHTS.len().to_string())
        .header("etag", "\"1\"")
}

fn rest(from: usize, etag: &str) -> Reply {
    let range = format!("bytes {from}-{}/{}", WEIGHTS.len() - 1, WEIGHTS.len());
    Reply::status(206).body(&WEIGHTS[from..]).header("content-range", &range).header("etag", etag)
}

fn serve(request: &Request) -> Reply {
    let from = request.header("range").map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap());
    from.map_or_else(whole, |from| rest(from, "\"1\""))
}

#[tokio::test]
async fn weights_come_from_the_chosen_hub_by_way_of_its_cdn_and_only_once() {
    let (cache, cdn) = (Cache::new(false).await, Stub::start().await);
    cdn.answer_gets(serve);
    let location = cdn.url();
    cache.hub.answer_gets(move |_| Reply::status(302).header("location", &location));

    tokio::join!(cache.completes_as(WEIGHTS), cache.completes_as(WEIGHTS));
    cache.completes_as(WEIGHTS).await;
    assert_eq!(cache.hub.requests()[0].path, "/mirror/org/model/resolve/main/q8.gguf");
    assert_eq!(cdn.requests().len(), 1);
    assert_eq!(fs::read_to_string(&cache.layout.template).unwrap(), "{{ x }}");
}

#[tokio::test]
async fn a_dropped_connection_is_resumed() {
    for pinned in [true, false] {
        let cache = Cache::new(pinned).await;
        cache.hub.answer_gets(|request| match request.header("range") {
            None => whole().body(&WEIGHTS[..HALF]).then_drop(),
            Some(_) => serve(request),
        });
        cache.completes_as(WEIGHTS).await;
        assert_eq!(cache.ranges(), ["all", "bytes=17-"]);
    }
}

#[tokio::test]
async fn an_interrupted_download_is_resumed_at_the_next_start() {
    for pinned in [true, false] {
        let cache = Cache::new(pinned).await;
        cache.interrupt(&WEIGHTS[..HALF]).await;
        cache.completes_as(WEIGHTS).await;
        assert_eq!(cache.ranges(), ["all", "bytes=17-"]);
    }
}

#[tokio::test]
async fn what_cannot_be_resumed_is_fetched_again() {
    for (pinned, kept, answer_to_range) in [
        (true, "GGUF, rotten", None),
        (true, "GGUF", Some(whole())),
        (true, "GGUF", Some(Reply::status(416))),
        (false, "GGUF", Some(rest(HALF, "\"1\""))),
        (false, "OLD!", Some(rest(4, "\"2\""))),
    ] {
        let cache = Cache::new(pinned).await;
        cache.interrupt(kept).await;
        cache.hub.answer_gets(move |request| {
            request.header("range").and(answer_to_range.clone()).unwrap_or_else(|| serve(request))
        });
        cache.completes_as(WEIGHTS).await;
    }
}

#[tokio::test]
async fn weights_that_fail_a_check_never_reach_their_path() {
    for (pinned, reply, words) in [
        (true, Reply::status(200).body("something else"), "SHA-256"),
        (false, Reply::status(200).body(WEIGHTS), "set model.sha256"),
        (true, Reply::status(404), "/mirror/org/model/resolve/main/q8.gguf: 404"),
    ] {
        let cache = Cache::new(pinned).await;
        cache.hub.answer_gets(move |_| reply.clone());
        let error = cache.prepare().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert!(!cache.layout.weights.exists());
        assert_eq!(cache.ranges(), ["all"]);
    }
}
