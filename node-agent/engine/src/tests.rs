use serde_json::{Value, json};

use crate::*;

fn asked(method: Method) -> Conversation {
    let opening = ModelRequest { messages: vec![Message::User("Fee?".into())], ..Default::default() };
    Conversation::new(opening, method)
}

fn planner(planning: Planning) -> Conversation {
    asked(Method { planning, critic: true, output: None })
}

fn call(id: &str) -> ToolCall {
    ToolCall { id: id.into(), name: "file_read".into(), arguments: json!({}) }
}

fn result(text: &str) -> ToolResult {
    ToolResult { text: text.into(), is_error: false }
}

fn say(conversation: &mut Conversation, text: impl ToString) {
    conversation.model_replied(Completion { text: text.to_string(), ..Default::default() }).unwrap();
}

fn read(conversation: &mut Conversation, text: &str) {
    conversation.model_replied(Completion { tool_calls: vec![call("a")], ..Default::default() }).unwrap();
    conversation.tool_returned(result(text)).unwrap();
}

fn messages(conversation: &Conversation) -> &[Message] {
    &conversation.context.request().messages
}

fn last_told(conversation: &Conversation) -> &str {
    let Some(Message::User(text)) = messages(conversation).last() else { panic!("the model spoke last") };
    text
}

fn plan(needs: &[&[usize]]) -> Value {
    json!({"steps": needs.iter().map(|needs| json!({"needs": needs, "task": "Look."})).collect::<Vec<_>>()})
}

fn ready(conversation: &Conversation) -> Vec<usize> {
    let Next::CarryOut(plan) = conversation.next() else { panic!("there is no plan") };
    plan.ready().collect()
}

#[test]
fn every_call_is_answered_in_order_before_the_model_is_asked_again() {
    let mut conversation = asked(Method::default());
    conversation
        .model_replied(Completion { tool_calls: vec![call("a"), call("b")], ..Default::default() })
        .unwrap();
    assert_eq!(conversation.next(), Next::Call(&[call("a"), call("b")].into()));
    conversation.tool_returned(result("first")).unwrap();
    assert_eq!(conversation.next(), Next::Call(&[call("b")].into()));
    conversation.tool_returned(result("second")).unwrap();

    assert_eq!(conversation.next(), Next::Infer);
    assert_eq!(messages(&conversation)[2], Message::Tool { call_id: "a".into(), result: result("first") });
    assert_eq!(messages(&conversation)[3], Message::Tool { call_id: "b".into(), result: result("second") });
    say(&mut conversation, "4,200");
    assert_eq!(conversation.next(), Next::Answer);
}

#[test]
fn an_outcome_out_of_turn_changes_nothing() {
    let mut conversation = asked(Method::default());
    assert_eq!(conversation.tool_returned(result("stray")), Err(OutOfTurn));
    assert_eq!(conversation.step_ended(1, Ok(String::new())), Err(OutOfTurn));
    assert_eq!(conversation, asked(Method::default()));

    conversation.model_replied(Completion { tool_calls: vec![call("a")], ..Default::default() }).unwrap();
    let before = conversation.clone();
    assert_eq!(conversation.model_replied(Completion::default()), Err(OutOfTurn));
    assert_eq!(conversation, before);
}

#[test]
fn a_step_waits_for_what_it_needs_and_is_left_out_if_that_fails() {
    let mut conversation = planner(Planning::Always);
    say(&mut conversation, plan(&[&[], &[], &[1], &[2, 3]]));
    assert_eq!(ready(&conversation), [1, 2]);
    conversation.step_ended(1, Ok("4,200".into())).unwrap();
    assert_eq!(ready(&conversation), [2, 3]);
    let Next::CarryOut(made) = conversation.next() else { panic!() };
    assert!(made.message(3, "Fee?").contains("4,200") && !made.message(2, "Fee?").contains("4,200"));

    conversation.step_ended(2, Err("no file".into())).unwrap();
    conversation.step_ended(3, Ok("yearly".into())).unwrap();
    let report = last_told(&conversation);
    assert!(
        report.contains("It failed: no file") && report.contains("Step 4: Look.\nIt was not run"),
        "{report}"
    );
}

#[test]
fn a_plan_with_a_cycle_is_sent_back_twice_and_then_given_up_or_done_without() {
    for planning in [Planning::Always, Planning::Auto] {
        let mut conversation = planner(planning);
        for needs in [2, 1] {
            say(&mut conversation, plan(&[&[needs], &[1]]));
            assert!(last_told(&conversation).contains("only earlier steps"));
        }
        say(&mut conversation, "I would rather not.");
        assert_eq!(
            matches!(conversation.next(), Next::GiveUp(GaveUp::NoPlan, _)),
            planning == Planning::Always
        );
        assert_eq!(conversation.is_answering(), planning == Planning::Auto);
    }
}

#[test]
fn the_critic_has_the_task_planned_again_twice_and_no_more() {
    let mut conversation = planner(Planning::Auto);
    for _ in 0..3 {
        say(&mut conversation, plan(&[&[]]));
        conversation.step_ended(1, Ok("4,200".into())).unwrap();
        say(&mut conversation, "About 4,000.");
        say(&mut conversation, json!({"feedback": "Not exact.", "passed": false}));
    }
    assert_eq!(
        conversation.next(),
        Next::GiveUp(GaveUp::Rejected, "Not exact.\n\nThe last answer:\nAbout 4,000.")
    );
}

#[test]
fn an_answer_without_a_plan_has_no_critic() {
    let mut conversation = planner(Planning::Auto);
    say(&mut conversation, plan(&[]));
    say(&mut conversation, "4,200");
    assert_eq!(conversation.next(), Next::Answer);
}

#[test]
fn compaction_keeps_the_task_and_the_latest_turn_and_is_not_repeated_in_vain() {
    let mut conversation = asked(Method::default());
    ["a", "b", "c"].iter().for_each(|letter| read(&mut conversation, &letter.repeat(3000)));
    assert_eq!(conversation.context.compaction(10_000), None);
    let request = conversation.context.compaction(4000).unwrap();
    let Message::User(older) = &request.messages[0] else { panic!() };
    assert!(older.len() < 4000 && older.contains("Fee?") && older.contains("bbb") && !older.contains("ccc"));

    conversation.context.compact("Two files say little.");
    assert_eq!(messages(&conversation).len(), 4);
    assert_eq!(conversation.context.task(), "Fee?");
    assert_eq!(
        conversation.context.bytes(),
        messages(&conversation).iter().map(Message::bytes).sum::<usize>()
    );
    assert_eq!(conversation.context.compaction(100), None);
}

#[test]
fn shrinking_cuts_between_characters_and_comes_to_an_end() {
    let mut conversation = asked(Method::default());
    read(&mut conversation, &"語".repeat(20_000));
    let mut sizes = vec![conversation.context.bytes()];
    while conversation.context.can_shrink() {
        assert_eq!(conversation.context.shrink(), [2]);
        sizes.push(conversation.context.bytes());
    }
    assert!(sizes.len() > 2 && sizes.len() < 8 && sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
}
