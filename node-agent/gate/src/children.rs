//! The runs that a run starts, and their outcomes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use aedile_crds::Phase;
use aedile_ledger::{
    Digest, Event, Payload, Reason, RunId,
    api::Outcome,
    entry::{Spawn, Submitted},
};
use aedile_policies::{Caps, Label};
use serde::{Deserialize, Serialize};

use crate::{
    Gate, Halt, Perimeter,
    journal::{Draft, Journal},
    state::{State, Unreadable, parse},
};

/// A run to start.
pub struct Child {
    /// An agent's name, or `workflow/NAME`. Absent for a part of the parent's own work.
    pub target: Option<String>,
    /// Of its input.
    pub label: Label,
    pub submitted: Submitted,
}

/// How a child ended. It is the payload of a `joined` entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Its answer, or what else its stop had to say.
    pub text: String,
    #[serde(skip)]
    pub label: Label,
}

impl Ended {
    /// Its answer, or why it has none.
    pub fn answer(&self) -> Result<String, String> {
        let why = self.reason.map_or("it was cancelled", Reason::message);
        match (self.phase, self.text.as_str()) {
            (Phase::Succeeded, answer) => Ok(answer.to_owned()),
            (_, "") => Err(why.to_owned()),
            (_, detail) => Err(format!("{why}: {detail}")),
        }
    }

    pub(crate) fn read(label: &Label, payload: Option<&Payload>) -> Result<Self, Unreadable> {
        Ok(Self { label: label.clone(), ..parse(payload)? })
    }
}

impl Journal {
    /// The `spawned` entry for `child`, which is to be the `nth` of those written next.
    pub fn spawning(&self, nth: usize, key: String, child: Child, budget: Caps) -> Result<Draft, Halt> {
        let Child { target, label, submitted } = child;
        let step = self.step(self.next() + nth as u32);
        let spawn = Spawn { child: step.run.child(step.seq), key, target, label, budget };
        Ok((Event::Spawned(Box::new(spawn)), Some(Payload::new(&submitted)?)))
    }
}

/// The `joined` entry for an outcome.
pub(crate) fn joining(Outcome { child, phase, reason, label, text }: Outcome) -> Result<Draft, Halt> {
    let ended = Ended { phase, reason, text: text.unwrap_or_default(), label };
    let payload = Payload::new(&ended)?;
    Ok((Event::Joined { child, label: ended.label }, Some(payload)))
}

/// An agent's children, by their keys.
#[derive(Default)]
pub(crate) struct Children {
    known: HashMap<String, Known>,
    open: BTreeMap<RunId, String>,
}

struct Known {
    asked: Digest,
    ended: Option<Ended>,
}

impl Children {
    pub fn spawned(&mut self, spawn: &Spawn, payload: Option<&Payload>) -> Result<(), Unreadable> {
        let asked = asked(spawn.target.as_deref(), &parse(payload)?);
        self.known.insert(spawn.key.clone(), Known { asked, ended: None });
        self.open.insert(spawn.child, spawn.key.clone());
        Ok(())
    }

    /// Returns the child's key.
    pub fn joined(&mut self, child: RunId, ended: Ended) -> Result<String, Unreadable> {
        let key = self.open.remove(&child).ok_or(Unreadable)?;
        self.known.get_mut(&key).ok_or(Unreadable)?.ended = Some(ended);
        Ok(key)
    }

    pub fn abandoned(&mut self, child: RunId) {
        self.open.remove(&child).and_then(|key| self.known.remove(&key));
    }

    pub fn has(&self, key: &str) -> bool {
        self.known.contains_key(key)
    }
}

/// What tells one request for a child from another. The definition does not: it may have been edited.
fn asked(target: Option<&str>, Submitted { text, task, .. }: &Submitted) -> Digest {
    Digest::leaf(&serde_json::to_vec(&(target, text, task)).unwrap_or_default())
}

impl State {
    /// The key of the child that the `nth` open call asks for as its `number`th.
    fn child_key(&self, nth: usize, number: u32) -> String {
        format!("call{}.{number}", self.calls_answered + nth + 1)
    }

    pub fn would_spawn(&self, key: &str) -> bool {
        let by_call = |nth| key.rsplit_once('.').is_some_and(|(call, _)| self.child_key(nth, 0) == format!("{call}.0"));
        self.ready_steps().iter().any(|(ready, _)| ready == key) || (0..self.running()).any(by_call)
    }
}

impl Gate {
    /// Starts the `number`th child of the `nth` open call, unless the journal has it already. Returns its key.
    pub async fn spawn(&mut self, perimeter: &Arc<Perimeter>, nth: usize, number: u32, mut child: Child) -> Result<String, Halt> {
        let key = self.state.child_key(nth, number);
        match self.state.children.known.get(&key) {
            Some(known) if known.asked == asked(child.target.as_deref(), &child.submitted) => {}
            Some(_) => return Err(Halt::failed(Reason::Nondeterministic)),
            None => {
                child.label.join(&self.state.open.get(nth).ok_or(Unreadable)?.label);
                // What the call learnt from its other children may be in the input, in any disguise.
                let earlier = (0..number).filter_map(|number| self.outcome(&self.state.child_key(nth, number)));
                earlier.for_each(|ended| child.label.join(&ended.label.fixed()));
                self.spawn_all(perimeter, vec![(key.clone(), child)]).await?;
            }
        }
        Ok(key)
    }

    pub(crate) async fn spawn_all(&mut self, perimeter: &Perimeter, children: Vec<(String, Child)>) -> Result<(), Halt> {
        let budget = self.state.caps(&perimeter.policy.rules);
        let drafts = children.into_iter().enumerate().map(|(nth, (key, mut child))| {
            // Only a run that counts tokens limits its replies, and so reserves all that it may use.
            let tokens = &mut child.submitted.agent.budget.tokens;
            *tokens = tokens.iter().copied().chain(budget.tokens).min();
            self.journal.spawning(nth, key, child, budget)
        });
        let drafts = drafts.collect::<Result<_, _>>()?;
        self.commit_all(drafts).await.map(drop)
    }

    /// The children whose outcomes have not been taken in.
    pub fn open_children(&self) -> Vec<RunId> {
        self.state.children.open.keys().copied().collect()
    }

    /// Takes in outcomes. They are committed with the next decision.
    pub async fn join(&mut self, outcomes: Vec<Outcome>) -> Result<(), Halt> {
        for outcome in outcomes {
            if self.state.children.open.contains_key(&outcome.child) {
                let (event, payload) = joining(outcome)?;
                self.defer(event, payload).await?;
            }
        }
        Ok(())
    }

    pub fn outcome(&self, key: &str) -> Option<&Ended> {
        self.state.children.known.get(key)?.ended.as_ref()
    }

    /// Cancels the children that calls which have returned left behind.
    pub async fn abandon_children(&mut self) -> Result<(), Halt> {
        for child in self.open_children() {
            self.defer(Event::Abandoned { child }, None).await?;
        }
        Ok(())
    }
}
