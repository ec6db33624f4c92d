//! A folder with manifests, two model servers, and a way to call `aedile` there.

use std::{fs, path::PathBuf, process::Stdio};

use aedile_stub::{Reply, Stub};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub const CONTRACT: &str = "The monthly fee is 4,200 EUR.";

/// Public text goes `outside`, which is better; everything else stays `inside`.
pub struct Desk {
    pub inside: Stub,
    pub outside: Stub,
    pub policy: Value,
    pub more: Vec<Value>,
    folder: TempDir,
}

impl Desk {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        for name in ["contracts", "notices"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        fs::write(folder.path().join("contracts/a.txt"), CONTRACT).unwrap();
        let policy = json!({
            "namespaceSelector": {},
            "folders": [
                {"name": "contracts", "volume": {"hostPath": {"path": "contracts"}}},
                {"name": "notices", "class": "public", "writable": true, "volume": {"hostPath": {"path": "notices"}}},
            ],
            "classification": {"default": "public"},
            "placement": [
                {"class": "public", "allow": ["inside", "outside"], "prefer": ["cost", "quality"]},
                {"class": "restricted", "allow": ["inside"]},
            ],
            "tools": {"allow": ["file_*"]},
        });
        Self { inside: Stub::start().await, outside: Stub::start().await, policy, more: Vec::new(), folder }
    }

    /// A desk with one review in its ledger.
    pub async fn with_a_run() -> Self {
        let desk = Self::new().await;
        desk.script_a_review();
        desk.run("Fee?").await.exited(0);
        desk
    }

    pub async fn key(&self) -> String {
        self.aedile("ledger key").await.exited(0).stdout.trim().to_owned()
    }

    /// `aedile` with no state folder.
    pub async fn offline(&self, words: &str) -> Ended {
        Ended::of(self.bare(words).spawn().unwrap()).await
    }

    /// Puts a backup in the place of the database and its companions.
    pub fn restore(&self, backup: &str) {
        for stale in ["state/ledger.db-wal", "state/ledger.db-shm"].map(|name| self.path(name)) {
            if stale.exists() {
                fs::remove_file(stale).unwrap();
            }
        }
        fs::copy(self.path(backup), self.path("state/ledger.db")).unwrap();
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("state/ledger.db")).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Scripts a run that starts outside, reads the contract, and answers inside.
    pub fn script_a_review(&self) {
        self.outside.queue([Reply::call("file_read", json!({"path": "a.txt"}))]);
        self.inside.queue([Reply::say("4,200 EUR")]);
    }

    pub fn write_manifests(&self) {
        let substrate = |name, stub: &Stub, jurisdiction, class, quality| {
            let endpoint = json!({"baseUrl": format!("{}/v1", stub.url()), "model": "m"});
            let spec = json!({"jurisdiction": jurisdiction, "maxClass": class, "quality": quality, "openai": endpoint});
            object("Substrate", name, spec)
        };
        let agent = json!({
            "mission": "You review contracts.",
            "tools": ["file_read", "file_write"],
            "folders": [{"name": "contracts"}, {"name": "notices", "write": true}],
            "consents": ["write"],
        });
        let objects = [
            substrate("inside", &self.inside, "on-prem", "restricted", 40),
            substrate("outside", &self.outside, "us", "public", 95),
            object("Policy", "base", self.policy.clone()),
            object("Agent", "reviewer", agent),
        ];
        let documents: Vec<_> = objects.iter().chain(&self.more).map(Value::to_string).collect();
        fs::write(self.path("all.yaml"), documents.join("\n---\n")).unwrap();
    }

    /// `aedile` with these words and nothing else: no state folder, and no kubeconfig to find.
    pub fn bare(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_aedile"));
        command.current_dir(self.folder.path()).env_clear().env("HOME", self.folder.path());
        command.args(words.split_whitespace()).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, words: &str) -> Child {
        self.bare(&format!("--state state {words}")).spawn().unwrap()
    }

    pub async fn aedile(&self, words: &str) -> Ended {
        Ended::of(self.start(words)).await
    }

    /// Starts `aedile run reviewer WORDS` with the manifests as they are now.
    pub fn start_run(&self, words: &str) -> Child {
        self.write_manifests();
        self.start(&format!("run -f all.yaml reviewer {words}"))
    }

    pub async fn run(&self, words: &str) -> Ended {
        Ended::of(self.start_run(words)).await
    }

    pub async fn latest_run(&self) -> String {
        self.aedile("runs --json").await.json(0)[0]["run"].as_str().unwrap().to_owned()
    }
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "aedile.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[derive(Debug)]
pub struct Ended {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub async fn of(child: Child) -> Self {
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.exited(code).stdout).unwrap()
    }
}

/// The phrases must be there in this order. Runs of white space count as one space.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    phrases.iter().fold(flat.as_str(), |rest, phrase| {
        rest.split_once(phrase)
            .unwrap_or_else(|| panic!("{phrase:?} is missing or out of order in:\n{text}"))
            .1
    });
}
