//! Tools through the gate, and the budget.

use std::{collections::BTreeSet, fs};

use aedile_crds::{Class, Phase};
use aedile_ledger::{Reason, UserApi, entry::Answer};
use aedile_policies::catalog::BUILT_IN_TOOLS;
use aedile_stub::Reply;
use serde_json::json;

use crate::world::{IBAN, World, read, script, write, yaml};

#[tokio::test]
async fn the_catalog_knows_exactly_the_tools_that_are_offered() {
    let mut world = World::new().await;
    (world.agent["tools"], world.agent["memory"], world.policy["tools"]) =
        (json!(["*"]), json!(true), yaml("allow: ['*']"));
    let skill = "---\nname: tone\ndescription: How we write.\n---\nBe brief.";
    world.config_maps.skills.insert("tone".into(), [("SKILL.md".into(), skill.into())].into());
    (world.policy["skills"], world.agent["skills"]) = (yaml("[{name: tone, trusted: true}]"), json!(["*"]));
    let _worker = world.start().await;
    world.ask("Hello").await;
    let offered: BTreeSet<_> = world.outside.calls()[0].tool_names().into_iter().collect();
    assert_eq!(offered, BUILT_IN_TOOLS.iter().map(ToString::to_string).collect());
}

#[tokio::test]
async fn what_was_read_in_a_restricted_folder_cannot_be_written_to_a_public_one() {
    let world = World::new().await;
    world.file("/matters/contract.txt", "Monthly fee: 4,200 EUR");
    world.all_answer(script(&[
        write("/tenders/before.txt", "Nothing read yet."),
        read("contract.txt"),
        write("/tenders/after.txt", "About four thousand."),
        write("/matters/note.txt", "About four thousand."),
    ]));
    let _worker = world.start().await;
    let run = world.ask("Take notes.").await;
    assert_eq!((run.phase, run.tool_calls, run.refusals), (Phase::Succeeded, 3, 1));
    assert!(world.decisions(run.run).await.contains(&"file_write Refused(AboveClearance)".to_owned()));
    assert!(world.path("/tenders/before.txt").exists() && !world.path("/tenders/after.txt").exists());
    assert_eq!(fs::read_to_string(world.path("/matters/note.txt")).unwrap(), "About four thousand.");
    world.assert_verifies().await;
}

#[tokio::test]
async fn each_refusal_goes_back_to_the_model_and_the_run_goes_on() {
    let mut world = World::new().await;
    world.file("/tenders/hr/pay.txt", "Salaries");
    world.file("/tenders/open.txt", "Salaries are secret");
    std::os::unix::fs::symlink("hr/pay.txt", world.path("/tenders/link.txt")).unwrap();
    world.policy["tools"] = yaml(
        "{allow: [file_read, file_grep, file_write], deny: [{tool: file_read, argument: '/tenders/hr/**'}]}",
    );
    world.agent["consents"] = json!([]);
    world.all_answer(script(&[
        ("made_up", json!({})),
        ("file_list", json!({"dir": "/tenders"})),
        ("file_read", json!({"file": "open.txt"})),
        read("/tenders/hr/pay.txt"),
        read("/tenders/link.txt"),
        write("/wiki/page.txt", "x"),
        write("/tenders/new.txt", "x"),
        ("file_grep", json!({"pattern": "Salaries", "path": "/tenders"})),
    ]));
    let _worker = world.start().await;
    let run = world.settle(world.ask("Look around.").await.run, Answer::Refuse).await;
    let mut decisions = world.decisions(run.run).await;
    decisions.retain(|decision| decision != "public outside");
    assert_eq!(
        decisions,
        [
            " Refused(NotGranted)",
            "file_list Refused(NotAllowed)",
            "file_read Refused(Malformed)",
            "file_read Refused(Denied)",
            "file_read Refused(Denied)",
            "file_write Refused(ReadOnly)",
            "file_write Ask",
            "file_grep Allowed",
        ]
    );
    let answer = run.answer.unwrap();
    assert!(
        answer.contains("open.txt") && !answer.contains("pay.txt") && !answer.contains("link.txt"),
        "{answer}"
    );
    assert!(!world.outside.calls()[0].tool_names().contains(&"file_list".to_owned()));
    assert!(!world.path("/tenders/new.txt").exists());
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_file_takes_its_class_from_its_folder_its_path_and_all_of_its_text() {
    let world = World::new().await;
    world.file("/wiki/page.txt", "Lunch is at noon.");
    world.file("/tenders/bids/acme.txt", "A bid.");
    world.file("/tenders/long.txt", format!("Heading\nPay {IBAN}\n"));
    world.file("/tenders/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe");
    let _worker = world.start().await;
    for (arguments, class) in [
        (json!({"path": "/wiki/page.txt"}), Class::Internal),
        (json!({"path": "/tenders/bids/acme.txt"}), Class::Confidential),
        (json!({"path": "/tenders/long.txt", "limit": 1}), Class::Confidential),
        (json!({"path": "/tenders/logo.png"}), Class::Restricted),
    ] {
        world.all_answer(script(&[("file_read", arguments.clone())]));
        assert_eq!(world.ask("Read.").await.class, class, "{arguments}");
    }
}

#[tokio::test]
async fn parallel_calls_are_all_answered_under_their_own_ids() {
    let world = World::new().await;
    world.file("/matters/a.txt", "first");
    world.file("/matters/b.txt", "second");
    world
        .inside
        .queue([Reply::call("file_read", json!({"path": "a.txt"}))
            .and_call("file_read", json!({"path": "b.txt"}))]);
    let _worker = world.start().await;
    world.stopped(world.submit("Read both.", Some(Class::Restricted)).await).await;
    let request = &world.inside.calls()[1];
    let (messages, results) = (request.json()["messages"].clone(), request.tool_results());
    assert!(results[0].contains("first") && results[1].contains("second"));
    assert_ne!(messages[3]["tool_call_id"], messages[4]["tool_call_id"]);
    for call in 0..2 {
        assert_eq!(messages[2]["tool_calls"][call]["id"], messages[3 + call]["tool_call_id"]);
    }
}

#[tokio::test]
async fn a_folder_that_no_policy_has_holds_the_run_and_is_named() {
    let mut world = World::new().await;
    world.agent["folders"] = yaml("[{name: archive}]");
    let _worker = world.start().await;
    let run = world.ask("Hello").await;
    assert_eq!((run.phase, run.reason), (Phase::Held, Some(Reason::FolderUnavailable)));
    assert!(run.detail.unwrap().contains("\"archive\""));
}

#[tokio::test]
async fn a_run_stops_at_the_lower_of_its_own_budget_and_the_policys() {
    for (agent, policy, reason, calls, tools) in [
        ("{steps: 3}", "{steps: 9}", Reason::BudgetSteps, 3, 3),
        ("{steps: 9}", "{steps: 2}", Reason::BudgetSteps, 2, 2),
        ("{toolCalls: 1}", "{}", Reason::BudgetToolCalls, 2, 1),
        ("{}", "{}", Reason::BudgetSteps, 30, 30),
    ] {
        let mut world = World::new().await;
        (world.agent["budget"], world.policy["limits"]) = (yaml(agent), yaml(&format!("budget: {policy}")));
        world.outside.answer(|_| Reply::call("file_list", json!({"dir": "/tenders"})));
        let _worker = world.start().await;
        let run = world.ask("Go on for ever.").await;
        assert_eq!((run.phase, run.reason), (Phase::Failed, Some(reason)));
        assert_eq!((world.outside.calls().len(), run.tool_calls), (calls, tools));
    }
}

#[tokio::test]
async fn running_out_of_time_or_being_cancelled_ends_the_request_to_the_model() {
    let mut world = World::new().await;
    world.outside.answer(|_| Reply::hang());
    let _worker = world.start().await;
    let cancelled = world.submit("Hello", None).await;
    world.outside.wait_for_calls(1).await;
    assert_eq!(world.ledger.cancel(cancelled, "test").await.unwrap().phase, Phase::Cancelled);
    world.outside.wait_until_idle().await;

    world.agent["budget"] = yaml("{wallClock: 300ms}");
    world.publish().await;
    assert_eq!(world.ask("Hello").await.reason, Some(Reason::BudgetWallClock));
    world.outside.wait_until_idle().await;
    world.assert_verifies().await;
}
