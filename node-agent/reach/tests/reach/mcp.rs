use std::{process::Stdio, time::Duration};

use aedile_crds::McpServer;
use aedile_reach::mcp::{Dialler, Era, MAX_PROCESSES, Session};
use aedile_stub::{McpStub, Reply, official};
use aedile_substrates::Secrets;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{dialler, from_json, secret};

fn at(url: &str) -> McpServer {
    from_json(json!({"name": "t", "url": url}))
}

async fn open(dialler: &Dialler, server: &McpServer) -> (Vec<String>, Session) {
    let listing = dialler.list(server).await.unwrap();
    let session = dialler.open(server, listing.era, None).await.unwrap();
    (listing.tools.into_iter().map(|tool| tool.name).collect(), session)
}

#[tokio::test]
async fn every_way_of_framing_a_stream_gives_the_same_results() {
    let frames: [fn(&Value) -> Reply; 4] = [
        Reply::json,
        |message| Reply::sse(format!("event: message\ndata: {message}\n\n")),
        |message| {
            Reply::sse(format!(
                ": hello\r\n\r\n\r\ndata:\r\n\r\nid: 1\r\ndata: \r\n\r\n:\r\ndata:{message}\r\n\r\n"
            ))
        },
        |message| {
            Reply::sse(format!(
                "\u{feff}{}\n",
                format!("{message:#}").lines().flat_map(|line| ["data:", line, "\n"]).collect::<String>()
            ))
        },
    ];
    for frame in frames {
        let stub = McpStub::start().await;
        stub.frame(frame);
        ["e", "d", "not a name", "b", "a"]
            .iter()
            .for_each(|name| stub.tool(name, |given| format!("é {given}")));
        let (tools, mut session) = open(&dialler(Secrets::default()), &at(&stub.endpoint())).await;
        assert_eq!(tools, ["t__a", "t__b", "t__d", "t__e"]);
        assert_eq!(session.call("a", &json!({"n": 1})).await.text, r#"é {"n":1}"#);
    }
}

#[tokio::test]
async fn a_token_is_sent_is_never_repeated_and_can_be_rotated() {
    let stub = McpStub::start().await;
    stub.tool("whoami", |_| "You are made-up-token.".into());
    let server =
        McpServer { token_secret_ref: from_json(json!({"name": "s", "key": "k"})), ..at(&stub.endpoint()) };
    let first = dialler(secret("made-up-token\n"));
    let (_, mut session) = open(&first, &server).await;
    assert_eq!(session.call("whoami", &json!({})).await.text, "You are [secret].");
    assert!(
        stub.requests().iter().all(|request| request.header("authorization") == Some("Bearer made-up-token"))
    );
    assert!(session.is_good_for(&server, &first).await);
    assert!(!session.is_good_for(&server, &dialler(secret("another-token"))).await);

    stub.answer_others(|_| Reply::status(401).body("made-up-token has expired"));
    let fault = first.list(&server).await.unwrap_err();
    assert!(
        fault.what == "refuses the credentials" && fault.detail.contains("[secret] has expired"),
        "{fault:?}"
    );
    assert_eq!(
        dialler(Secrets::default()).list(&server).await.unwrap_err().what,
        "needs a Secret that is missing or empty"
    );
}

#[tokio::test]
async fn results_of_every_kind_become_text_within_the_limit() {
    let stub = McpStub::start().await;
    stub.define(json!({"name": "say", "inputSchema": {}}), Value::clone);
    stub.tool("flood", |given| "é".repeat(given["chars"].as_u64().unwrap() as usize));
    let (_, mut session) = open(&dialler(Secrets::default()), &at(&stub.endpoint())).await;
    for (result, text) in [
        (json!({"content": [], "structuredContent": {"fee": 3}}), r#"{"fee":3}"#),
        (
            json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}),
            "[Content that is not text (image/png) is left out.]",
        ),
        (
            json!({"content": [{"type": "resource", "resource": {"uri": "note:1", "text": "Due"}}]}),
            "[note:1]\nDue",
        ),
        (json!({"content": [], "isError": true}), "[The tool returned nothing.]"),
    ] {
        let answer = session.call("say", &result).await;
        assert_eq!((&*answer.text, answer.is_error), (text, result["isError"] == true));
    }
    assert_eq!(
        session.call("gone", &json!({})).await.text,
        "The MCP server \"t\" answers with an error (no such tool)."
    );
    let long = session.call("flood", &json!({"chars": 600_000})).await;
    assert!(long.text.ends_with("é\n[Cut to 1 MiB: the answer has 1200000 bytes.]") && long.whole.is_some());

    stub.answer_others(|_| Reply::json(&json!({})).body(" ".repeat(17 << 20)).then_stall());
    assert!(session.call("flood", &json!({})).await.text.contains("sends more than the limit"));
}

#[tokio::test]
async fn a_call_that_goes_unanswered_is_not_sent_again() {
    let stub = McpStub::start().await;
    let dialler = dialler(Secrets::default());
    let server = at(&stub.endpoint());
    let (_, mut session) = open(&dialler, &server).await;
    stub.answer_others(|_| Reply::json(&json!({})).body("{").then_drop());
    let answer = session.call("pay", &json!({})).await;
    assert!(answer.is_error && answer.text.ends_with("The call may have been carried out."), "{answer:?}");
    assert_eq!(stub.calls().iter().filter(|call| call.json()["method"] == "tools/call").count(), 1);
    stub.behave();
    assert!(!session.is_good_for(&server, &dialler).await);
}

#[tokio::test]
async fn a_program_that_fails_says_why() {
    let list = async |command: Value| {
        dialler(Secrets::default()).list(&from_json(json!({"name": "t", "command": command}))).await
    };
    assert_eq!(list(json!(["no-such-program"])).await.unwrap_err().what, "cannot be started in the sandbox");
    let fault = list(json!(["sh", "-c", "echo set the region >&2"])).await.unwrap_err();
    assert!(fault.what.starts_with("exited") && fault.detail.ends_with("set the region"), "{fault:?}");
}

fn old_server() -> McpServer {
    let script = r#"read -r line; case $line in *'"initialize"'*) ;; *) exit 1 ;; esac
        echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2024-11-05","capabilities":{},"serverInfo":{"name":"old","version":"1"}}}'
        read -r line; read -r line
        echo '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a","inputSchema":{}}]}}'; read -r line"#;
    from_json(json!({"name": "t", "command": ["sh", "-c", script]}))
}

#[tokio::test]
async fn processes_are_limited_and_the_last_one_gives_way() {
    let (dialler, server) = (dialler(Secrets::default()), old_server());
    let mut sessions = Vec::new();
    for count in 1..=MAX_PROCESSES {
        let session = dialler.open(&server, Era::Handshake, None).await.unwrap();
        assert_eq!(session.is_in_the_way(), count == MAX_PROCESSES);
        sessions.push(session);
    }
    let mut next = Box::pin(dialler.open(&server, Era::Handshake, None));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut next).await.is_err());
    sessions.pop();
    assert!(next.await.unwrap().is_in_the_way());
}

#[tokio::test]
async fn only_so_many_processes_are_listed_at_once() {
    let dialler = dialler(Secrets::default());
    let program = |command| from_json::<McpServer>(json!({"name": "t", "command": command, "timeout": "1h"}));
    let (silent, missing) = (program(json!(["sleep", "3600"])), program(json!(["no-such-program"])));
    let mut listings: Vec<_> = (0..MAX_PROCESSES).map(|_| Box::pin(dialler.list(&silent))).collect();
    for listing in &mut listings {
        assert!(tokio::time::timeout(Duration::ZERO, listing).await.is_err());
    }
    let mut next = Box::pin(dialler.list(&missing));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut next).await.is_err());
    let over_http = McpStub::start().await;
    dialler.list(&at(&over_http.endpoint())).await.unwrap();
    listings.pop();
    assert_eq!(next.await.unwrap_err().what, "cannot be started in the sandbox");
}

#[tokio::test]
async fn a_list_of_tools_is_bounded() {
    let (stub, dialler) = (McpStub::start().await, dialler(Secrets::default()));
    let server = at(&stub.endpoint());
    stub.define(json!({"name": "a", "description": "€".repeat(9000), "inputSchema": {}}), Value::clone);
    assert_eq!(dialler.list(&server).await.unwrap().tools[0].description, "€".repeat(1365));
    stub.define(json!({"name": "b", "inputSchema": {"title": "x".repeat(2 << 20)}}), Value::clone);
    assert_eq!(dialler.list(&server).await.unwrap_err().detail, "at most 512 tools, with 2 MiB of schemas");
    (0..200).for_each(|number| stub.tool(&number.to_string(), Value::to_string));
    assert_eq!(dialler.list(&server).await.unwrap_err().detail, "at most 64 pages of tools");
}

#[tokio::test]
async fn an_old_server_that_exits_on_being_probed_is_started_again() {
    let listing = dialler(Secrets::default()).list(&old_server()).await.unwrap();
    assert_eq!((listing.era, &*listing.tools[0].name), (Era::Handshake, "t__a"));
}

#[tokio::test]
async fn the_official_server_everything_works_over_http() {
    let mut node = Command::new(official::PREFIX.join("bin/node"))
        .args(["--import", concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/mcp/loopback.mjs")])
        .arg(official::script("server-everything"))
        .arg("streamableHttp")
        .env_clear()
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines();
    let port = loop {
        if let Some(port) = lines.next_line().await.unwrap().unwrap().strip_prefix("port ") {
            break port.to_owned();
        }
    };
    let (dialler, server) = (dialler(Secrets::default()), at(&format!("http://127.0.0.1:{port}/mcp")));
    let (tools, mut session) = open(&dialler, &server).await;
    assert!(tools.contains(&"t__echo".to_owned()), "{tools:?}");
    assert_eq!(session.call("get-sum", &json!({"a": 2, "b": 3})).await.text, "The sum of 2 and 3 is 5.");
    assert!(session.is_good_for(&server, &dialler).await);
    assert!(session.call("get-tiny-image", &json!({})).await.text.contains("(image/png) is left out"));
    assert!(session.call("get-sum", &json!({"a": "two"})).await.is_error);
}
