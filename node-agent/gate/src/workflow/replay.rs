//! Whether a workflow's record follows from its definition and its children's recorded outcomes.

use aedile_crds::Phase;
use aedile_ledger::{Entry, Event, Payload, entry::Submitted};

use super::{child, state::State};
use crate::{
    replay::UNFIT,
    state::{Unreadable, parse},
};

/// Absent if the workflow could not begin.
pub(crate) struct Replaying(Option<State>);

impl Replaying {
    pub fn submitted(entry: &Entry, payload: Option<&Payload>) -> Result<Self, Unreadable> {
        Ok(Self(State::submitted(entry, payload)?.ok()))
    }

    pub fn follow(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), &'static str> {
        let Some(state) = &mut self.0 else {
            let gives_up = matches!(&entry.event, Event::Stopped(stop) if stop.phase != Phase::Succeeded);
            return if gives_up { Ok(()) } else { Err("the workflow would not have begun") };
        };
        match &entry.event {
            Event::Spawned(spawn) => {
                let item = state.item(&spawn.key).ok_or("the workflow has no such step")?;
                let step = &state.progress.graph().steps[item.step].spec;
                let request = state.progress.request(item);
                let made = request.and_then(|request| child::submitted(&state.definitions, step, request));
                let recorded: Submitted = parse(payload).map_err(|_| UNFIT)?;
                if !made.is_ok_and(|made| made.text == recorded.text && made.task == recorded.task) {
                    return Err("the step would be given something else");
                }
            }
            Event::Stopped(stop)
                if stop.phase == Phase::Succeeded
                    && state.answer().ok() != payload.and_then(Payload::text) =>
            {
                return Err("the workflow has no such output");
            }
            _ => {}
        }
        state.apply(entry, payload).map_err(|_| UNFIT)
    }
}
