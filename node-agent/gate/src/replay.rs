//! Steps the engine through a run's record, with no model and no tool.

use std::collections::BTreeMap;

use aedile_crds::Phase;
use aedile_ledger::{Digest, Entry, Event, Payload, api::Logged, entry::Submitted};
use aedile_policies::{Form, Permission, Rules};
use serde::Serialize;

use crate::{
    Step,
    payload::{Cleared, Sending},
    state::{State, Unreadable, parse, parse_or_default},
    window::tokens,
    workflow::replay::Replaying,
};

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Replay {
    /// Given the recorded results, the engine takes the recorded steps to the recorded end.
    Identical,
    /// At entry `seq` the engine would have done something else.
    Diverged { seq: u32, why: &'static str },
    /// All is the same up to entry `seq`, where the record gives out.
    Incomplete { seq: u32, why: &'static str },
}

/// `entries` are one run's, from the first and with their payloads. `policies` has the rules that
/// they cite.
pub fn replay(entries: &[Logged], policies: &BTreeMap<Digest, Rules>) -> Replay {
    let mut run = None;
    for (seq, Logged { entry, payload, .. }) in (0..).zip(entries) {
        if entry.payload.is_some() && payload.is_none() {
            return Replay::Incomplete { seq, why: "its payload has been erased" };
        }
        let rules = entry.event.policy().map(|digest| policies.get(&digest));
        if rules.is_some_and(|rules| rules.is_none()) {
            return Replay::Incomplete { seq, why: "the policy that it cites is not in the log" };
        }
        let followed = match &mut run {
            _ if entry.seq != Some(seq) => Err("an entry is missing"),
            _ if entry.payload != payload.as_ref().map(|payload| payload.digest()) => {
                Err("its payload was altered")
            }
            None => Run::submitted(entry, payload.as_ref()).map(|first| run = Some(first)).map_err(|_| UNFIT),
            Some(Run::Agent(state, tools)) => {
                expected(state, entry, payload.as_ref(), rules.flatten(), tools)
                    .and_then(|()| state.apply(entry, payload.as_ref()).map_err(|_| UNFIT))
            }
            Some(Run::Workflow(workflow)) => workflow.follow(entry, payload.as_ref()),
            Some(Run::Script) => {
                return Replay::Incomplete { seq, why: "a Python workflow's code is not run again" };
            }
        };
        match (followed, &entry.event) {
            (Err(why), _) => return Replay::Diverged { seq, why },
            (Ok(()), Event::Stopped(stop)) if stop.phase.is_finished() => return Replay::Identical,
            (Ok(()), _) => {}
        }
    }
    Replay::Incomplete { seq: entries.len().try_into().unwrap_or(u32::MAX), why: "the run has not ended" }
}

pub(crate) const UNFIT: &str = "it does not fit the entries before it";

enum Run {
    Agent(Box<State>, ToolTokens),
    Workflow(Box<Replaying>),
    Script,
}

impl Run {
    fn submitted(entry: &Entry, payload: Option<&Payload>) -> Result<Self, Unreadable> {
        Ok(match parse::<Submitted>(payload)?.workflow {
            None => Self::Agent(State::submitted(entry, payload)?.into(), None),
            Some(definitions) if definitions.spec().is_some_and(|spec| spec.package.is_some()) => {
                Self::Script
            }
            Some(_) => Self::Workflow(Replaying::submitted(entry, payload)?.into()),
        })
    }
}

/// How many tokens the tools took under a policy and a lease. Their descriptions are not recorded, so
/// the first request tells that, and the others must agree.
type ToolTokens = Option<((Digest, Option<u32>), u64)>;

/// Whether `entry` is what the engine would do in `state`.
fn expected(
    state: &State,
    entry: &Entry,
    payload: Option<&Payload>,
    rules: Option<&Rules>,
    tools: &mut ToolTokens,
) -> Result<(), &'static str> {
    const OTHER_REQUEST: &str = "the engine would send a different request";
    let require = |holds, why| if holds { Ok(()) } else { Err(why) };
    let next = state.next().ok();
    let spent = state.spent;
    match (&entry.event, rules) {
        (Event::Inference { policy, label, facts, .. }, Some(rules)) => {
            require(matches!(next, Some(Step::Infer)), "the engine would not call the model")?;
            require(state.budget(rules).for_step(&spent).is_ok(), "the budget has no room for a model call")?;
            require(facts.only == state.agent.model.substrates, OTHER_REQUEST)?;
            if facts.form != Form::Whole || parse_or_default::<Sending>(payload).map_err(|_| UNFIT)?.compacts
            {
                return Ok(());
            }
            let said = tokens(state.conversation.context.bytes(), &[]);
            let rest = facts.tokens.checked_sub(said).ok_or(OTHER_REQUEST)?;
            let max_tokens = state.agent.model.max_tokens;
            if state.reply_limit(rules, label, facts.tokens, max_tokens) != Ok(max_tokens) {
                // The budget set the length of the reply, so the tools' share cannot be told.
                return Ok(());
            }
            let (under, taken) =
                ((*policy, entry.fence), rest.saturating_sub(max_tokens.unwrap_or(0).into()));
            let known = tools.filter(|(then, _)| *then == under).map_or(taken, |(_, known)| known);
            *tools = Some((under, known));
            require(taken.abs_diff(if facts.needs_tools { known } else { 0 }) <= 1, OTHER_REQUEST)
        }
        (Event::Tool { facts, permission, .. }, Some(rules)) => {
            let nth = parse_or_default::<Cleared>(payload).map_err(|_| UNFIT)?.after;
            let call = next.and(state.call(nth)).ok_or("the engine would not call a tool")?;
            let has_room =
                *permission == Permission::Ask || state.budget(rules).for_tool_call(&spent).is_ok();
            require(has_room, "the budget has no room for a tool call")?;
            require(
                facts.tool.as_ref().is_none_or(|tool| *tool == call.name),
                "the engine would call another tool",
            )
        }
        (Event::Spawned(spawn), _) => {
            require(state.would_spawn(&spawn.key), "the engine would not start this run")
        }
        (Event::Stopped(stop), _) if stop.phase == Phase::Succeeded => require(
            matches!(next, Some(Step::Answer)) && stop.detail == state.answer,
            "the engine has no such answer",
        ),
        _ => Ok(()),
    }
}
