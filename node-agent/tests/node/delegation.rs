//! Plans, and agents as tools.

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, UserApi, api::RunFilter, entry::Answer};
use aedile_stub::{Latch, Reply, Request};
use serde_json::{Value, json};

use crate::{
    replay::assert_replays,
    world::{World, read, script, write, yaml},
};

/// Plans to read two files and compare them, and passes its own work from the `passes`th time on.
fn planner(passes: usize) -> impl Fn(&Request) -> Reply + Send + Sync + Clone {
    move |request| {
        let (told, body) = (request.user_text(), String::from_utf8_lossy(&request.body));
        let step = told.split_once("report its result: ").map(|(_, step)| step);
        match (step, request.tool_results().last()) {
            (Some("Compare"), _) => Reply::say(format!("Compared {}", told.matches("Fee of").count())),
            (Some(path), None) => Reply::call("file_read", read(path).1),
            (Some(_), Some(text)) => Reply::say(text),
            _ if told.contains("Make a plan") => {
                let step = |needs: Value, task| json!({"needs": needs, "task": task});
                let steps = [
                    step(json!([]), "/tenders/a.txt"),
                    step(json!([]), "/matters/b.txt"),
                    step(json!([1, 2]), "Compare"),
                ];
                Reply::say(json!({"steps": steps}).to_string())
            }
            _ if told.contains("strict critic") => {
                let passed = body.matches("strict critic").count() >= passes;
                Reply::say(json!({"feedback": "Too short.", "passed": passed}).to_string())
            }
            _ => Reply::say(told.lines().find(|line| line.contains("Compared")).unwrap_or("No plan.")),
        }
    }
}

async fn planning(autonomy: &str, passes: usize) -> World {
    let mut world = World::new().await;
    (world.agent["planning"], world.agent["autonomy"]) = (json!("always"), json!(autonomy));
    world.file("/tenders/a.txt", "Fee of 100");
    world.file("/matters/b.txt", "Fee of 4,200");
    world.all_answer(planner(passes));
    world
}

#[tokio::test]
async fn independent_steps_run_at_once_and_each_has_its_own_class() {
    let world = planning("bounded", 1).await;
    let (latch, plan) = (Latch::default(), planner(1));
    let held = latch.clone();
    world.outside.answer(move |request| match request.user_text().contains("one step") {
        true => plan(request).held_by(&held),
        false => plan(request),
    });
    let _worker = world.start().await;
    let run = world.submit("Compare the fees.", None).await;
    world.outside.wait_for_calls(3).await;
    latch.release();

    let ended = world.stopped(run).await;
    assert_eq!((ended.answer.as_deref(), ended.class), (Some("Result: Compared 2"), Class::Restricted));
    assert!(world.outside.saw("Fee of 100") && !world.outside.saw("4,200") && !world.eu.saw("4,200"));
    assert_eq!(world.decisions(run).await, ["public outside", "restricted inside", "restricted inside"]);
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn below_bounded_nothing_starts_until_a_person_approves_each_plan() {
    let mut world = planning("long", 2).await;
    world.policy["limits"] = yaml("maxAutonomy: supervised");
    let _worker = world.start().await;
    let run = world.submit("Compare the fees.", None).await;
    let asked = world.request(run).await;
    assert_eq!(asked.asked.unwrap().text, "1. /tenders/a.txt\n2. /matters/b.txt\n3. Compare (after 1, 2)");
    assert_eq!(world.outside.calls().len(), 1);

    assert_eq!(world.settle(run, Answer::Approve).await.reason, Some(Reason::PlanApproval));
    let refused = world.settle(run, Answer::Refuse).await;
    assert_eq!((refused.phase, refused.reason), (Phase::Failed, Some(Reason::Refused)));
    assert_eq!(
        world.ledger.runs(RunFilter { root: Some(run), ..Default::default() }).await.unwrap().len(),
        3
    );
    world.assert_verifies().await;
}

#[tokio::test]
async fn the_critic_gets_two_more_plans_and_all_share_one_budget() {
    // A round is eight model calls: the plan, two for each read, the comparison, the answer and the critic.
    // When one step finds the budget spent, the other's last call may be cancelled before it is sent.
    for (passes, budget, reason, steps) in [
        (3, 24, None, 24..=24),
        (4, 99, Some(Reason::NotAccepted), 24..=24),
        (3, 11, Some(Reason::BudgetSteps), 10..=11),
    ] {
        let mut world = planning("bounded", passes).await;
        world.agent["budget"] = json!({"steps": budget});
        let _worker = world.start().await;
        let ended = world.ask("Compare the fees.").await;
        let calls = world.outside.calls().len() + world.inside.calls().len();
        assert!(ended.reason == reason && steps.contains(&calls), "{calls} calls: {ended:?}");
        assert_eq!(ended.answer.is_some_and(|answer| answer.contains("Compared")), reason.is_none());
    }
}

#[tokio::test]
async fn the_results_of_a_plan_fit_the_window_together() {
    let mut world = planning("bounded", 1).await;
    (world.agent["tools"], world.agent["model"]) = (json!([]), yaml("substrates: [inside]"));
    world.substrates["inside"]["contextWindow"] = json!(3000);
    let plan = planner(1);
    world.inside.answer(move |request| match request.user_text().contains("one step") {
        true => Reply::say("Much to say. ".repeat(800)),
        false => plan(request),
    });
    let _worker = world.start().await;
    let run = world.ask("Compare the fees.").await;
    assert_eq!(run.phase, Phase::Succeeded);
    assert_replays(&world, run.run).await;
}

/// The clerk has no folder. It hands each of `messages` to the archivist, who has.
async fn delegating(
    messages: &'static [&str],
    archivist: impl Fn(&Request) -> Reply + Send + Sync + Clone + 'static,
) -> World {
    let mut world = World::new().await;
    world.others["archivist"] = world.agent.clone();
    (world.others["archivist"]["mission"], world.others["archivist"]["description"]) =
        (json!("Archive."), json!("Finds papers."));
    world.agent = yaml("{mission: Help., tools: [agent__archivist]}");
    world.policy["tools"] = yaml("allow: ['file_*', 'agent__*']");
    world.all_answer(move |request| match request.tool_results() {
        _ if request.system() == "Archive." => archivist(request),
        results if results.is_empty() => (messages.iter()).fold(Reply::say(""), |reply, message| {
            reply.and_call("agent__archivist", json!({"message": message}))
        }),
        results => Reply::say(results.join("|")),
    });
    world
}

#[tokio::test]
async fn called_agents_run_at_once_under_their_own_grants_and_bring_their_labels_back() {
    let latch = Latch::default();
    let held = latch.clone();
    let archivist = move |request: &Request| script(&[read(&request.user_text())])(request).held_by(&held);
    let world = delegating(&["/matters/b.txt", "/tenders/a.txt"], archivist).await;
    world.file("/tenders/a.txt", "100");
    world.file("/matters/b.txt", "4,200");
    let _worker = world.start().await;
    let run = world.submit("Fees?", None).await;
    world.outside.wait_for_calls(3).await;
    latch.release();

    let answer = world.stopped(run).await.answer.unwrap();
    assert!(
        answer
            .split_once('|')
            .is_some_and(|(first, second)| first.contains("4,200") && second.contains("100")),
        "{answer}"
    );
    assert_eq!(world.decisions(run).await.last().unwrap(), "restricted inside");
    assert!(world.outside.saw("Finds papers.") && !world.outside.saw("4,200"));
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_called_agent_starts_at_its_callers_class_and_spends_its_budget() {
    let mut world = delegating(&["Look."], |_| Reply::call("file_list", json!({"dir": "/tenders"}))).await;
    world.agent["budget"] = json!({"steps": 4});
    let _worker = world.start().await;
    let ended = world.stopped(world.submit("Go.", Some(Class::Restricted)).await).await;
    assert_eq!(ended.reason, Some(Reason::BudgetSteps));
    assert_eq!((world.inside.calls().len(), world.outside.calls().len()), (4, 0));
}

#[tokio::test]
async fn a_caller_parks_with_the_agent_that_it_called_and_does_not_call_it_twice() {
    let mut world = delegating(&["Write."], script(&[write("/tenders/a.txt", "One")])).await;
    world.others["archivist"]["consents"] = json!([]);
    let first = world.start().await;
    let run = world.submit("Go.", None).await;
    assert_eq!(world.request(run).await.agent, "archivist");
    first.node.shutdown().await;

    let _second = world.start().await;
    world.ledger.answer(run, Answer::Approve, "ada").await.unwrap();
    assert!(world.until(run, Phase::is_finished).await.answer.unwrap().contains("Wrote 3 bytes"));
    assert_eq!(world.outside.calls().len(), 4);
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn an_agent_that_calls_itself_is_refused_at_the_limit_of_depth() {
    let mut world = World::new().await;
    (world.agent["tools"], world.policy["tools"]) = (json!(["agent__clerk"]), yaml("allow: ['*']"));
    world.all_answer(script(&[("agent__clerk", json!({"message": "You do it."}))]));
    let _worker = world.start().await;
    assert!(world.ask("Go.").await.answer.unwrap().contains("nested more than 8 deep"));
}

#[tokio::test]
async fn a_call_to_an_agent_is_approved_once_however_often_that_agent_parks() {
    let mut world = delegating(&["Write."], script(&[write("/tenders/a.txt", "One")])).await;
    (world.others["archivist"]["consents"], world.policy["tools"]["ask"]) =
        (json!([]), json!(["agent__archivist"]));
    let _worker = world.start().await;
    let run = world.submit("Go.", None).await;
    for tool in ["agent__archivist", "file_write"] {
        assert_eq!(world.request(run).await.tool.unwrap(), tool);
        world.ledger.answer(run, Answer::Approve, "ada").await.unwrap();
    }
    assert!(world.until(run, Phase::is_finished).await.answer.unwrap().contains("Wrote 3 bytes"));
    assert_replays(&world, run).await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn an_agent_that_is_called_from_a_brief_starts_at_the_class_that_its_caller_was_given() {
    let mut world = delegating(&[], |_| Reply::say("")).await;
    world.place("{class: confidential, allow: [inside], onUnavailable: brief, briefClass: internal}");
    world.agent["model"] = yaml("substrates: [eu]");
    world.inside.queue(["Someone wants a paper.", "Found.", "It has turned up."].map(Reply::say));
    world.eu.queue([Reply::call("agent__archivist", json!({"message": "Look."})), Reply::say("Done.")]);
    let _worker = world.start().await;
    let run = world.stopped(world.submit("Go.", Some(Class::Confidential)).await).await;
    assert_eq!(
        (run.answer.as_deref(), world.inside.calls()[1].system() == "Archive."),
        (Some("Done."), true)
    );
    world.assert_verifies().await;
}
