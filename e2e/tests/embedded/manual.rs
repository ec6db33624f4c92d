//! The commands and manifests of the README, the tutorial and the examples, run as they are written.

#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use aedile_e2e::{Call, binary, blocks, repository, shell_commands};
use aedile_stub::{Reply, Request, Stub};
use serde_json::json;
use tempfile::TempDir;

/// A reader at a shell, with scripted models in place of the servers that the pages name.
struct Reader {
    local: Stub,
    provider: Stub,
    here: PathBuf,
    /// What `RUN` stands for: the last id that was announced.
    run: String,
    _home: TempDir,
}

impl Reader {
    async fn new(model: fn(&Request) -> Reply) -> Self {
        let (home, local, provider) = (TempDir::new().unwrap(), Stub::start().await, Stub::start().await);
        local.answer(model);
        provider.answer(model);
        Self { local, provider, here: home.path().into(), run: String::new(), _home: home }
    }

    /// Follows the README of one example, in a copy.
    async fn of_example(name: &str, model: fn(&Request) -> Reply) -> Self {
        let mut reader = Self::new(model).await;
        Call::new("cp").arg("-R").arg(repository("examples").join(name)).arg(&reader.here).ok().await;
        for (file, stub) in [("local.yaml", &reader.local), ("provider.yaml", &reader.provider)] {
            let manifest = read(&format!("examples/{file}"));
            let url = manifest.split_once("baseUrl: ").unwrap().1.split_whitespace().next().unwrap();
            fs::write(reader.here.join(file), manifest.replace(url, &stub.url())).unwrap();
        }
        reader.here.push(name);
        reader.follow(&read(&format!("examples/{name}/README.md"))).await;
        reader
    }

    /// Saves each `yaml` block under the name in its first line, and types each `console` block.
    async fn follow(&mut self, page: &str) {
        for (language, block) in blocks(page) {
            if language == "yaml" {
                let name = block.lines().next().unwrap().strip_prefix("# ").expect("a file name");
                fs::write(self.here.join(name), block).unwrap();
            } else if language == "console" {
                self.type_in(block).await;
            }
        }
    }

    /// The lines after a command must be in its output. `…` is any text, and a comment gives the exit code.
    async fn type_in(&mut self, block: &str) {
        for exchange in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            if let Some(folder) = command.strip_prefix("cd ") {
                self.here.push(folder);
                continue;
            }
            let code = command.split_once("# exits with ").map_or(0, |(_, code)| code.parse().unwrap());
            let typed = command.replace("--server ollama", &format!("--server {}", self.local.url()));
            assert!(!command.contains(" init") || typed != command, "`{command}` would call a real server");
            let output = shell(&self.here, &typed.replace("RUN", &self.run)).exits(code).await;
            if let Some(id) = output.stderr.lines().find_map(|line| line.strip_prefix("Run ")) {
                id.clone_into(&mut self.run);
            }
            let printed = flat(&format!("{} {}", output.stderr, output.stdout));
            for part in shown.split(['\n', '…']) {
                assert!(printed.contains(&flat(part)), "{part:?} is missing: {output:?}");
            }
        }
    }
}

fn shell(folder: &Path, command: &str) -> Call {
    let path = format!("{}:{}", binary().parent().unwrap().display(), env::var("PATH").unwrap());
    Call::new("bash").env("PATH", path).arg("-ec").arg(format!("cd \"$0\"; {command}")).arg(folder)
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Reads the contract and repeats its last line.
fn quoting(request: &Request) -> Reply {
    match request.tool_results().last() {
        None => Reply::call("file_read", json!({"path": "contract.txt"})),
        Some(text) => Reply::say(text.lines().find(|line| line.contains("notice")).unwrap()),
    }
}

#[tokio::test]
async fn the_tutorial_runs() {
    let mut reader = Reader::new(quoting).await;
    reader.follow(&read("docs/tutorial.md")).await;
    assert!(fs::read_to_string(reader.here.join("drafts/notice.md")).unwrap().contains("90 days"));
}

#[tokio::test]
async fn each_session_in_the_readme_runs_here_or_in_the_demo() {
    let (readme, demo) = (read("README.md"), read("e2e/demo/story.sh"));
    for (_, block) in blocks(&readme).filter(|(language, _)| *language == "console") {
        match block.lines().next().unwrap().strip_prefix("$ aedile run") {
            Some(words) => assert!(demo.contains(words), "the demo does not run: {words}"),
            None => Reader::new(quoting).await.type_in(block).await,
        }
    }
}

#[tokio::test]
async fn each_other_command_in_the_readme_is_a_make_target_or_part_of_the_install() {
    let commands = shell_commands(&read("README.md"));
    assert!(commands.iter().any(|command| command == "make demo"), "{commands:?}");
    for command in commands {
        match command.split_whitespace().collect::<Vec<_>>()[..] {
            ["make", ..] => drop(shell(&repository(""), &format!("{command} --dry-run")).ok().await),
            // The cluster's `chart` tests follow these.
            ["docker", "build" | "push", ..] | ["helm", "install", ..] => {}
            _ => panic!("no test covers `{command}`"),
        }
    }
}

#[tokio::test]
async fn the_fees_of_contracts_become_a_table() {
    let reader = Reader::of_example("contract-fees", |request| {
        let Some(text) = request.tool_results().pop() else {
            return Reply::call("file_read", json!({"path": request.user_text().rsplit(' ').next()}));
        };
        let before = |unit| -> u32 {
            text.split_once(unit).unwrap().0.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap()
        };
        Reply::say(json!({"monthlyFee": before(" EUR"), "noticeDays": before(" days")}).to_string())
    })
    .await;
    assert!(reader.local.saw("4,200 EUR"));
}

#[tokio::test]
async fn tickets_with_an_identifier_stay_inside() {
    let Reader { local, provider, .. } = Reader::of_example("ticket-triage", |request| {
        let team = if request.user_text().contains("charged") { "billing" } else { "product" };
        Reply::say(json!({"team": team, "urgent": false}).to_string())
    })
    .await;
    assert_eq!((local.calls().len(), provider.calls().len()), (2, 3));
    for identifier in ["DE89 3704", "heron@example.com"] {
        assert!(local.saw(identifier) && !provider.saw(identifier));
    }
}

#[tokio::test]
async fn the_handbook_answers_without_its_personnel_files() {
    let reader = Reader::of_example("handbook", |request| match request.tool_results().last() {
        None => Reply::call("file_grep", json!({"pattern": "leave"})),
        Some(found) => Reply::say(found),
    })
    .await;
    assert!(reader.local.saw("28 days") && !reader.local.saw("Employee 17"));
}
