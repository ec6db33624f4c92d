use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{IBAN, guard_accounts, offline, rows};
use crate::desk::{Desk, Ended, assert_says, object};

fn add_cases(desk: &mut Desk, cases: Value) {
    let (version, spec) = ("cli.aedile.dev/v1alpha1", json!({"cases": cases}));
    desk.more
        .push(json!({"apiVersion": version, "kind": "PolicyTest", "metadata": {"name": "t"}, "spec": spec}));
}

#[tokio::test]
async fn every_pack_is_sound_and_passes_its_cases() {
    let desk = Desk::new().await;
    let packs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../policies/packs");
    let folders =
        fs::read_dir(&packs).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let folders: Vec<_> = folders.collect();
    assert!(!folders.is_empty());
    for pack in folders {
        for words in ["policy check --strict", "policy test"] {
            let mut command = desk.bare(words);
            command.arg("-f").arg(packs.join("example-cluster.yaml")).arg("-f").arg(&pack);
            Ended::of(command.spawn().unwrap()).await.exited(0);
        }
    }
}

#[tokio::test]
async fn cases_are_decided_as_the_gate_decides() {
    let mut desk = Desk::new().await;
    guard_accounts(&mut desk);
    let endpoint = json!({"baseUrl": desk.inside.url(), "model": "m"});
    let plain = json!({"jurisdiction": "eu", "maxClass": "internal", "capabilities": [], "openai": endpoint});
    desk.more.push(object("Substrate", "plain", plain));
    let brief =
        json!({"class": "internal", "allow": ["plain"], "onUnavailable": "brief", "briefClass": "public"});
    desk.policy["placement"].as_array_mut().unwrap().push(brief);
    desk.policy["tools"]["ask"] = json!(["file_grep"]);
    let mut cases = json!([
        {"text": "hello"},
        {"path": "/contracts/a.txt"},
        {"text": IBAN, "down": ["inside"]},
        {"text": IBAN, "down": ["inside", "outside"]},
        {"class": "internal", "needsTools": true},
        {"tool": "file_write", "path": "/notices/a"},
        {"tool": "file_write", "path": "/notices/a", "text": IBAN},
        {"tool": "file_grep", "path": "/notices"},
    ]);
    for case in cases.as_array_mut().unwrap() {
        (case["name"], case["expect"]) = (json!("c"), json!({"outcome": "placed"}));
    }
    add_cases(&mut desk, cases);
    assert_eq!(
        rows(
            &offline(&desk, "test --json").await.json(3),
            &["/decision/class", "/decision/outcome", "/decision/substrate"]
        ),
        [
            "public placed outside",
            "restricted placed inside",
            "confidential redacted outside",
            "confidential held",
            "internal briefed outside",
            "public allowed",
            "confidential refused",
            "public asked",
        ]
    );
}

#[tokio::test]
async fn a_failure_says_what_happened_and_why() {
    let mut desk = Desk::new().await;
    add_cases(
        &mut desk,
        json!([{"name": "cheap", "path": "/contracts/a", "expect": {"substrate": "outside"}}]),
    );
    assert_says(
        &offline(&desk, "test").await.exited(3).stdout,
        &[
            "FAIL t: cheap all.yaml:9: spec.cases[0].expect:",
            "expected on outside; got restricted (folder:contracts), placed on inside",
            "1 case, 1 failed",
        ],
    );
}

#[tokio::test]
async fn nothing_passes_by_accident() {
    let mut desk = Desk::new().await;
    assert_says(&offline(&desk, "test").await.exited(1).stderr, &["no PolicyTest"]);

    add_cases(
        &mut desk,
        json!([{"name": "c", "tool": "file_red", "path": "/contract/a", "down": ["insde"], "expect": {}}]),
    );
    let errors = offline(&desk, "test").await.exited(1).stderr;
    assert_says(&errors, &["mean `inside`", "mean `file_read`", "mean `contracts`", "set at least one of"]);

    let terms = json!({"secretKeyRef": {"name": "clients", "key": "terms"}});
    desk.policy["classification"]["rules"] = json!([{"class": "restricted", "termsFrom": terms}]);
    assert_says(&offline(&desk, "test").await.exited(1).stderr, &["add a Secret \"clients\""]);
}

#[tokio::test]
async fn hosts_servers_and_commands_are_decided_from_a_call_s_arguments() {
    let mut desk = Desk::new().await;
    guard_accounts(&mut desk);
    let deny = json!([{"tool": "*", "argument": "https://wiki.test/admin*"}, {"tool": "python_executor", "argument": "*exit()"}]);
    desk.policy["tools"] = json!({"allow": ["*"], "commands": ["wc *"], "deny": deny});
    desk.policy["hosts"] = json!([{"host": "wiki.test"}]);
    desk.policy["mcpServers"] = json!([{"name": "tickets", "url": "https://tickets.test"}]);
    let cases = [
        ("web_read", json!({"url": "https://wiki.test/a"}), "allowed"),
        ("web_read", json!({"url": "https://wiki.test/admin"}), "refused"),
        ("http_fetch", json!({"url": "https://other.test"}), "refused"),
        ("web_search", json!({"query": "fees"}), "refused"),
        ("tickets__open", json!({"title": "Fees"}), "allowed"),
        ("tickets__open", json!({"title": IBAN}), "refused"),
        ("bash_executor", json!({"command": "wc a"}), "allowed"),
        ("bash_executor", json!({"command": "wc a; id"}), "asked"),
        ("python_executor", json!({"code": "print(1)\n"}), "asked"),
        ("python_executor", json!({"code": "exit()\n"}), "refused"),
    ];
    let case = |(tool, arguments, outcome)| json!({"name": tool, "tool": tool, "arguments": arguments, "expect": {"outcome": outcome}});
    add_cases(&mut desk, json!(cases.map(case)));
    assert_says(&offline(&desk, "test").await.exited(0).stdout, &["10 cases, 0 failed"]);
    assert_says(
        &offline(&desk, "effective").await.exited(0).stdout,
        &["commands wc *", "tickets: takes up to public, answers public", "wiki.test up to public"],
    );
}
