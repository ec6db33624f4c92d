//! Approving, answering and chatting, from a script and at a terminal.

use std::{fs, process::Stdio, time::Duration};

use aedile_stub::{Latch, Reply, Request};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use crate::desk::{Desk, Ended, assert_says, object};

/// `clerk` has no consent. Told to publish, he asks for a title and then writes it.
async fn desk() -> Desk {
    let mut desk = Desk::new().await;
    let clerk = json!({"mission": "Help.", "tools": ["file_write", "ask_user"], "folders": [{"name": "notices", "write": true}]});
    desk.more.push(object("Agent", "clerk", clerk));
    desk.policy["tools"]["allow"] = json!(["*"]);
    desk.outside.answer(|request: &Request| {
        match (request.user_text().as_str(), request.tool_results().as_slice()) {
            ("publish", []) => Reply::call("ask_user", json!({"questions": [{"question": "Which title?"}]})),
            ("publish", [title]) => {
                Reply::call("file_write", json!({"path": "n.txt", "content": format!("{title}\n\u{1b}[2J")}))
            }
            ("publish", [.., written]) => Reply::say(written),
            _ => Reply::say(format!(
                "That makes {} messages.",
                request.json()["messages"].as_array().unwrap().len()
            )),
        }
    });
    desk.write_manifests();
    desk
}

fn request_of(report: &Value) -> &str {
    report["requests"][0]["id"].as_str().unwrap()
}

#[tokio::test]
async fn each_command_is_a_new_process_and_approving_twice_writes_once() {
    let desk = desk().await;
    let asking = desk.aedile("run -f all.yaml clerk publish --json").await.json(7);
    let run = asking["run"].as_str().unwrap();
    assert_says(&desk.aedile(&format!("approve {run}")).await.exited(1).stderr, &["answer"]);
    // It is an answer like any other, though it settles an interrupted step too.
    let waiting = desk.aedile(&format!("answer {run} done --json")).await.json(7);
    let request = request_of(&waiting);

    let listed = desk.aedile("approvals").await.exited(0).stdout;
    let approve = format!("approve {request}");
    assert_says(
        &listed,
        &["default/clerk wants to call file_write", "done", "\\u{1b}[2J", "path: \"n.txt\"", &approve],
    );
    assert_says(
        &desk.aedile(&format!("refuse {}", request_of(&asking))).await.exited(1).stderr,
        &["is not open"],
    );
    assert!(!desk.path("notices/n.txt").exists());

    assert_says(&desk.aedile(&approve).await.exited(0).stdout, &["Wrote"]);
    fs::remove_file(desk.path("notices/n.txt")).unwrap();
    assert_says(&desk.aedile(&approve).await.exited(0).stdout, &["Wrote"]);
    assert!(!desk.path("notices/n.txt").exists());
    assert_eq!(desk.outside.calls().len(), 3);

    let why = desk.aedile(&format!("why {run}")).await.exited(0).stdout;
    assert_says(
        &why,
        &["ask_user", "put to a person", "a person approved this call", "allowed to write in notices"],
    );
    assert_says(
        &desk.aedile(&format!("logs {run}")).await.exited(0).stdout,
        &["Which title?", "answered", "done", "approved"],
    );
    for check in ["verify".into(), format!("ledger replay {run}")] {
        desk.aedile(&check).await.exited(0);
    }
}

#[tokio::test]
async fn a_standing_consent_is_listed_and_revoked() {
    let desk = desk().await;
    let titled = async |exit| {
        let asking = desk.aedile("run -f all.yaml clerk publish --json").await.json(7);
        desk.aedile(&format!("answer {} Notice --json", request_of(&asking))).await.json(exit)
    };
    desk.aedile(&format!("approve --always {}", request_of(&titled(7).await))).await.exited(0);
    assert_says(&desk.aedile("consents").await.exited(0).stdout, &["default clerk write"]);
    titled(0).await;

    desk.aedile("consents revoke clerk write").await.exited(0);
    assert_says(&desk.aedile("consents revoke clerk write").await.exited(1).stderr, &["no standing consent"]);
    assert_says(
        &desk.aedile(&format!("refuse {}", request_of(&titled(7).await))).await.exited(0).stdout,
        &["a person refused"],
    );
}

#[tokio::test]
async fn a_chat_remembers_its_turns_and_can_be_continued() {
    let desk = desk().await;
    let chat = async |options: &str, lines: &str| {
        let mut chat = desk.start(&format!("chat -f all.yaml clerk {options}"));
        chat.stdin.take().unwrap().write_all(lines.as_bytes()).await.unwrap();
        Ended::of(chat).await.exited(0)
    };
    let first = chat("", "Hello\r\n\nAgain").await;
    assert_eq!(first.stdout, "That makes 2 messages.\nThat makes 4 messages.\n");
    let last = first.stderr.split_whitespace().last().unwrap();
    assert_eq!(chat(&format!("--continue {last}"), "More\n").await.stdout, "That makes 6 messages.\n");
}

/// `aedile` on a pseudo-terminal.
struct Terminal {
    child: Child,
    shown: Vec<u8>,
}

impl Terminal {
    fn start(desk: &Desk, words: &str) -> Self {
        let mut command = Command::new("python3");
        command.args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            env!("CARGO_BIN_EXE_aedile"),
            "--state",
            "state",
        ]);
        command
            .args(words.split_whitespace())
            .current_dir(desk.path(""))
            .env("NO_COLOR", "1")
            .kill_on_drop(true);
        Self {
            child: command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(),
            shown: Vec::new(),
        }
    }

    /// Waits for `text`, types `typed`, and returns all that was shown since the last time.
    async fn after(&mut self, text: &str, typed: &str) -> String {
        while !String::from_utf8_lossy(&self.shown).contains(text) {
            let read = self.child.stdout.as_mut().unwrap().read_buf(&mut self.shown);
            let read = tokio::time::timeout(Duration::from_secs(120), read).await.map_or(0, Result::unwrap);
            assert!(read > 0, "{text:?} is not in:\n{}", String::from_utf8_lossy(&self.shown));
        }
        self.child.stdin.as_mut().unwrap().write_all(typed.as_bytes()).await.unwrap();
        String::from_utf8_lossy(&std::mem::take(&mut self.shown)).into_owned()
    }
}

#[tokio::test]
async fn at_a_terminal_requests_are_put_to_the_person_and_answers_stream() {
    let desk = desk().await;
    let mut terminal = Terminal::start(&desk, "chat -f all.yaml clerk");
    terminal.after("> ", "publish\n").await;
    assert_says(&terminal.after("Answer: ", "Notice\n").await, &["Which title?"]);
    assert_says(&terminal.after("yes, always or no: ", "what\n").await, &["file_write", "Notice"]);
    terminal.after("yes, always or no: ", "y\n").await;
    assert_eq!(terminal.after("\n> ", "").await.matches("Wrote").count(), 1);
    assert!(fs::read_to_string(desk.path("notices/n.txt")).unwrap().starts_with("Notice"));

    let latch = Latch::default();
    desk.outside.queue([Reply::say("Still thinking").then_stall().held_by(&latch)]);
    terminal.after("", "And now?\n").await;
    terminal.after("placed on", "").await;
    latch.release();
    terminal.after("Still thinking", "\u{3}").await;
    assert_says(&terminal.after("\n> ", "\u{4}").await, &["Cancelled"]);
    terminal.child.wait().await.unwrap();
}

#[tokio::test]
async fn the_runs_that_a_run_started_are_explained_and_audited() {
    let mut desk = Desk::new().await;
    desk.policy["tools"]["allow"] = json!(["*"]);
    desk.policy["folders"][0]["class"] = json!("public");
    desk.more.push(object("Agent", "partner", json!({"mission": "Lead.", "tools": ["agent__reviewer"]})));
    desk.outside.queue([
        Reply::call("agent__reviewer", json!({"message": "Fee?"})),
        Reply::call("file_read", json!({"path": "a.txt"})),
        Reply::say("4,200 EUR"),
    ]);
    desk.write_manifests();
    let report = desk.aedile("run -f all.yaml partner Ask --json").await.json(0);
    let (run, child) = (report["run"].as_str().unwrap(), report["steps"][2]["child"].as_str().unwrap());
    assert_eq!(desk.aedile("runs --json").await.json(0).as_array().unwrap().len(), 1);
    assert_eq!(desk.aedile(&format!("runs --json --under {run}")).await.json(0)[0]["run"], child);
    assert_says(
        &desk.aedile(&format!("why {run}")).await.exited(0).stdout,
        &["reviewer", "started as", child],
    );
    assert_says(&desk.aedile(&format!("why {child}")).await.exited(0).stdout, &["started by", run]);
    desk.aedile(&format!("ledger replay {run}")).await.exited(0);

    fs::write(desk.path("canaries.yaml"), "[{text: '4,200 EUR', class: restricted}]").unwrap();
    let leaks =
        desk.aedile("audit --canaries canaries.yaml --json").await.json(3)["canaries"]["leaks"].take();
    let mut runs: Vec<_> =
        leaks.as_array().unwrap().iter().map(|leak| &leak["step"].as_str().unwrap()[..36]).collect();
    runs.sort_unstable_by_key(|leaked| *leaked != run);
    assert_eq!(runs, [run, child]);
}
