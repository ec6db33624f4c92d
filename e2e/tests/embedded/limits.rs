//! Input far past each limit in docs/limits.md, to a binary that may map 1 GiB of data.

use std::{fs, net::SocketAddr, process::Stdio};

use aedile_e2e::{Call, Report, binary, in_time, manifest, object};
use aedile_stub::{McpStub, Reply, Stub};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    process::Command,
};

use crate::workspace::Workspace;

/// Thread stacks and what the allocator reserves count against the cap, so both are kept small.
const PRELUDE: &str = r#"
cd "$1"; ulimit -d 1048576
export MIMALLOC_ARENA_RESERVE=0 TOKIO_WORKER_THREADS=2 NO_PROXY='*'
aedile() { exec "$0" --state state --namespace legal "$@"; }
repeat() { yes -- "$1" | head -n "$2" | tr -d '\n'; }
bomb() { python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", 8, compresslevel=1) as z: z.writestr("mimetype", bytes(128 << 20))' "$1"; }
"#;

/// The arguments of a shell that runs `line` in the workspace, with the team's manifests in `team.yaml`.
fn shell(workspace: &Workspace, line: &str) -> [String; 4] {
    fs::write(workspace.path("team.yaml"), manifest(&workspace.team.objects())).expect("a writable folder");
    let [binary, folder] = [binary(), workspace.path("")].map(|path| path.display().to_string());
    ["-c".into(), format!("{PRELUDE}{line}"), binary, folder]
}

fn capped(workspace: &Workspace, line: &str) -> Call {
    shell(workspace, line).into_iter().fold(Call::new("bash"), Call::arg)
}

fn endless(start: Reply, repeated: &str) -> Reply {
    start.then_repeat(repeated.repeat((64 << 10) / repeated.len() + 1))
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in {text:.2000}");
}

#[tokio::test]
async fn a_command_refuses_a_file_past_its_limit_and_writes_nothing() {
    let workspace = Workspace::new().await;
    let aliases: String =
        (1..40).map(|n| format!("a{n}: &a{n} [{{a: *a{0}}}, {{b: *a{0}}}]\n", n - 1)).collect();
    fs::write(workspace.path("aliases.yaml"), format!("a0: &a0 x\n{aliases}")).unwrap();
    workspace.team.outside.answer_gets(|_| endless(Reply::json(&json!({})), " "));
    let init = format!("aedile init out --server {}", workspace.team.outside.url());
    let batch = |make| format!("{make}; aedile batch -f team.yaml reviewer in.csv '{{a}}' -o out.xlsx");

    for (line, words) in [
        ("aedile policy check -f /dev/zero", "larger than 64 MiB; split it"),
        ("aedile policy check -f aliases.yaml", "aliases expand to more than 64 MiB"),
        ("repeat '- ' 1000000 | aedile policy check -f -", "nested deeper than 128 levels"),
        ("yes 'a: 1' | head -n 10000000 | aedile policy check -f -", "stops after 1000 errors; fix those"),
        ("aedile run -f team.yaml reviewer - </dev/zero", "over 8 MiB; put long text in a folder"),
        ("aedile chat -f team.yaml reviewer </dev/zero", "over 8 MiB; put long text in a folder"),
        (&batch("truncate -s 1T in.csv"), "larger than 1024 MiB; it has to be split"),
        (&batch("truncate -s 1G in.csv"), "a row of more than 8 MiB near line 1; look for"),
        (&batch("(repeat a, 99999; echo) >in.csv"), "more than 16384 columns; remove"),
        (&batch("yes a | head -n 1048577 >in.csv"), "holds 1048575 rows, too few for this batch; use --out"),
        (&batch("bomb in.csv"), "inflates to more than 64 MiB; it has to be split"),
        ("aedile package config-map a /dev/zero", "larger than 1 MiB; split it"),
        ("aedile package inspect in.csv", "inflates to more than 64 MiB"),
        ("truncate -s 1T big.zip; aedile package inspect big.zip", "larger than 256 MiB"),
        ("aedile policy sign -f team.yaml --key /dev/zero", "larger than 1 MiB; check that it is the right"),
        ("aedile verify --since /dev/zero", "larger than 1 MiB; check that it is the right"),
        ("aedile verify --key $(aedile ledger key) --bundle /dev/zero", "not an aedile export"),
        ("aedile verify --key $(aedile ledger key) --proof /dev/zero", "not a proof"),
        ("aedile audit --canaries /dev/zero", "larger than 16 MiB; split it"),
        ("aedile usage --from 1999-01-01", "366 at most"),
        (&init, "the list is over 8 MiB"),
    ] {
        let output = capped(&workspace, line).output().await;
        assert!(matches!(output.code, Some(1..=3)), "{output:?}");
        assert_has(&(output.stdout + &output.stderr), words);
    }
    assert!(!workspace.path("out.xlsx").exists() && !workspace.path("out").exists());
    assert_eq!(capped(&workspace, "aedile runs --json").exits(0).await.json::<Value>(), json!([]));
}

#[tokio::test]
async fn a_manifest_is_refused_at_each_field_past_its_limit() {
    let workspace = Workspace::new().await;
    let long = "x".repeat(1 << 20);
    let step = |mut fields: Value| {
        fields["name"] = "a".into();
        json!({"steps": [fields]})
    };
    let steps: Vec<_> = (0..999).map(|n| json!({"name": format!("s{n}"), "tool": "file_list"})).collect();
    let rows = [
        ("Agent", json!({"mission": long}), "spec.mission", "262144"),
        ("Run", json!({"agent": "reviewer", "message": long}), "spec.message", "262144"),
        ("Workflow", json!({"steps": steps}), "spec.steps:", "256"),
        ("Workflow", step(json!({"tool": "file_list", "retries": 999})), "retries", "at most 10"),
        (
            "Workflow",
            step(json!({"tool": "file_list", "forEach": [], "parallelism": 999})),
            "parallelism",
            "256",
        ),
        ("Workflow", step(json!({"ask": {"question": "?", "choices": vec!["a"; 999]}})), "choices", "32"),
    ];
    for (kind, spec, field, limit) in rows {
        let mut object = object(kind, "large", json!({"spec": spec}));
        (object["apiVersion"], object["metadata"]["namespace"]) =
            ("aedile.dev/v1alpha1".into(), "legal".into());
        let check = capped(&workspace, "aedile policy check -f team.yaml -f -").input(manifest(&[object]));
        let output = check.output().await;
        let is_named = |line: &str| line.contains(field) && line.contains(limit);
        assert!(
            !output.succeeded() && output.stdout.lines().chain(output.stderr.lines()).any(is_named),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn a_tool_tells_the_model_its_limit_and_the_run_goes_on() {
    let (mut workspace, site, server) = (Workspace::new().await, Stub::start().await, McpStub::start().await);
    site.answer_gets(|_| endless(Reply::status(200).header("content-type", "text/plain").body(""), "word\n"));
    server.tool("flood", |_| "flood now".into());
    server.frame(|message| match message["result"]["content"].is_array() {
        true => endless(Reply::json(message).body(""), " "),
        false => Reply::json(message),
    });
    let (url, long) = (site.url(), "x".repeat(100_000));
    let keyed = |count| (0..count).map(|n| (format!("x-{n}"), "a")).collect::<Value>();
    let rows = [
        ("file_read", json!({"path": "sparse"}), "larger than 32 MiB; it has to be split"),
        ("file_read", json!({"path": "bomb.odt"}), "inflates to more than 64 MiB; it has to be split"),
        ("file_read", json!({"path": long}), "at most 4096 bytes"),
        ("file_grep", json!({"pattern": long}), "at most 4096 bytes"),
        ("table_export", json!({"path": "a.csv", "rows": [keyed(9999)]}), "at most 1000 columns"),
        (
            "table_export",
            json!({"path": "a.csv", "rows": ([vec![keyed(1000)], vec![json!({}); 9999]].concat())}),
            "at most 1000000 cells. Write several",
        ),
        (
            "notebook_edit",
            json!({"path": "a.ipynb", "operations": vec![json!({"op": "delete", "index": 0}); 2000]}),
            "1 to 1000 items",
        ),
        ("http_fetch", json!({"url": url, "headers": keyed(999)}), "at most 64 headers"),
        ("http_fetch", json!({"url": url, "method": "POST", "body": long.repeat(11)}), "at most 1 MiB"),
        ("web_read", json!({"url": url, "offset": 4_194_000}), "first 4 MiB"),
        ("web_search", json!({"query": long}), "1 to 400 characters"),
        ("memory_write", json!({"key": long, "value": "a"}), "the limit is 256; shorten"),
        ("memory_search", json!({"query": "a", "limit": 99}), "maximum of 20"),
        ("mail_post", json!({"to": "reviewer", "text": long}), "the limit is 32768; shorten"),
        ("mcp__flood", json!({}), "at most 16 MiB in one message; ask for less"),
    ];

    let team = &mut workspace.team;
    let (policy, agent) = (&mut team.policy["spec"], &mut team.agent["spec"]);
    let volume = json!({"hostPath": {"path": "files"}});
    policy["folders"] = json!([{"name": "files", "class": "restricted", "writable": true, "volume": volume}]);
    policy["classification"] = json!({"default": "restricted"});
    policy["hosts"] = json!([{"host": "127.0.0.1", "maxClass": "restricted", "private": true}]);
    policy["search"] = json!({"provider": "searxng", "url": url, "maxClass": "restricted"});
    policy["mcpServers"] = json!([{"name": "mcp", "url": server.endpoint(), "maxClass": "restricted"}]);
    policy["tools"] = json!({"allow": ["*"]});
    *agent = json!({
        "mission": "You use tools.",
        "tools": ["file_*", "table_export", "notebook_edit", "http_fetch", "web_*", "mail_post", "mcp__*"],
        "folders": [{"name": "files", "write": true}],
        "memory": true,
        "consents": ["write", "network", "mcp"],
    });
    let calls =
        rows.iter().fold(Reply::say(""), |reply, (tool, given, _)| reply.and_call(tool, given.clone()));
    team.inside.queue([calls, Reply::say("Done.")]);

    let files = "mkdir files; truncate -s 1T files/sparse; bomb files/bomb.odt";
    let run = capped(&workspace, &format!("{files}; aedile run --json -f team.yaml reviewer Go."));
    assert!(run.exits(0).await.json::<Report>().answer_has("Done."));
    let results = workspace.team.inside.calls().pop().unwrap().tool_results();
    assert_eq!(results.len(), rows.len());
    results.iter().zip(rows).for_each(|(result, (.., words))| assert_has(result, words));
    assert_eq!(fs::read_dir(workspace.path("files")).unwrap().count(), 2);
    capped(&workspace, "aedile verify").ok().await;
}

/// Sends the body, or without one spaces for as long as they are read. A client library would give up when
/// its write fails, and never read the answer.
async fn post(address: SocketAddr, token: &str, path: &str, body: Option<String>) -> String {
    let (mut reading, mut writing) =
        TcpStream::connect(address).await.expect("the server is up").into_split();
    let chunk = |text: &str| format!("{:x}\r\n{text}\r\n", text.len());
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
         accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
         transfer-encoding: chunked\r\n\r\n"
    );
    let write = async {
        let whole = body.as_deref().map(|body| chunk(body) + &chunk(""));
        let mut written = writing.write_all((head + whole.as_deref().unwrap_or("")).as_bytes()).await;
        let spaces = chunk(&" ".repeat(1 << 20));
        while body.is_none() && written.is_ok() {
            written = writing.write_all(spaces.as_bytes()).await;
        }
    };
    let mut answer = Vec::new();
    // The server resets a connection that it has not read to the end.
    let _reset = in_time(path, async { tokio::join!(write, reading.read_to_end(&mut answer)) }).await;
    String::from_utf8_lossy(&answer).into_owned()
}

#[tokio::test]
async fn the_server_outlasts_endless_requests_and_endless_answers() {
    let mut workspace = Workspace::new().await;
    workspace.team.inside_substrate["spec"]["capabilities"] = json!(["embeddings"]);
    let mut serve = Command::new("bash");
    serve.args(shell(&workspace, "aedile serve -f team.yaml --json --listen 127.0.0.1:0"));
    let mut server = serve.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let announced: Value = serde_json::from_str(&line).unwrap();
    let address = announced["url"].as_str().unwrap().trim_start_matches("http://").parse().unwrap();
    let token = fs::read_to_string(workspace.path("state/token")).unwrap();

    const CHAT: &str = "/v1/chat/completions";
    let chat = |more: &str| Some(format!(r#"{{"messages": [{{"role": "user", "content": "Hi"}}]{more}}}"#));
    let deep = format!(r#", "a": {}1{}"#, r#"{"a": "b", "c": "#.repeat(150_000), "}".repeat(150_000));
    let answer = "/api/v1/runs/01a2d747-9dc5-712b-aa30-e633259a1fd7/answer";
    for (path, body, words) in [
        (CHAT, None, "over 32 MiB"),
        (CHAT, chat(&format!(r#", "a": [{}1]"#, "1,".repeat(1_000_000))), "over 400000 values"),
        (CHAT, chat(&deep), "deeper than 128 levels"),
        (CHAT, chat(&(0..999).map(|n| format!(r#", "{n}": 1"#)).collect::<String>()), "over 256 fields"),
        ("/mcp", Some(" ".repeat(16 << 20)), "exceeds 4194304 bytes"),
        ("/api/v1/namespaces/legal/runs", None, "over 8388608 bytes; shorten or split it"),
        (answer, None, "over 1048576 bytes; shorten or split it"),
    ] {
        assert_has(&post(address, &token, path, body).await, words);
    }
    assert!(workspace.team.outside.calls().is_empty());

    let (stream, whole) = (|| Reply::sse(""), || Reply::json(&json!({})).body(""));
    let (text, embed) = ("x".repeat(60_000), Some(r#"{"input": "Hi"}"#.to_owned()));
    let delta = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}));
    for (path, body, reply, words) in [
        (CHAT, chat(""), endless(stream(), "x"), "an event is over 4 MiB"),
        (CHAT, chat(""), endless(stream(), &delta), "the reply is over 8 MiB; limit its tokens"),
        (
            CHAT,
            chat(""),
            endless(stream(), &format!("event: ping\ndata: {text}\n\n")),
            "stream is over 256 MiB",
        ),
        (CHAT, chat(""), endless(whole(), " "), "the response is over 8 MiB"),
        ("/v1/embeddings", embed, endless(whole(), " "), "the response is over 160 MiB"),
        (CHAT, chat(""), Reply::say("Still here."), "Still here."),
    ] {
        let stub = if path == CHAT { &workspace.team.outside } else { &workspace.team.inside };
        stub.queue([reply]);
        assert_has(&post(address, &token, path, body).await, words);
    }
    capped(&workspace, "aedile verify").ok().await;
}
