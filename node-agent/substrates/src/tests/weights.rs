//! Downloads.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use aedile_crds::{Managed, managed::Layout};
use aedile_stub::Request;
use sha2::{Digest, Sha256};

use super::*;
use crate::{Network, PrepareError, prepare};

const WEIGHTS: &str = "GGUF, first half; second half.";
const HALF: usize = 17;

struct Cache {
    _root: tempfile::TempDir,
    hub: Stub,
    server: Managed,
    layout: Layout,
}

impl Cache {
    async fn new(pinned: bool) -> Self {
        let sha256 = pinned.then(|| hex::encode(Sha256::digest(WEIGHTS)));
        Self::of("llamaServer", json!({"repo": "org/model", "file": "q8.gguf", "sha256": sha256})).await
    }

    async fn of(engine: &str, model: Value) -> Self {
        let (root, hub) = (tempfile::tempdir().unwrap(), Stub::start().await);
        let server = spec(engine, json!({"model": model, "chatTemplate": "{{ x }}"})).managed().unwrap();
        let weights = server.server.model.weights(root.path(), Path::new(""));
        let layout = Layout { weights, template: root.path().join("scratch/chat.jinja"), port: 0 };
        let cache = Self { _root: root, hub, server, layout };
        cache.serves(serve);
        cache
    }

    /// As a mirror that has files and no listing.
    fn serves(&self, file: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.hub.answer_gets(move |get| if is_listing(get) { Reply::status(404) } else { file(get) });
    }

    /// As a hub that lists one file a page, each with the digest of `WEIGHTS`.
    fn lists(&self, paths: &'static [&str], file: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.hub.answer_gets(move |get| {
            if !is_listing(get) {
                return file(get);
            }
            let page = (1..paths.len()).find(|page| get.contains(&format!("cursor={page}"))).unwrap_or(0);
            let lfs = json!({"oid": hex::encode(Sha256::digest(WEIGHTS))});
            let listed = json!([{"type": "file", "path": paths[page], "size": WEIGHTS.len(), "lfs": lfs}]);
            let relation = if page + 1 < paths.len() { "next" } else { "first" };
            let link = format!("<https://hub.invalid/?cursor={}>; rel=\"{relation}\"", page + 1);
            Reply::status(200).body(listed.to_string()).header("link", &link)
        });
    }

    fn downloads(&self) -> Vec<Request> {
        self.hub.requests().into_iter().filter(|get| !is_listing(get)).collect()
    }

    fn downloaded(&self) -> Vec<String> {
        self.downloads().iter().map(|get| get.path.replace("/mirror/org/model/resolve/main/", "")).collect()
    }

    async fn prepare(&self) -> Result<(), PrepareError> {
        let network = Network { hub: Some(self.hub.url() + "/mirror/"), ..Network::default() };
        prepare(&self.server, &self.layout, Some("made-up\n"), &network).await
    }

    /// Leaves what a process killed in mid-download would.
    async fn interrupt(&self, sent: &'static str) {
        self.serves(move |_| whole().body(sent).then_stall());
        let partial = self.layout.weights.with_added_extension("partial");
        tokio::select! {
            outcome = self.prepare() => panic!("it ended: {outcome:?}"),
            () = eventually(async || fs::read(&partial).is_ok_and(|kept| kept == sent.as_bytes())) => {}
        }
        assert!(!self.layout.weights.exists());
        self.serves(serve);
    }

    async fn completes_as(&self, content: &str) {
        self.prepare().await.unwrap();
        assert_eq!(fs::read_to_string(&self.layout.weights).unwrap(), content);
    }

    fn ranges(&self) -> Vec<String> {
        self.downloads().iter().map(|get| get.header("range").unwrap_or("all").to_owned()).collect()
    }
}

fn is_listing(get: &Request) -> bool {
    get.path.starts_with("/mirror/api/models/org/model/tree/main")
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
    from.map_or_else(
        whole,
        |from| if from < WEIGHTS.len() { rest(from, "\"1\"") } else { Reply::status(416) },
    )
}

#[tokio::test]
async fn weights_come_from_the_chosen_hub_by_way_of_its_cdn_and_only_once() {
    let (cache, cdn) = (Cache::new(false).await, Stub::start().await);
    cdn.answer_gets(serve);
    let location = cdn.url();
    cache.serves(move |_| Reply::status(302).header("location", &location));

    tokio::join!(cache.completes_as(WEIGHTS), cache.completes_as(WEIGHTS));
    cache.completes_as(WEIGHTS).await;
    assert_eq!(cache.downloads()[0].path, "/mirror/org/model/resolve/main/q8.gguf");
    assert_eq!(cache.downloads()[0].header("authorization"), Some("Bearer made-up"));
    assert!(cdn.requests().len() == 1 && !cdn.saw("made-up"));
    assert_eq!(fs::read_to_string(&cache.layout.template).unwrap(), "{{ x }}");
}

#[tokio::test]
async fn a_dropped_connection_is_resumed() {
    for pinned in [true, false] {
        let cache = Cache::new(pinned).await;
        cache.serves(|request| match request.header("range") {
            None => whole().body(&WEIGHTS[..HALF]).then_drop(),
            Some(_) => serve(request),
        });
        cache.completes_as(WEIGHTS).await;
        assert_eq!(cache.ranges(), ["all", "bytes=16-"]);
    }
}

#[tokio::test]
async fn an_interrupted_download_is_resumed_at_the_next_start() {
    for pinned in [true, false] {
        let cache = Cache::new(pinned).await;
        cache.interrupt(&WEIGHTS[..HALF]).await;
        cache.completes_as(WEIGHTS).await;
        assert_eq!(cache.ranges(), ["all", "bytes=16-"]);
    }
}

#[tokio::test]
async fn a_download_that_was_interrupted_after_its_last_byte_is_not_repeated() {
    for pinned in [true, false] {
        let cache = Cache::new(pinned).await;
        cache.interrupt(&WEIGHTS[..HALF]).await;
        fs::write(cache.layout.weights.with_added_extension("partial"), WEIGHTS).unwrap();
        cache.completes_as(WEIGHTS).await;
        assert_eq!(cache.ranges(), ["all", "bytes=29-"]);
    }
}

#[tokio::test]
async fn what_cannot_be_resumed_is_fetched_again() {
    for (pinned, kept, answer_to_range) in [
        (true, "GGUF, rotten", None),
        (true, "GGUF", Some(whole())),
        (true, "GGUF", Some(Reply::status(416))),
        (false, "GGUF", Some(rest(HALF, "\"1\""))),
        (false, "OLD!", Some(rest(3, "\"2\""))),
    ] {
        let cache = Cache::new(pinned).await;
        cache.interrupt(kept).await;
        cache.serves(move |request| {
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
        (true, Reply::status(401), "model.tokenSecretRef"),
        (true, Reply::status(404), "/mirror/org/model/resolve/main/q8.gguf: 404"),
    ] {
        let cache = Cache::new(pinned).await;
        cache.serves(move |_| reply.clone());
        let error = cache.prepare().await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert!(!cache.layout.weights.exists());
        assert_eq!(cache.ranges(), ["all"]);
    }
}

#[tokio::test]
async fn a_split_model_appears_only_when_every_part_has_the_hubs_digest() {
    const PARTS: [&str; 2] = ["q4/m-00001-of-00002.gguf", "q4/m-00002-of-00002.gguf"];
    let cache = Cache::of("llamaServer", json!({"repo": "org/model", "file": PARTS[0]})).await;
    cache.lists(&PARTS[..1], serve);
    assert!(cache.prepare().await.unwrap_err().to_string().contains(PARTS[1]));
    cache.lists(&PARTS, |get| {
        if get.path.ends_with(PARTS[1]) { whole().body(WEIGHTS.to_lowercase()) } else { whole() }
    });
    assert!(cache.prepare().await.unwrap_err().to_string().contains("SHA-256"));
    assert!(!cache.layout.weights.exists());

    cache.lists(&PARTS, serve);
    cache.completes_as(WEIGHTS).await;
    assert!(cache.layout.weights.with_file_name("m-00002-of-00002.gguf").is_file());
}

#[tokio::test]
async fn vllm_gets_the_safetensors_and_settings_of_a_repository_and_no_code() {
    const FILES: [&str; 7] = [
        "config.json",
        "pool/config.json",
        "a.safetensors",
        "a.bin",
        "model.py",
        "old/a.safetensors",
        "../up.json",
    ];
    let cache = Cache::of("vllm", json!({"repo": "org/model"})).await;
    cache.lists(&FILES[..2], serve);
    assert!(cache.prepare().await.unwrap_err().to_string().contains("no .safetensors"));
    cache.lists(&FILES, |get| if get.path.ends_with(FILES[1]) { Reply::status(404) } else { whole() });
    cache.prepare().await.unwrap_err();

    cache.lists(&FILES, serve);
    cache.prepare().await.unwrap();
    assert_eq!(cache.downloaded(), [FILES[0], FILES[1], FILES[1], FILES[2]]);
    assert_eq!(fs::read_to_string(cache.layout.weights.join(FILES[2])).unwrap(), WEIGHTS);
    cache.hub.down().await;
    cache.prepare().await.unwrap();
}

/// A repository's files, each with its text. Those with an empty text are listed and cannot be fetched.
type Commit = &'static [(&'static str, &'static str)];

fn answer_from(commit: Commit, get: &Request) -> Reply {
    if is_listing(get) {
        let listed = commit.iter().map(|(path, text)| {
            let oid = hex::encode(Sha256::digest(text));
            json!({"path": path, "oid": oid, "lfs": (!path.ends_with(".json")).then(|| json!({"oid": oid}))})
        });
        return Reply::status(200).body(Value::from_iter(listed).to_string());
    }
    match commit.iter().find(|(path, text)| get.path.ends_with(path) && !text.is_empty()) {
        Some((_, text)) => Reply::status(200).body(*text).header("content-length", &text.len().to_string()),
        None => Reply::status(404),
    }
}

fn assert_holds(folder: &Path, commit: Commit) {
    for (path, text) in commit {
        assert_eq!(fs::read_to_string(folder.join(path)).unwrap(), *text, "{path}");
    }
}

#[tokio::test]
async fn a_split_model_that_is_resumed_after_its_revision_moved_keeps_only_the_unchanged_parts() {
    const PARTS: [&str; 3] = ["m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"];
    const OLD: Commit = &[(PARTS[0], ""), (PARTS[1], "old"), (PARTS[2], "same")];
    const NEW: Commit = &[(PARTS[0], "first"), (PARTS[1], "new"), (PARTS[2], "same")];
    let cache = Cache::of("llamaServer", json!({"repo": "org/model", "file": PARTS[0]})).await;
    cache.hub.answer_gets(|get| answer_from(OLD, get));
    cache.prepare().await.unwrap_err();
    cache.hub.answer_gets(|get| answer_from(NEW, get));
    cache.prepare().await.unwrap();
    assert_holds(cache.layout.weights.parent().unwrap(), NEW);
    assert_eq!(cache.downloaded()[3..], [PARTS[1], PARTS[0]]);
}

#[tokio::test]
async fn a_folder_whose_revision_moves_in_mid_download_ends_with_the_new_commit_alone() {
    const OLD: Commit = &[("a.json", "old"), ("b.json", "gone"), ("c.safetensors", "same")];
    const NEW: Commit = &[("a.json", "new"), ("c.safetensors", "same")];
    let (cache, moved) = (Cache::of("vllm", json!({"repo": "org/model"})).await, AtomicBool::new(false));
    cache.hub.answer_gets(move |get| {
        let has_moved = moved.fetch_or(get.path.ends_with("c.safetensors"), Ordering::Relaxed);
        answer_from(if has_moved { NEW } else { OLD }, get)
    });
    cache.prepare().await.unwrap();
    assert_holds(&cache.layout.weights, NEW);
    assert!(!cache.layout.weights.join("b.json").exists());
    assert_eq!(cache.downloaded(), ["a.json", "b.json", "c.safetensors", "a.json"]);
}
