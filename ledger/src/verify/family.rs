//! That each child is what its parent spawned, and that the parent took its outcome at no lower a label.

use std::collections::HashMap;

use aedile_policies::Label;

use crate::api::Cause;
use crate::history::{Floor, History, require};
use crate::{Digest, Entry, Event, RunId, StepId};

#[derive(Default)]
pub(super) struct Families {
    /// Between a `spawned` and the child's `submitted`, with the child's ancestors.
    expected: HashMap<RunId, (Birth, Vec<RunId>)>,
    /// Children that a parent may still join, with the outcome of those that have ended.
    open: HashMap<RunId, Option<Floor>>,
}

/// What the two entries must agree on.
#[derive(PartialEq)]
struct Birth {
    parent: Option<StepId>,
    namespace: Option<String>,
    label: Option<Label>,
    payload: Option<Digest>,
}

impl Birth {
    fn of(entry: &Entry, parent: Option<StepId>) -> Self {
        let (namespace, label) = (entry.namespace.clone(), entry.event.label().cloned());
        Self { parent, namespace, label, payload: entry.payload }
    }
}

impl Families {
    /// Gives the ancestors of the run that starts with this entry.
    pub fn submitted(&mut self, id: RunId, entry: &Entry) -> Result<Vec<RunId>, Cause> {
        let parent = match &entry.event {
            Event::Submitted { origin: Some(origin), .. } => origin.parent,
            _ => None,
        };
        match self.expected.remove(&id) {
            Some((birth, ancestors)) => {
                require(birth == Birth::of(entry, parent), Cause::NotAllowed).map(|()| ancestors)
            }
            None => require(parent.is_none(), Cause::NotAllowed).map(|()| Vec::new()),
        }
    }

    /// Takes in an entry that the history of the run `id` has taken in.
    pub fn follow(&mut self, id: RunId, entry: &Entry, history: &History) -> Result<(), Cause> {
        match &entry.event {
            Event::Spawned(spawn) => {
                self.expected.insert(spawn.child, (Birth::of(entry, entry.step()), history.lineage(id)));
                self.open.insert(spawn.child, None);
            }
            Event::Joined { child, label } => {
                self.open.remove(child).flatten().ok_or(Cause::NotAllowed)?.check(label)?
            }
            Event::Abandoned { child } => drop(self.open.remove(child)),
            Event::Stopped(stop) if stop.phase.is_finished() => {
                self.open.entry(id).and_modify(|outcome| *outcome = Some(history.outcome()));
                for child in &history.children {
                    self.open.remove(child);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
