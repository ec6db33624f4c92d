//! Explores every order of steps, failures, crashes and answers in a small run, through the same
//! fold and the same budget that the gate uses.

use aedile_engine::{Completion, ToolCall};
use aedile_ledger::{
    Digest, Entry, Event, Payload,
    entry::{Answer, Failure, Submitted},
};
use aedile_policies::{Label, Permission, Placement, PlacementFacts, Rules, ToolFacts, Write};
use serde_json::json;
use stateright::{Checker, Model, Property};

use crate::{
    Step,
    payload::{Reply, Returned, Timed},
    state::State,
};

const STEPS: u8 = 3;
const TOOL_CALLS: u8 = 3;
const MOST_FAULTS: u8 = 3;

/// An entry, reduced to what tells one history from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Line {
    Inference,
    Write,
    /// A reply that calls this many tools.
    Reply(u8),
    Unreachable,
    Garbled,
    Written,
    Done,
    Redo,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct World {
    journal: Vec<Line>,
    /// The node has a clearance that it has not used.
    cleared: Option<Line>,
    /// The node has an outcome that it has not recorded.
    outcome: Option<Line>,
    faults: u8,
    /// What really happened, whether or not it was recorded.
    model_calls: u8,
    tool_calls: u8,
    /// Of the call now at the front: how often it took effect since a person last asked for it.
    effects: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Decide(Line),
    Execute(Line),
    Record,
    Crash,
    Settle(Line),
}

fn timed(outcome: impl serde::Serialize) -> Option<Payload> {
    Payload::new(&Timed { outcome, milliseconds: 0 }).ok()
}

fn entry(line: Line) -> (Event, Option<Payload>) {
    let (policy, label) = (Digest::leaf(b"policy"), Label::default());
    let result = |failure| Event::Result { label: label.clone(), usage: None, failure };
    let answered = |answer| (Event::Answered { by: "someone".into(), answer }, None);
    match line {
        Line::Inference => {
            let (facts, placement) = (PlacementFacts::default(), Placement::Placed("model".into()));
            (Event::Inference { policy, label, facts, placement }, None)
        }
        Line::Write => {
            let write = Some(Write { folder: "out".into(), granted: true });
            let facts = ToolFacts { write, ..ToolFacts::default() };
            (Event::Tool { policy, label, facts, permission: Permission::Allowed }, None)
        }
        Line::Reply(calls) => {
            let call =
                |id: u8| ToolCall { id: id.to_string(), name: "file_write".into(), arguments: json!({}) };
            let completion =
                Completion { tool_calls: (0..calls).map(call).collect(), ..Completion::default() };
            (result(None), timed(Reply { completion, written: None, found: None }))
        }
        Line::Written => (result(None), timed(Returned::said("", false))),
        Line::Unreachable => (result(Some(Failure::Unreachable)), timed(())),
        Line::Garbled => (result(Some(Failure::InvalidResponse)), timed(())),
        Line::Done => answered(Answer::Done),
        Line::Redo => answered(Answer::Redo),
    }
}

fn fold(journal: &[Line]) -> State {
    let agent =
        serde_json::from_value(json!({"mission": "m", "budget": {"steps": STEPS, "toolCalls": TOOL_CALLS}}));
    let payload =
        Payload::new(&Submitted { text: "t".into(), agent: agent.unwrap(), ..Submitted::default() }).unwrap();
    let first =
        Entry::new(Event::Submitted { agent: "a".into(), by: "someone".into(), class: None, origin: None });
    let mut state = State::submitted(&first, Some(&payload)).unwrap();
    for (event, payload) in journal.iter().copied().map(entry) {
        state.apply(&Entry::new(event), payload.as_ref()).unwrap();
    }
    state
}

struct Run;

impl Model for Run {
    type State = World;
    type Action = Action;

    fn init_states(&self) -> Vec<World> {
        vec![World::default()]
    }

    fn actions(&self, world: &World, actions: &mut Vec<Action>) {
        let may_fail = world.faults < MOST_FAULTS;
        if may_fail && (world.cleared.is_some() || world.outcome.is_some()) {
            actions.push(Action::Crash);
        }
        match (world.cleared, world.outcome) {
            (Some(Line::Write), _) => actions.push(Action::Execute(Line::Written)),
            (Some(_), _) => {
                actions.extend((0..=2).map(Line::Reply).map(Action::Execute));
                actions.extend(
                    [Line::Unreachable, Line::Garbled].map(Action::Execute).into_iter().filter(|_| may_fail),
                );
            }
            (None, Some(_)) => actions.push(Action::Record),
            (None, None) => {
                let state = fold(&world.journal);
                let budget = state.budget(&Rules::default());
                match state.next() {
                    Ok(Step::Infer) if budget.for_step(&state.spent).is_ok() => {
                        actions.push(Action::Decide(Line::Inference))
                    }
                    Ok(Step::Call) if budget.for_tool_call(&state.spent).is_ok() => {
                        actions.push(Action::Decide(Line::Write))
                    }
                    Ok(_) => {}
                    Err(_) => actions.extend([Line::Done, Line::Redo].map(Action::Settle)),
                }
            }
        }
    }

    fn next_state(&self, world: &World, action: Action) -> Option<World> {
        let mut world = world.clone();
        match action {
            Action::Decide(line) => {
                world.journal.push(line);
                world.cleared = Some(line);
            }
            Action::Execute(line) => {
                (world.cleared, world.outcome) = (None, Some(line));
                world.faults += u8::from(matches!(line, Line::Unreachable | Line::Garbled));
                world.model_calls += u8::from(matches!(line, Line::Reply(_) | Line::Garbled));
                world.tool_calls += u8::from(line == Line::Written);
                world.effects += u8::from(line == Line::Written);
            }
            Action::Record => {
                world.journal.push(world.outcome.take()?);
                world.effects = 0;
            }
            Action::Crash => (world.cleared, world.outcome, world.faults) = (None, None, world.faults + 1),
            Action::Settle(line) => {
                world.journal.push(line);
                world.effects = 0;
            }
        }
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("model calls stay in the budget", |_, world: &World| world.model_calls <= STEPS),
            Property::always("tool calls stay in the budget", |_, world: &World| {
                world.tool_calls <= TOOL_CALLS
            }),
            Property::always("no write happens twice unasked", |_, world: &World| world.effects <= 1),
            Property::sometimes("the whole budget can be used despite an outage", |_, world: &World| {
                (world.model_calls, world.tool_calls) == (STEPS, TOOL_CALLS)
                    && world.journal.contains(&Line::Unreachable)
            }),
            Property::sometimes("a person is asked", |_, world: &World| world.journal.contains(&Line::Redo)),
        ]
    }
}

#[test]
fn no_crash_or_failure_passes_the_budget_or_repeats_a_write() {
    let checker = Run.checker().spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}
