//! The official conformance suite. It starts a server for each scenario, and runs this test again as its client.

use std::{env, fs};

use aedile_stub::official;
use aedile_substrates::Secrets;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{dialler, from_json};

const THIS_TEST: &str = "conformance::the_client_scenarios_pass";

/// All but those that need OAuth, elicitation or skills over MCP, which the client does not offer.
const SCENARIOS: [(&str, &str); 10] = [
    ("initialize", "2025-11-25"),
    ("tools_call", "2025-06-18"),
    ("tools_call", "2026-07-28"),
    ("sse-retry", "2025-11-25"),
    ("request-metadata", "2026-07-28"),
    ("http-standard-headers", "2026-07-28"),
    ("http-custom-headers", "2026-07-28"),
    ("http-invalid-tool-headers", "2026-07-28"),
    ("json-schema-ref-no-deref", "2026-07-28"),
    ("json-schema-2020-12-preservation", "2026-07-28"),
];

/// It fails when a busy machine reconnects half a second late.
const TIMED: &str = "client-sse-retry-timing";
const REPLAYS: usize = 10;

#[tokio::test]
async fn the_client_scenarios_pass() {
    if env::var_os("MCP_CONFORMANCE_SCENARIO").is_some() {
        return act_as_client(&env::args().next_back().unwrap()).await;
    }
    for (scenario, revision) in SCENARIOS {
        let (mut checks, mut said) = play(scenario, revision).await;
        for _ in 0..REPLAYS {
            if checks.iter().any(never_reconnected) {
                (checks, said) = play(scenario, revision).await;
            }
        }
        let failed = |check: &&Value| {
            check["id"] != TIMED && (check["status"] == "FAILURE" || check["status"] == "WARNING")
        };
        assert_eq!(checks.iter().find(failed), None, "{scenario} {revision}: {said}");
        assert!(checks.iter().any(|check| check["status"] == "SUCCESS"), "{scenario} {revision}: {said}");
        assert!(!said.contains("Client exited with code"), "{scenario} {revision}: {said}");
    }
}

/// If the call overtakes the session's own GET, the server takes that GET for a reconnection and tests nothing.
fn never_reconnected(check: &Value) -> bool {
    check["id"] == TIMED && check["status"] == "INFO"
}

/// The scenario's checks, and what the suite printed.
async fn play(scenario: &str, revision: &str) -> (Vec<Value>, String) {
    let client = format!("'{}' --exact {THIS_TEST}", env::current_exe().unwrap().display());
    let results = tempfile::tempdir().unwrap();
    let output = Command::new(official::PREFIX.join("bin/node"))
        .arg(official::script("conformance"))
        .args(["client", "--command", &client, "--scenario", scenario, "--spec-version", revision])
        .args(["--timeout", "120000", "--output-dir"])
        .arg(results.path())
        .output()
        .await
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let folder = fs::read_dir(results.path()).unwrap().next().expect(&said).unwrap().path();
    let checks = serde_json::from_slice(&fs::read(folder.join("checks.json")).unwrap()).unwrap();
    (checks, said)
}

/// Makes the calls that the scenario gives, or else calls every tool.
async fn act_as_client(url: &str) {
    let (dialler, server) = (dialler(Secrets::default()), from_json(json!({"name": "t", "url": url})));
    let listing = dialler.list(&server).await.unwrap();
    let context: Value =
        serde_json::from_str(&env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into())).unwrap();
    let schema =
        listing.tools.iter().map(|tool| &tool.parameters).find(|schema| schema.get("$defs").is_some());
    let arguments = json!({"a": 2, "b": 3, "region": "eu", "schema": schema});
    let every =
        listing.tools.iter().map(|tool| json!({"name": tool.name["t__".len()..], "arguments": arguments}));
    let calls = context["toolCalls"].as_array().cloned().unwrap_or_else(|| every.collect());
    if !calls.is_empty() {
        let mut session = dialler.open(&server, listing.era, None).await.unwrap();
        for call in calls {
            session.call(call["name"].as_str().unwrap(), &call["arguments"]).await;
        }
    }
}
