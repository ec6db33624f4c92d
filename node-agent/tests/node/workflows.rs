//! Workflows: what their steps are given, at which class, and what becomes of failures.

use std::{fs, time::Duration};

use aedile_crds::{Class, Phase};
use aedile_ledger::{
    Entry, Event, Reason, RunId, UserApi,
    api::{self, RunView},
    entry::{Answer, Spawn},
};
use aedile_stub::{Latch, Reply, Request};
use serde_json::{Value, json};

use crate::world::{IBAN, World, yaml};

/// Obeys "read PATH", "fail" and "hang", and repeats anything else.
pub fn obey(request: &Request) -> Reply {
    let message = request.user_text();
    match (message.split_whitespace().collect::<Vec<_>>().as_slice(), request.tool_results().pop()) {
        (_, Some(result)) => Reply::say(result),
        (["read", path, ..], None) => Reply::call("file_read", json!({"path": path})),
        (["fail", ..], None) => Reply::status(400),
        (["hang", ..], None) => Reply::hang(),
        _ => Reply::say(message),
    }
}

impl World {
    /// `workflows` are specs by name. The one that is run is `main`.
    pub async fn with_workflows(workflows: &str) -> Self {
        let mut world = Self::new().await;
        world.workflows = yaml(workflows);
        world.all_answer(obey);
        world
    }

    pub async fn spawns(&self, run: RunId) -> Vec<Spawn> {
        let spawn = |event| if let Event::Spawned(spawn) = event { Some(*spawn) } else { None };
        self.events(run).await.into_iter().filter_map(spawn).collect()
    }

    async fn complete(&self, inputs: Value) -> RunView {
        self.until(self.launch(inputs).await, Phase::is_finished).await
    }

    fn asked(&self) -> Vec<String> {
        let calls = [&self.inside, &self.eu, &self.outside].map(|stub| stub.calls()).concat();
        calls.iter().map(Request::user_text).collect()
    }
}

fn states(view: &RunView) -> String {
    view.progress.iter().map(|step| format!("{} {:?}", step.name, step.state)).collect::<Vec<_>>().join(", ")
}

fn answer(view: &RunView) -> Value {
    serde_json::from_str(view.answer.as_deref().unwrap_or_else(|| panic!("{view:?}"))).unwrap()
}

#[tokio::test]
async fn agents_tools_and_workflows_pass_their_outputs_on() {
    let world = World::with_workflows(
        "
main:
  inputs: {properties: {names: {type: array}, greeting: {default: Hello}}}
  folders: [{name: tenders, write: true}]
  consents: [write]
  steps:
    - {name: greet, forEach: '${inputs.names}', agent: clerk, message: '${inputs.greeting} ${item}'}
    - {name: count, workflow: count, inputs: {list: '${steps.greet.output}'}}
    - {name: never, when: '${steps.count.output.size > 5}', agent: clerk, message: x}
    - name: save
      tool: file_write
      arguments: {path: out.txt, content: \"${steps.greet.output.join('; ')}\"}
  output: ['${steps.count.output}', '${steps.never.output}']
count:
  steps: [{name: say, agent: clerk, message: '${inputs.list.size()}'}]
  output: {size: '${inputs.list.size()}', said: '${steps.say.output}'}",
    )
    .await;
    let _worker = world.start().await;

    let view = world.complete(json!({"names": ["Ada", "${inputs.greeting}"]})).await;

    assert_eq!(answer(&view), json!([{"size": 2, "said": "2"}, null]));
    assert_eq!(states(&view), "greet Succeeded, count Succeeded, never Skipped, save Succeeded");
    assert_eq!(
        fs::read_to_string(world.path("/tenders/out.txt")).unwrap(),
        "Hello Ada; Hello ${inputs.greeting}"
    );
    crate::replay::assert_replays(&world, view.run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_label_follows_outputs_and_conditions_and_nothing_else() {
    let world = World::with_workflows(
        "
main:
  steps:
    - {name: read, forEach: [/matters/a.txt, /tenders/b.txt], agent: clerk, message: 'read ${item}'}
    - {name: quoted, agent: clerk, message: 'quoted ${steps.read.output.size()}'}
    - {name: skipped, when: '${steps.read.output[0] == \"\"}', agent: clerk, message: x}
    - {name: decided, when: '${steps.skipped.output == null}', agent: clerk, message: decided}
    - {name: disguised, agent: clerk, message: 'disguised ${inputs.account.split(\" \")[1]}'}
    - {name: apart, needs: [quoted, decided], agent: clerk, message: apart}",
    )
    .await;
    world.file("/matters/a.txt", "secret");
    world.file("/tenders/b.txt", "notice");
    let _worker = world.start().await;

    let view = world.complete(json!({"account": IBAN})).await;

    assert_eq!((view.phase, view.class), (Phase::Succeeded, Class::Restricted));
    for inside in ["secret", "quoted", "decided", "disguised"] {
        assert!(world.inside.saw(inside) && !world.outside.saw(inside) && !world.eu.saw(inside), "{inside}");
    }
    assert!(world.outside.saw("apart") && world.outside.saw("notice"), "each item has its own label");
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_tool_step_cannot_write_what_its_folder_is_not_cleared_for() {
    let world = World::with_workflows(
        "
main:
  folders: [{name: matters}, {name: tenders, write: true}]
  consents: [write]
  steps:
    - {name: read, tool: file_read, arguments: {path: /matters/a.txt}}
    - {name: leak, tool: file_write, arguments: {path: /tenders/n.txt, content: 'n=${steps.read.output.size()}'}}",
    )
    .await;
    world.file("/matters/a.txt", "secret");
    let _worker = world.start().await;

    let view = world.complete(json!({})).await;

    assert_eq!(
        (view.reason, states(&view).as_str()),
        (Some(Reason::StepFailed), "read Succeeded, leak Failed")
    );
    assert!(view.detail.unwrap().starts_with("step leak: the tool call failed or was refused"));
    assert!(!world.path("/tenders/n.txt").exists());
}

#[tokio::test]
async fn an_item_is_retried_timed_out_or_passed_over() {
    let world = World::with_workflows(
        "
main:
  steps:
    - {name: slow, agent: clerk, message: hang, timeout: 50ms, retries: 1, retryDelay: 1ms, continueOnError: true}
    - name: each
      forEach: [{say: fine}, {say: fail}, {}]
      agent: clerk
      message: ${item.say}
      retries: 2
      retryDelay: 1ms
      continueOnError: true
  output: ['${steps.each.output}', '${steps.each.errors.map(e, e.index)}', '${steps.slow.errors[0].message}']",
    )
    .await;
    let _worker = world.start().await;

    let view = world.complete(json!({})).await;

    assert_eq!(answer(&view), json!([["fine", null, null], [1, 2], Reason::TimedOut.message()]));
    assert_eq!((view.progress[1].items, view.progress[1].succeeded, view.progress[1].failed), (3, 1, 2));
    let spawns = world.spawns(view.run).await;
    let attempts = |key: &'static str| spawns.iter().filter(move |spawn| spawn.key == key);
    assert_eq!(["each[0]", "each[1]", "each[2]", "slow"].map(|key| attempts(key).count()), [1, 3, 0, 2]);
    for attempt in attempts("slow") {
        assert_eq!(world.stopped(attempt.child).await.phase, Phase::Cancelled);
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_failure_names_its_step_and_ends_the_others() {
    let world = World::with_workflows(
        "
main:
  steps:
    - {name: other, agent: clerk, message: hang}
    - {name: first, agent: clerk, message: hello}
    - {name: broken, when: '${steps.first.output.fee > 1}', agent: clerk, message: x}",
    )
    .await;
    let _worker = world.start().await;

    let view = world.complete(json!({})).await;

    assert_eq!(view.reason, Some(Reason::InvalidWorkflow));
    assert_eq!(states(&view), "other Cancelled, first Succeeded, broken Failed");
    assert!(view.detail.as_ref().unwrap().starts_with("step broken: when: "), "{view:?}");
    assert_eq!(world.stopped(world.spawns(view.run).await[0].child).await.phase, Phase::Cancelled);
}

#[tokio::test]
async fn cancelling_reaches_the_deepest_run() {
    let world = World::with_workflows(
        "{main: {steps: [{name: a, workflow: inner}]},
          inner: {steps: [{name: b, forEach: [1, 2], agent: clerk, message: hang}]}}",
    )
    .await;
    let _worker = world.start().await;
    let run = world.launch(json!({})).await;
    world.outside.wait_for_calls(2).await;

    world.ledger.cancel(run, "test").await.unwrap();

    world.outside.wait_until_idle().await;
    for leaf in world.spawns(world.spawns(run).await[0].child).await {
        assert_eq!(world.stopped(leaf.child).await.phase, Phase::Cancelled);
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_parked_run_keeps_its_definitions_and_takes_the_new_policy() {
    let mut world = World::with_workflows(
        "
main:
  steps:
    - {name: code, agent: clerk, message: Kestrel}
    - {name: confirm, needs: [code], ask: {question: 'Go on?', choices: [go, stop]}}
    - {name: meanwhile, agent: clerk, message: meanwhile}
    - {name: last, agent: clerk, message: '${steps.confirm.output} ${steps.code.output.size()}'}",
    )
    .await;
    let first = world.start().await;
    let run = world.launch(json!({})).await;
    let parked = world.stopped(run).await;
    assert_eq!((parked.phase, parked.reason), (Phase::Waiting, Some(Reason::Question)));
    assert_eq!(states(&parked), "code Succeeded, confirm Waiting, meanwhile Succeeded, last Pending");
    first.node.shutdown().await;

    world.workflows = json!({});
    world.agent["mission"] = json!("Edited.");
    world.classify("{class: restricted, terms: [Kestrel]}");
    let _second = world.start().await;
    let go = api::Reply { answer: Answer::Text, text: Some("go".into()), request: None };
    world.ledger.reply(run, go, "test").await.unwrap();

    let view = world.until(run, Phase::is_finished).await;
    assert_eq!((view.answer.as_deref(), view.class), (Some("go 7"), Class::Restricted));
    let [call] = &world.inside.calls()[..] else { panic!("only the last step is inside") };
    assert_eq!((call.system().as_str(), world.asked().len()), ("Help.", 3));
    world.assert_verifies().await;
}

#[tokio::test]
async fn another_node_takes_over_a_fan_out_and_repeats_no_item() {
    let mut world = World::with_lease(Duration::from_secs(1)).await;
    world.workflows = yaml(
        "main: {steps: [{name: a, forEach: '${inputs.list}', parallelism: 1, agent: clerk, message: '${item}'}]}",
    );
    world.all_answer(obey);
    let first = world.start().await;
    first.link.cut_at(|entry: &Entry| matches!(&entry.event, Event::Spawned(spawn) if spawn.key == "a[3]"));
    let list: Vec<_> = (0..6).map(|item| item.to_string()).collect();
    let run = world.launch(json!({"list": list})).await;
    first.link.until_stuck().await;
    let before = world.asked().len();

    let _second = world.start().await;

    assert_eq!(answer(&world.until(run, Phase::is_finished).await), json!(list));
    assert_eq!(world.spawns(run).await.len(), list.len());
    let asked = world.asked();
    assert!(list[..3].iter().all(|item| asked[..before].contains(item) && !asked[before..].contains(item)));
    world.assert_verifies().await;
}

#[tokio::test]
async fn an_item_that_succeeded_is_not_timed_out_by_a_node_that_takes_over_late() {
    let mut world = World::with_lease(Duration::from_secs(1)).await;
    world.workflows = yaml(
        "main: {steps: [{name: a, agent: clerk, message: done, timeout: 1s, retries: 10, retryDelay: 10ms}]}",
    );
    world.all_answer(obey);
    let first = world.start().await;
    first.link.cut_at(|entry: &Entry| matches!(entry.event, Event::Joined { .. }));
    let run = world.launch(json!({})).await;
    first.link.until_stuck().await;
    let attempts = world.spawns(run).await.len();
    // The deadline is then past, however slow the machine is.
    tokio::time::sleep(Duration::from_secs(1)).await;

    let _second = world.start().await;

    assert_eq!(world.until(run, Phase::is_finished).await.answer.as_deref(), Some("done"));
    assert_eq!(world.spawns(run).await.len(), attempts);
}

#[tokio::test]
async fn an_app_gets_only_an_answer_that_the_log_cleared_for_it_and_the_policy_still_does() {
    let mut world =
        World::with_workflows("main: {exposed: true, steps: [{name: a, agent: clerk, message: hi}]}").await;
    let _worker = world.start().await;
    let cleared = async |world: &World, run| {
        world.until(run, Phase::is_finished).await;
        let Some(Event::Stopped(stop)) = world.events(run).await.pop() else { panic!("it has not stopped") };
        let view = api::AppApi::outcome(&world.ledger, run, Duration::ZERO, "test").await.unwrap();
        (stop.exposed.is_some(), view.answer.is_some())
    };
    assert_eq!(cleared(&world, world.launch(json!({})).await).await, (true, true));
    assert_eq!(cleared(&world, world.submit("hi", None).await).await, (false, false), "it is not exposed");

    world.agent["exposed"] = true.into();
    world.publish().await;
    let low = world.submit("hi", Some(Class::Internal)).await;
    let high = world.submit("hi", Some(Class::Restricted)).await;
    assert_eq!([cleared(&world, low).await, cleared(&world, high).await], [(true, true), (false, false)]);

    world.policy["exposedMaxClass"] = "restricted".into();
    world.publish().await;
    assert_eq!(cleared(&world, high).await, (false, false));
    world.policy["exposedMaxClass"] = "public".into();
    world.publish().await;
    assert_eq!(cleared(&world, low).await, (true, false));
    world.assert_verifies().await;
}

#[tokio::test]
async fn the_shared_time_ends_a_call_that_is_under_way() {
    let world = World::with_workflows(
        "main: {budget: {wallClock: 100ms}, steps: [{name: a, agent: clerk, message: x}]}",
    )
    .await;
    let never = Latch::default();
    world.all_answer(move |_| Reply::say("late").held_by(&never));
    let _worker = world.start().await;

    assert_eq!(world.complete(json!({})).await.reason, Some(Reason::BudgetWallClock));
}
