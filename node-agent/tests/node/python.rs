//! Python tools and workflows through the gate, on the machine's own interpreter.

use std::collections::BTreeMap;

use aedile_crds::{Class, Phase};
use aedile_ledger::{
    Event, Reason, RunId, UserApi,
    api::{self, RunView},
    entry::Answer,
};
use aedile_packages::{MANIFEST, Package};
use aedile_stub::{Latch, Reply, Request, Stub};
use ed25519_dalek::SigningKey;
use serde_json::{Value, json};

use crate::world::{IBAN, World, script, yaml};

const HEADER: &str = "import asyncio, os\nfrom aedile import *\n";

/// With a tool `t`, or else a workflow `main` whose steps are `a`, `b` and `c`.
fn package(code: &str) -> Package {
    let function =
        json!({"description": "Does it.", "parameters": {"properties": {"text": {"type": "string"}}}});
    let mut manifest = json!({"format": 1, "tools": {"t": function}, "workflows": {"main": function}});
    manifest["workflows"]["main"]["steps"] = json!(["a", "b", "c"]);
    let files = [(MANIFEST, manifest.to_string()), ("main.py", format!("{HEADER}{code}"))];
    Package::build(&files.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect())
        .unwrap()
}

fn workflow(body: &str) -> Package {
    let body = body.replace('\n', "\n    ");
    package(&format!("@workflow(steps=['a', 'b', 'c'])\nasync def main(ctx, text=''):{body}"))
}

fn carry(world: &mut World, package: &Package) {
    let files = BTreeMap::from([("package.zip".to_owned(), package.archive().clone())]);
    world.config_maps.packages.insert(("legal".into(), "code".into()), files);
}

/// Obeys "read PATH" and "fail", and repeats anything else.
fn obey(request: &Request) -> Reply {
    let message = request.user_text();
    match (message.split_once(' '), request.tool_results().pop()) {
        (_, Some(result)) => Reply::say(result),
        (Some(("read", path)), None) => Reply::call("file_read", json!({"path": path})),
        _ if message == "fail" => Reply::status(400),
        _ => Reply::say(message),
    }
}

async fn with_workflow(body: &str) -> World {
    let mut world = World::new().await;
    world.workflows = yaml("main: {package: {configMap: code}}");
    carry(&mut world, &workflow(body));
    world.all_answer(obey);
    world
}

async fn with_tool(package: &Package) -> World {
    let mut world = World::new().await;
    world.policy["tools"] = yaml("allow: ['file_*', 'python__*']");
    world.agent["tools"] = json!(["file_read", "python__t"]);
    world.agent["packages"] = yaml("[{configMap: code}]");
    carry(&mut world, package);
    world
}

async fn complete(world: &World, inputs: Value) -> RunView {
    world.until(world.launch(inputs).await, Phase::is_finished).await
}

async fn reply(world: &World, run: RunId, answer: Answer, text: Option<&str>) {
    let reply = api::Reply { answer, text: text.map(Into::into), request: None };
    world.ledger.reply(run, reply, "test").await.unwrap();
}

fn asked(world: &World) -> Vec<String> {
    let calls = [&world.inside, &world.eu, &world.outside].map(Stub::calls).concat();
    let mut asked: Vec<_> = calls.iter().map(Request::user_text).collect();
    asked.sort();
    asked
}

fn states(view: &RunView) -> Vec<String> {
    view.progress.iter().map(|step| format!("{} {:?}", step.name, step.state)).collect()
}

#[track_caller]
fn assert_stopped(view: &RunView, phase: Phase, reason: Reason, words: &str) {
    assert_eq!((view.phase, view.reason), (phase, Some(reason)), "{view:?}");
    assert!(view.detail.as_deref().unwrap_or_default().contains(words), "{view:?}");
}

#[tokio::test]
async fn a_tool_has_no_folder_and_what_it_disguises_keeps_its_class() {
    let code =
        "@tool\ndef t(ctx, text):\n    return open(text).read() if '/' in text else [ctx.agent, text[::-1]]";
    let world = with_tool(&package(code)).await;
    world.file("/matters/note.txt", "canary");
    let call = |text: Value| ("python__t", json!({"text": text}));
    world.all_answer(script(&[
        call(json!(7)),
        call(json!(world.path("/matters/note.txt"))),
        call(json!(IBAN)),
    ]));
    let _worker = world.start().await;

    let run = world.ask("Go.").await;
    let reversed: String = IBAN.chars().rev().collect();
    assert_eq!((run.class, run.answer), (Class::Confidential, Some(json!(["clerk", reversed]).to_string())));
    let results = world.inside.calls().pop().unwrap().tool_results();
    assert!(results[0].contains("do not fit") && results[1].contains("PermissionError"), "{results:?}");
    assert!(!world.outside.saw(&reversed) && !world.eu.saw(&reversed) && !world.inside.saw("canary"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_package_that_is_unsigned_untrusted_altered_or_oversized_holds_the_run() {
    let plain = package("@tool\ndef t(): return 'ran'");
    let [signed, strange] = [1, 2].map(|seed| plain.sign(&SigningKey::from_bytes(&[seed; 32])).unwrap());
    let mut world = with_tool(&plain).await;
    world.policy["packages"] = json!({"trustedKeys": signed.signers.keys().collect::<Vec<_>>()});
    world.all_answer(script(&[("python__t", json!({}))]));
    let _worker = world.start().await;
    let run = world.ask("Go.").await;
    assert_stopped(&run, Phase::Held, Reason::PackageRefused, "it is not signed");

    // The same length and the same checksums, under another name.
    let renamed = signed.archive().windows(7).enumerate().filter(|(_, name)| name == b"main.py");
    let mut altered = signed.archive().to_vec();
    renamed.for_each(|(at, _)| altered[at] = b'p');
    for (archive, words) in [
        (strange.archive().to_vec(), "none of its signers"),
        (altered, "altered after it was signed"),
        (vec![0; (1 << 20) + 1], "larger than 1 MiB"),
    ] {
        world
            .config_maps
            .packages
            .values_mut()
            .flatten()
            .for_each(|(_, held)| *held = archive.clone().into());
        world.publish().await;
        assert_stopped(&world.resume(run.run).await, Phase::Held, Reason::PackageRefused, words);
    }
    assert!(asked(&world).is_empty());

    carry(&mut world, &signed);
    world.publish().await;
    assert_eq!(world.resume(run.run).await.answer.as_deref(), Some("ran"));

    // The node has it unpacked by now, and still goes by the policy in force.
    world.policy["packages"] = json!({"trustedKeys": []});
    world.publish().await;
    assert_stopped(&world.ask("Go.").await, Phase::Held, Reason::PackageRefused, "none of its signers");
}

#[tokio::test]
async fn a_package_is_downloaded_once_from_a_listed_host_and_must_have_its_digest() {
    let package = package("@tool\ndef t(): return 'ran'");
    let (mut world, server, archive) =
        (with_tool(&package).await, Stub::start().await, package.archive().clone());
    server.answer_gets(move |_| Reply::status(200).body(archive.clone()));
    world.all_answer(script(&[("python__t", json!({}))]));
    world.agent["packages"] = json!([{"url": format!("{}/p.zip", server.url()), "sha256": "0".repeat(64)}]);
    let _worker = world.start().await;
    assert_stopped(&world.ask("Go.").await, Phase::Held, Reason::PackageRefused, "lists the host");
    assert!(server.requests().is_empty());

    world.policy["hosts"] = json!([{"host": server.address().ip(), "private": true}]);
    world.publish().await;
    assert_stopped(&world.ask("Go.").await, Phase::Held, Reason::PackageRefused, &package.sha256);

    world.agent["packages"][0]["sha256"] = json!(package.sha256);
    world.publish().await;
    let before = server.requests().len();
    for _ in 0..2 {
        assert_eq!(world.ask("Go.").await.answer.as_deref(), Some("ran"));
    }
    assert_eq!(server.requests().len(), before + 1);
}

#[tokio::test]
async fn a_workflow_calls_models_agents_and_workflows_at_the_class_of_all_that_it_has_seen() {
    let mut world = with_workflow(
        "
with ctx.step('a'):
    typed = await ctx.llm.complete('[1, 2]', output=list[int])
    nested = await ctx.workflows.run('inner', {'n': sum(typed)})
    try: await ctx.llm.complete('fail')
    except CallFailed: typed.append(0)
with ctx.step('b'):
    secret = await ctx.agents.run('clerk', 'read /matters/note.txt')
    return [typed, nested, await ctx.llm.complete(secret.encode().hex()[-12:])]",
    )
    .await;
    world.workflows["inner"] =
        yaml("{steps: [{name: s, agent: clerk, message: x}], output: {n: '${inputs.n}'}}");
    world.file("/matters/note.txt", "canary");
    let _worker = world.start().await;

    let view = complete(&world, json!({})).await;

    let answer: Value =
        serde_json::from_str(view.answer.as_deref().unwrap_or_else(|| panic!("{view:?}"))).unwrap();
    assert_eq!(
        (&answer[0], &answer[1], view.class),
        (&json!([1, 2, 0]), &json!({"n": 3}), Class::Restricted)
    );
    assert_eq!(states(&view), ["a Succeeded", "b Succeeded", "c Skipped"]);
    let disguised = answer[2].as_str().unwrap();
    assert!(world.outside.saw("[1, 2]") && world.inside.saw(disguised));
    assert!(!world.outside.saw(disguised) && !world.eu.saw(disguised));
    world.assert_verifies().await;
}

const RACE_THEN_ASK: &str = "
async def branch(name):
    return await ctx.llm.complete(await ctx.llm.complete(name) + ' again')
with ctx.step('a'):
    said = await asyncio.gather(branch('slow'), branch('quick'))
with ctx.step('b'):
    try: answer = await ctx.user.ask(f'Keep {set(said)}?', ['yes', 'no'])
    except QuestionDeclined: answer = 'declined'
with ctx.step('c'):
    return await ctx.llm.complete(f'{said} {answer}')";

#[tokio::test]
async fn a_parked_workflow_goes_on_from_its_recorded_calls_on_another_node() {
    let world = with_workflow(RACE_THEN_ASK).await;
    // The second branch gets ahead, so its calls are recorded in an order that only its answers explain.
    let latch = Latch::default();
    world.all_answer(move |request| {
        match request.user_text().as_str() {
            "slow" => return obey(request).held_by(&latch),
            "quick again" => latch.release(),
            _ => {}
        }
        obey(request)
    });
    let first = world.start().await;
    let run = world.launch(json!({})).await;
    let parked = world.until(run, |phase| phase == Phase::Waiting).await;
    assert_eq!(states(&parked), ["a Succeeded", "b Waiting", "c Pending"]);
    first.node.shutdown().await;

    reply(&world, run, Answer::Text, Some("yes")).await;
    let _second = world.start().await;
    let last = "['slow again', 'quick again'] yes";
    assert_eq!(world.until(run, Phase::is_finished).await.answer.as_deref(), Some(last));
    assert_eq!(asked(&world), [last, "quick", "quick again", "slow", "slow again"]);

    let run = world.launch(json!({})).await;
    world.until(run, |phase| phase == Phase::Waiting).await;
    reply(&world, run, Answer::Refuse, None).await;
    assert!(world.until(run, Phase::is_finished).await.answer.unwrap().ends_with("declined"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn code_that_asks_for_something_else_after_a_restart_fails_and_says_what() {
    let body = "\nwith ctx.step('a'):\n    await ctx.llm.complete('one')\n    await ctx.user.ask('Go?')";
    let mut world = with_workflow(body).await;
    let _worker = world.start().await;
    for (changed, words) in [
        (
            body.replace("'one'", "'two'"),
            "call 1 was ctx.llm.complete in step a, and this time the code gave it other",
        ),
        (
            body.replace("user.ask(", "agents.run('clerk', "),
            "call 2 was ctx.user.ask in step a, and this time the code called ctx.agents.run(\"clerk\")",
        ),
        (body.replace("await ctx.user.ask", "return "), "this time the code returned"),
    ] {
        carry(&mut world, &workflow(body));
        world.publish().await;
        let run = world.launch(json!({})).await;
        world.until(run, |phase| phase == Phase::Waiting).await;
        carry(&mut world, &workflow(&changed));
        world.publish().await;
        reply(&world, run, Answer::Text, Some("yes")).await;
        assert_stopped(
            &world.until(run, Phase::is_finished).await,
            Phase::Failed,
            Reason::Nondeterministic,
            words,
        );
    }
    assert_eq!(asked(&world), ["one"; 3]);
}

#[tokio::test]
async fn each_way_to_fail_has_its_reason_and_no_entry_quotes_the_code() {
    let mut world = with_workflow(
        "
with ctx.step('a'):
    if text == 'raise': raise ValueError('canary')
    if text == 'die': print('canary', flush=True); os._exit(3)
    if text == 'unknown': await ctx.agents.run('canary', 'x')
    if text == 'nest': await ctx.workflows.run('main', {'text': text})
    while True:
        try: await ctx.llm.complete('more')
        except CallFailed: pass",
    )
    .await;
    world.workflows["main"]["budget"] = json!({"steps": 3});
    let _worker = world.start().await;
    for (text, reason, words) in [
        ("raise", Reason::StepFailed, "ValueError: canary (main.py, line 6)"),
        ("die", Reason::StepFailed, "the code exited with code 3\ncanary"),
        ("unknown", Reason::InvalidWorkflow, "there is no Agent \"canary\""),
        ("nest", Reason::StepFailed, "workflows nest at most 3 deep"),
        ("spend", Reason::BudgetSteps, "share one budget"),
    ] {
        let view = complete(&world, json!({"text": text})).await;
        assert_stopped(&view, Phase::Failed, reason, words);
        let events: Vec<Event> = world.events(view.run).await;
        assert!(!format!("{events:?}").contains("canary"));
    }
    assert_eq!(asked(&world), ["more"; 3]);
}
