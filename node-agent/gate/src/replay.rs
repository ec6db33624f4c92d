//! Steps the engine through a run's record, with no model and no tool.

use std::collections::BTreeMap;

use aedile_crds::Phase;
use aedile_engine::ToolSpec;
use aedile_ledger::{Digest, Entry, Event, api::Logged};
use aedile_policies::{Form, Rules};
use serde::Serialize;

use crate::{Step, inference::tokens, state::State};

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
/// they cite, and `tools` are all that exist.
pub fn replay(entries: &[Logged], policies: &BTreeMap<Digest, Rules>, tools: &[ToolSpec]) -> Replay {
    let mut state: Option<State> = None;
    for (seq, Logged { entry, payload, .. }) in (0..).zip(entries) {
        if entry.payload.is_some() && payload.is_none() {
            return Replay::Incomplete { seq, why: "its payload has been erased" };
        }
        let rules = entry.event.policy().map(|digest| policies.get(&digest));
        if rules.is_some_and(|rules| rules.is_none()) {
            return Replay::Incomplete { seq, why: "the policy that it cites is not in the log" };
        }
        let followed = match &mut state {
            _ if entry.seq != Some(seq) => Err("an entry is missing"),
            _ if entry.payload != payload.as_ref().map(|payload| payload.digest()) => {
                Err("its payload was altered")
            }
            None => State::submitted(entry, payload.as_ref(), tools)
                .map(|first| state = Some(first))
                .map_err(|_| UNFIT),
            Some(state) => expected(state, entry, rules.flatten())
                .and_then(|()| state.apply(entry, payload.as_ref()).map_err(|_| UNFIT)),
        };
        match (followed, &entry.event) {
            (Err(why), _) => return Replay::Diverged { seq, why },
            (Ok(()), Event::Stopped(stop)) if stop.phase.is_finished() => return Replay::Identical,
            (Ok(()), _) => {}
        }
    }
    Replay::Incomplete { seq: entries.len().try_into().unwrap_or(u32::MAX), why: "the run has not ended" }
}

const UNFIT: &str = "it does not fit the entries before it";

/// Whether `entry` is what the engine would do in `state`.
fn expected(state: &State, entry: &Entry, rules: Option<&Rules>) -> Result<(), &'static str> {
    let require = |holds, why| if holds { Ok(()) } else { Err(why) };
    let next = state.next().ok();
    let spent = state.spent;
    match (&entry.event, rules) {
        (Event::Inference { facts, .. }, Some(rules)) => {
            require(matches!(next, Some(Step::Infer)), "the engine would not call the model")?;
            require(state.budget(rules).for_step(&spent).is_ok(), "the budget has no room for a model call")?;
            let request = state.request(rules);
            let same = facts.needs_tools != request.tools.is_empty()
                && facts.only == state.agent.model.substrates
                && (facts.form != Form::Whole || facts.tokens == tokens(&request));
            require(same, "the engine would send a different request")
        }
        (Event::Tool { facts, .. }, Some(rules)) => {
            let Some(Step::Call(call)) = next else { return Err("the engine would not call a tool") };
            require(
                state.budget(rules).for_tool_call(&spent).is_ok(),
                "the budget has no room for a tool call",
            )?;
            require(facts.tool == state.granted(&call), "the engine would call another tool")
        }
        (Event::Stopped(stop), _) if stop.phase == Phase::Succeeded => require(
            matches!(next, Some(Step::Answer)) && stop.detail == state.last_reply,
            "the engine has no such answer",
        ),
        _ => Ok(()),
    }
}
