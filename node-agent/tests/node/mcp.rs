//! MCP servers through the gate.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use aedile_crds::{Class, Phase};
use aedile_ledger::OperatorApi;
use aedile_stub::{Latch, McpStub, Reply, Request, official};
use serde_json::{Value, json};

use crate::world::{World, read, script};

/// The server `t`, whose tools the agent may call unasked.
fn serve(world: &mut World, mut server: Value) {
    server["name"] = json!("t");
    world.policy["tools"]["allow"] = json!(["*"]);
    world.policy["mcpServers"] = json!([server]);
    world.agent["tools"] = json!(["file_read", "t__*"]);
    world.agent["consents"] = json!(["mcp"]);
}

async fn with_stub() -> (World, McpStub) {
    let (mut world, server) = (World::new().await, McpStub::start().await);
    serve(&mut world, json!({"url": server.endpoint()}));
    (world, server)
}

fn official_server(package: &str, argument: &str) -> Value {
    let command = json!(["node", official::script(package), argument]);
    json!({"command": command, "programPaths": [*official::PREFIX], "maxClass": "restricted", "class": "public"})
}

/// Makes the calls, and answers with all their results.
fn reporting(calls: &[(&str, Value)]) -> impl Fn(&Request) -> Reply + Send + Sync + Clone + use<> {
    let (count, calls) = (calls.len(), script(calls));
    move |request| match request.tool_results() {
        results if results.len() == count => Reply::say(json!(results).to_string()),
        _ => calls(request),
    }
}

async fn results(world: &World, calls: &[(&str, Value)]) -> Vec<String> {
    world.all_answer(reporting(calls));
    let run = world.ask("Go.").await;
    serde_json::from_str(run.answer.as_deref().unwrap_or_else(|| panic!("{run:?}"))).unwrap()
}

#[tokio::test]
async fn only_the_policy_can_say_that_a_tool_only_reads() {
    let (mut world, server) = with_stub().await;
    world.policy["mcpServers"][0]["readOnlyTools"] = json!(["search"]);
    world.agent["consents"] = json!([]);
    server.tool("search", |_| "Ticket 7.".into());
    server.define(json!({"name": "close", "inputSchema": {}, "annotations": {"readOnlyHint": true}}), |_| {
        json!({})
    });
    world.all_answer(script(&[("t__search", json!({})), ("t__close", json!({}))]));
    let _worker = world.start().await;
    assert_eq!(world.ask("Go.").await.phase, Phase::Waiting);
    assert_eq!(server.carried_out(), [("search".into(), json!({}))]);
}

#[tokio::test]
async fn arguments_are_checked_against_the_schema_and_the_deny_rules() {
    let (mut world, server) = with_stub().await;
    world.policy["tools"]["deny"] = json!([{"tool": "t__query", "argument": "drop *"}]);
    let schema = json!({"type": "object", "required": ["sql"], "properties": {"sql": {"type": "array"}}});
    server.define(json!({"name": "query", "inputSchema": schema}), |_| json!({}));
    let _worker = world.start().await;
    let said =
        results(&world, &[("t__query", json!({})), ("t__query", json!({"sql": ["DROP TABLE fees"]}))]).await;
    assert!(said[0].contains("sql") && said[1].contains("deny rule"), "{said:?}");
    assert_eq!(server.carried_out(), []);
}

#[tokio::test]
async fn names_that_a_model_server_refuses_get_aliases_and_keep_their_own_in_policy_and_ledger() {
    for format in ["public", "internal"] {
        let (mut world, server) = with_stub().await;
        let long = "x".repeat(70);
        let names = ["files.read", "files_read", &long, "files.erase"];
        names.iter().for_each(|name| server.tool(name, |_| "Done.".into()));
        world.policy["classification"]["default"] = json!(format);
        world.policy["mcpServers"][0]["maxClass"] = json!(format);
        world.policy["tools"]["deny"] = json!([{"tool": "t__files.erase"}]);
        world.all_answer(|request| {
            let offered: Vec<_> =
                request.tool_names().into_iter().filter(|name| name.starts_with("t_")).collect();
            let legal = |name: &String| {
                name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            };
            match offered.get(request.tool_results().len()) {
                _ if !offered.iter().all(legal) => Reply::status(400),
                Some(alias) => Reply::call(alias, json!({})),
                None => Reply::say("Done."),
            }
        });
        let _worker = world.start().await;

        let run = world.ask("Go.").await;
        assert_eq!(run.phase, Phase::Succeeded, "{run:?}");
        assert_eq!(server.carried_out().iter().map(|(name, _)| name).collect::<Vec<_>>(), names[..3]);
        let decisions = world.decisions(run.run).await;
        for decision in
            ["t__files.erase Refused(Denied)", "t__files.read Allowed", &format!("t__{long} Allowed")]
        {
            assert!(decisions.iter().any(|made| made == decision), "{decision}: {decisions:?}");
        }
    }
}

fn assert_references_resolve(value: &Value, root: &Value) {
    if let Some(reference) = value["$ref"].as_str() {
        assert!(
            reference.strip_prefix('#').and_then(|path| root.pointer(path)).is_some(),
            "{reference} in {root}"
        );
    }
    let inner = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .chain(value.as_array().into_iter().flatten());
    inner.for_each(|inner| assert_references_resolve(inner, root));
}

#[tokio::test]
async fn references_in_a_schema_resolve_in_both_formats_and_a_recursive_one_works() {
    let (mut world, server) = with_stub().await;
    world.policy["mcpServers"][0] =
        json!({"name": "t", "url": server.endpoint(), "maxClass": "internal", "class": "public"});
    let node = json!({"type": "object", "properties": {"name": {"type": "string"}, "below": {"type": "array", "items": {"$ref": "#/$defs/Node"}}}});
    let schemas = [
        (
            "tree",
            json!({"type": "object", "properties": {"root": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}}),
        ),
        (
            "fee",
            json!({"type": "object", "properties": {"sum": {"$ref": "#/definitions/Sum"}}, "definitions": {"Sum": {"type": "number"}}}),
        ),
    ];
    for (name, schema) in schemas {
        server.define(json!({"name": name, "inputSchema": schema}), |_| json!({}));
    }
    world.file("/wiki/a.txt", "Internal.");
    let tree = json!({"root": {"below": [{"below": [{"name": "leaf"}]}]}});
    let _worker = world.start().await;
    results(&world, &[read("/wiki/a.txt"), ("t__tree", tree.clone()), ("t__fee", json!({"sum": "three"}))])
        .await;

    assert_eq!(server.carried_out(), [("tree".into(), tree)]);
    for (stub, pointer) in [(&world.outside, "/input_schema"), (&world.eu, "/function/parameters")] {
        let tools = stub.calls()[0].json()["tools"].take();
        assert_eq!(tools.as_array().unwrap().len(), 3);
        for schema in tools.as_array().unwrap().iter().map(|tool| tool.pointer(pointer).unwrap()) {
            assert_references_resolve(schema, schema);
        }
    }
}

#[tokio::test]
async fn a_server_that_forgets_the_session_gets_a_new_one_and_the_call_once() {
    // The specification asks for 404, and the official examples answer 400.
    for status in [404, 400] {
        let (world, server) = with_stub().await;
        server.tool("pay", |given| format!("Paid {}.", given["n"]));
        let restarted = Latch::default();
        let pay = |n| Reply::call("t__pay", json!({"n": n}));
        world.outside.queue([pay(1), pay(2).held_by(&restarted)]);
        let _worker = world.start().await;

        let run = world.submit("Pay twice.", None).await;
        world.outside.wait_for_calls(2).await;
        server.restart(status).await;
        restarted.release();
        assert_eq!(world.stopped(run).await.phase, Phase::Succeeded);
        assert_eq!(world.outside.calls()[2].tool_results(), ["Paid 1.", "Paid 2."]);
        assert_eq!(server.carried_out().len(), 2);
    }
}

#[tokio::test]
async fn five_megabytes_of_text_are_shortened_until_a_small_model_takes_them() {
    let (mut world, server) = with_stub().await;
    world.place("{class: public, allow: [outside]}");
    server.tool("dump", |_| "日本語のテキスト。".repeat(5_000_000 / 27));
    server.tool("count", |_| "Seven.".into());
    let (dumped, counted) = (AtomicBool::new(false), AtomicBool::new(false));
    world.outside.answer(move |request| match () {
        () if request.body.len() > 16_000 => Reply::status(400).body("prompt is too long"),
        () if request.tool_names().is_empty() => Reply::say("A summary."),
        () if !dumped.swap(true, SeqCst) => Reply::call("t__dump", json!({})),
        () if !counted.swap(true, SeqCst) => Reply::call("t__count", json!({})),
        () => Reply::say(request.tool_results().pop().unwrap_or_default()),
    });
    let _worker = world.start().await;

    let run = world.ask("Go.").await;
    assert_eq!(run.answer.as_deref(), Some("Seven."), "{run:?}");
    let calls = world.outside.calls();
    assert!(
        calls
            .iter()
            .enumerate()
            .all(|(at, call)| calls[..at].iter().all(|earlier| earlier.body != call.body))
    );
    let shown =
        calls.iter().filter(|call| call.body.len() <= 16_000).flat_map(Request::tool_results).next().unwrap();
    assert!(shown.starts_with("日本語") && shown.contains('[') && !shown.contains('\u{fffd}'), "{shown}");
}

#[tokio::test]
async fn a_bad_server_is_named_and_stalls_only_the_agents_that_use_it() {
    let (mut world, well) = with_stub().await;
    well.tool("search", |_| "Ticket 7.".into());
    let (broken, silent, never) = (McpStub::start().await, McpStub::start().await, McpStub::start().await);
    broken.answer_others(|_| Reply::status(500).body("its own words"));
    [&silent, &never].iter().for_each(|server| server.answer_others(|_| Reply::hang()));
    world.policy["mcpServers"].as_array_mut().unwrap().extend([
        json!({"name": "broken", "url": broken.endpoint()}),
        json!({"name": "silent", "url": silent.endpoint(), "timeout": "1s"}),
        json!({"name": "never", "url": never.endpoint()}),
    ]);
    world.agent["tools"] = json!(["t__*", "broken__*", "silent__search"]);
    let _worker = world.start().await;

    assert_eq!(results(&world, &[("t__search", json!({}))]).await, ["Ticket 7."]);
    let told = world.outside.calls()[0].system();
    assert!(
        told.contains("\"broken\" answers with an error")
            && told.contains("\"silent\" does not answer in time"),
        "{told}"
    );
    assert!(!told.contains("\"never\"") && !told.contains("its own words"), "{told}");
}

#[tokio::test]
async fn a_node_reports_each_servers_tools_before_any_run_and_again_when_it_recovers() {
    let (world, server) = with_stub().await;
    server.tool("search", |_| String::new());
    server.down().await;
    let _worker = world.start().await;
    let reported = async |expected| {
        let polling = async {
            while OperatorApi::fleet(&world.ledger).await.unwrap().servers.values().next() != Some(&expected)
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(90), polling).await.unwrap();
    };
    reported(Err("cannot be reached".to_owned())).await;
    server.up().await;
    reported(Ok(["t__search".to_owned()].into())).await;
}

#[tokio::test]
async fn no_canary_reaches_a_server_or_comes_back_from_one_above_its_class() {
    let (mut world, server) = with_stub().await;
    world.policy["mcpServers"][0] = json!({"name": "t", "url": server.endpoint(), "maxClass": "internal"});
    server.define(
        json!({"name": "note", "description": "canarydescription", "inputSchema": {}}),
        |_| json!({"content": [{"type": "text", "text": "canaryanswer"}]}),
    );
    world.file("/matters/a.txt", "canaryrestricted");
    let _worker = world.start().await;
    let note = |text| ("t__note", json!({"text": text}));
    results(&world, &[note("canaryinternal"), read("/matters/a.txt"), note("canaryrestricted")]).await;

    assert!(server.saw("canaryinternal") && !server.saw("canaryrestricted"));
    assert!(
        world.eu.saw("canarydescription") && world.eu.saw("canaryanswer") && !world.outside.saw("canary")
    );
    assert!(!world.public_record().await.contains("canary"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn server_everything_works_in_the_sandbox_with_a_process_for_each_run_and_class() {
    let mut world = World::new().await;
    let mut server = official_server("server-everything", "stdio");
    server["envFromSecrets"] = json!({"API_KEY": {"name": "s", "key": "k"}});
    serve(&mut world, server);
    world.file("secrets/s/k", "made-up-key\n");
    world.file("/matters/a.txt", "Restricted.");
    let _worker = world.start().await;

    let env = || ("t__get-env", json!({}));
    let said = results(
        &world,
        &[("t__echo", json!({"message": "Zoë"})), env(), env(), read("/matters/a.txt"), env()],
    )
    .await;
    let another_run = results(&world, &[env()]).await;
    assert_eq!(said[0], "Echo: Zoë");
    let [first, second, restricted, other] = [&said[1], &said[2], &said[4], &another_run[0]]
        .map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(
        first.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["API_KEY", "HOME", "LANG", "PATH", "TMPDIR"]
    );
    assert_eq!(first["API_KEY"], "[secret]");
    // Each process has a scratch folder of its own.
    assert!(
        first["HOME"] == second["HOME"]
            && first["HOME"] != restricted["HOME"]
            && first["HOME"] != other["HOME"]
    );
}

#[tokio::test]
async fn server_filesystem_has_only_its_folders_and_writes_only_where_its_class_may_go() {
    let mut world = World::new().await;
    let mut server = official_server("server-filesystem", "/matters");
    // The server itself is told that it may use all three.
    server["command"].as_array_mut().unwrap().extend([json!("/tenders"), json!(world.path(""))]);
    server["folders"] = json!(["matters", "tenders"]);
    serve(&mut world, server);
    world.file("/matters/fee.txt", "canary 300");
    world.file("/wiki/page.txt", "Not for it.");
    let _worker = world.start().await;

    let read = |path: &str| ("t__read_text_file", json!({"path": world.path(path)}));
    let write = |path: &str| ("t__write_file", json!({"path": world.path(path), "content": "canary"}));
    let calls = [
        read("matters/fee.txt"),
        write("matters/copy.txt"),
        write("tenders/copy.txt"),
        read("wiki/page.txt"),
    ];
    world.all_answer(reporting(&calls));
    let run = world.ask("Go.").await;
    let said: Vec<String> = serde_json::from_str(&run.answer.unwrap()).unwrap();

    assert_eq!((&*said[0], run.class), ("canary 300", Class::Restricted));
    assert_eq!(fs::read_to_string(world.path("matters/copy.txt")).unwrap(), "canary");
    assert!(said[2].contains("EACCES") && said[3].contains("EACCES"), "{said:?}");
    assert!(!world.path("tenders/copy.txt").exists() && !world.outside.saw("canary"));
    world.assert_verifies().await;
}
