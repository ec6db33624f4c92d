//! The child process. A script stands in for llama-server, and a stub takes the port that it was given.

use std::{fs, path::PathBuf, process::Command};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use sha2::{Digest, Sha256};

use super::*;
use crate::{Children, Reason};

const RECORD_AND_WAIT: &str = r#"echo "$$ $LLAMA_API_KEY $*" >> "$0.starts"; exec sleep 600"#;

struct Embedded {
    root: tempfile::TempDir,
    fixture: Fixture,
}

struct Start {
    pid: Pid,
    key: String,
    arguments: Vec<String>,
}

impl Embedded {
    fn new(script: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let program = root.path().join("llama-server");
        // Written by a shell: a file that was open here while another test forked could not be run.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        assert!(Command::new("sh").args(["-c", write]).arg(&program).arg(script).status().unwrap().success());
        fs::write(root.path().join("model.gguf"), "GGUF").unwrap();
        let model = json!({"path": "model.gguf", "volume": {"hostPath": {"path": root.path()}}});
        let children = Some(Children { path: vec![root.path().to_owned()], ..Children::new(root.path()) });
        let settings = Settings { children, monitor: true, ..Settings::default() };
        let fixture =
            Fixture::new(settings, spec("llamaServer", json!({"model": model, "chatTemplate": "{{ x }}"})));
        Self { root, fixture }
    }

    fn starts(&self) -> Vec<Start> {
        let log = fs::read_to_string(self.root.path().join("llama-server.starts")).unwrap_or_default();
        let parse = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            let pid = Pid::from_raw(words.next().unwrap().parse().unwrap()).unwrap();
            Start { pid, key: words.next().unwrap(), arguments: words.collect() }
        };
        log.lines().map(parse).collect()
    }

    /// Asks for health, and serves in the place of the process that this starts.
    async fn start_number(&self, number: usize) -> (Start, Stub) {
        let serve = async {
            eventually(async || self.starts().len() == number).await;
            let start = self.starts().pop().unwrap();
            let stub = Stub::start_on(format!("127.0.0.1:{}", start.value("--port")).parse().unwrap()).await;
            (start, stub)
        };
        let (health, started) = tokio::join!(self.fixture.health(), serve);
        assert_eq!(health.state, State::Ready);
        started
    }
}

impl Start {
    fn value(&self, flag: &str) -> &str {
        self.arguments.iter().skip_while(|argument| *argument != flag).nth(1).unwrap()
    }

    fn is_gone(&self) -> bool {
        test_kill_process(self.pid).is_err()
    }
}

#[tokio::test]
async fn it_starts_on_first_need_with_its_files_and_a_key_and_stops_when_told() {
    let embedded = Embedded::new(RECORD_AND_WAIT);
    tokio::task::yield_now().await;
    assert!(embedded.fixture.substrates.last_known().is_empty());

    let (start, stub) = embedded.start_number(1).await;
    assert_eq!(PathBuf::from(start.value("--model")), embedded.root.path().join("model.gguf"));
    assert_eq!(fs::read_to_string(start.value("--chat-template-file")).unwrap(), "{{ x }}");
    assert_eq!(embedded.fixture.ask().await.unwrap().text, "ok");
    assert_eq!(stub.calls()[1].header("authorization").unwrap(), format!("Bearer {}", start.key));
    assert!(start.key.len() >= 32 && !start.arguments.contains(&start.key));

    embedded.fixture.substrates.shut_down().await;
    assert!(start.is_gone());
}

#[tokio::test]
async fn it_is_started_again_when_it_dies_or_its_settings_change() {
    let mut embedded = Embedded::new(RECORD_AND_WAIT);
    let (first, _stub) = embedded.start_number(1).await;
    kill_process(first.pid, Signal::KILL).unwrap();
    eventually(async || first.is_gone()).await;
    let (second, stub) = embedded.start_number(2).await;
    assert_ne!(first.key, second.key);

    embedded.fixture.edit(|spec| spec.quality = Some(9));
    embedded.fixture.ask().await.unwrap();
    assert_eq!(stub.calls().len(), 2);

    embedded.fixture.edit(|spec| spec.context_window = Some(512));
    eventually(async || second.is_gone()).await;
    assert_eq!(embedded.start_number(3).await.0.value("--ctx-size"), "512");
}

#[tokio::test]
async fn it_starts_only_on_checked_weights_which_go_to_its_cache_claim() {
    let files = Stub::start().await;
    files.answer_gets(|_| Reply::status(200).body("GG"));
    let digest = hex::encode(Sha256::digest("GGUF"));
    let mut embedded = Embedded::new(RECORD_AND_WAIT);
    let settings =
        json!({"model": {"url": files.url(), "sha256": digest}, "cache": {"claimName": "weights"}});
    embedded.fixture.edit(|edited| *edited = spec("llamaServer", settings));
    assert_eq!(embedded.fixture.health().await.state, State::Down(Reason::WeightsUnavailable));
    assert!(embedded.starts().is_empty());

    files.answer_gets(|_| Reply::status(200).body("GGUF"));
    eventually(async || !embedded.starts().is_empty()).await;
    let weights = PathBuf::from(embedded.starts()[0].value("--model"));
    assert!(weights.starts_with(embedded.root.path().join("claims/weights")));
    assert_eq!(fs::read_to_string(weights).unwrap(), "GGUF");
}

#[tokio::test]
async fn a_server_that_will_not_stop_is_killed() {
    let embedded = Embedded::new(&format!("trap '' TERM; {RECORD_AND_WAIT}"));
    let (start, _stub) = embedded.start_number(1).await;
    embedded.fixture.substrates.shut_down().await;
    assert!(start.is_gone());
}

#[tokio::test]
async fn each_reason_for_not_starting_is_named() {
    for (removed, reason, words) in [
        (None, Reason::Exited, "unknown model architecture"),
        (Some("llama-server"), Reason::NotInstalled, "install llama.cpp"),
        (Some("model.gguf"), Reason::WeightsUnavailable, "model.gguf"),
    ] {
        let embedded = Embedded::new("echo unknown model architecture >&2; exit 1");
        removed.inspect(|file| fs::remove_file(embedded.root.path().join(file)).unwrap());
        let health = embedded.fixture.health().await;
        assert_eq!(health.state, State::Down(reason));
        assert!(health.failure.unwrap().text.contains(words));
    }
}
