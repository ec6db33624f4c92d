//! The runs that a run starts, and their outcomes.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use aedile_crds::{Phase, TimeSpan};
use aedile_engine::{Next, cut};
use aedile_ledger::{
    Event, Payload, Reason, RunId,
    api::Outcome,
    entry::{Spawn, Submitted},
};
use aedile_policies::{Caps, Label, Rules};
use serde::{Deserialize, Serialize};

use crate::{
    Gate, Halt, Perimeter, ToolOutcome, budget,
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

impl Child {
    /// Keeps its budget within the tokens and the time that its parent has `left`. The ledger refuses a call once
    /// the shared budget is spent, but only a call's own run can limit its reply, or end it when the time is up.
    pub(crate) fn narrow(&mut self, left: Caps, rules: &Rules) {
        let Submitted { agent, workflow, .. } = &mut self.submitted;
        let (narrowed, budget) =
            match workflow.as_mut().and_then(|nested| nested.workflows.get_mut(&nested.root)) {
                Some(spec) => (Caps::from(spec.budget).within(left), &mut spec.budget),
                None => (budget::caps(agent, rules).within(left), &mut agent.budget),
            };
        if left.tokens.is_some() {
            budget.tokens = narrowed.tokens;
        }
        if left.wall_clock_ms.is_some() {
            budget.wall_clock = narrowed.wall_clock_ms.map(|left| TimeSpan(Duration::from_millis(left)));
        }
    }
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
    /// With their outcomes, once they have ended.
    known: HashMap<String, Option<Ended>>,
    open: BTreeMap<RunId, String>,
}

impl Children {
    pub fn spawned(&mut self, spawn: &Spawn) {
        self.known.insert(spawn.key.clone(), None);
        self.open.insert(spawn.child, spawn.key.clone());
    }

    /// Returns the child's key.
    pub fn joined(&mut self, child: RunId, ended: Ended) -> Result<String, Unreadable> {
        let key = self.open.remove(&child).ok_or(Unreadable)?;
        self.known.insert(key.clone(), Some(ended));
        Ok(key)
    }

    pub fn abandoned(&mut self, child: RunId) {
        self.open.remove(&child);
    }

    pub fn has(&self, key: &str) -> bool {
        self.known.contains_key(key)
    }
}

impl State {
    /// The key of the child that the `nth` running call may start.
    fn child_key(&self, nth: usize) -> String {
        format!("call{}", self.calls_answered + nth + 1)
    }

    pub fn awaits_approved_child(&self) -> bool {
        self.open.front().is_some_and(|open| open.approved) && self.children.has(&self.child_key(0))
    }

    pub fn would_spawn(&self, key: &str) -> bool {
        self.ready_steps().iter().any(|(ready, _)| ready == key)
            || (0..self.running()).any(|nth| self.child_key(nth) == key)
    }
}

impl Gate {
    /// Starts a child for each of these running calls, unless it started one before the run last stopped.
    pub async fn delegate(&mut self, perimeter: &Perimeter, calls: Vec<(usize, Child)>) -> Result<(), Halt> {
        let mut children = Vec::new();
        for (nth, mut child) in calls {
            child.label.join(&self.state.open.get(nth).ok_or(Unreadable)?.label);
            // A call that was written from a brief, or from redacted text, can be below it.
            child.label.join(&self.state.floor);
            children.push((self.state.child_key(nth), child));
        }
        self.spawn_all(perimeter, children).await
    }

    /// Whether the call at hand was approved and has started its child. To begin it again would ask again.
    pub fn awaits_approved_child(&self) -> bool {
        self.state.awaits_approved_child()
    }

    /// The result of the first running call, if it started a child and that has ended.
    pub fn delegated(&self) -> Option<ToolOutcome> {
        let ended = self.state.children.known.get(&self.state.child_key(0))?.as_ref()?;
        Some(match ended.answer() {
            Ok(answer) => ToolOutcome::ok(answer, ended.label.fixed()),
            Err(why) => ToolOutcome::error(format!("The agent gave no answer: {why}"), ended.label.fixed()),
        })
    }

    pub(crate) async fn spawn_all(
        &mut self,
        perimeter: &Perimeter,
        mut children: Vec<(String, Child)>,
    ) -> Result<(), Halt> {
        children.retain(|(key, _)| !self.state.children.has(key));
        if children.is_empty() {
            return Ok(());
        }
        let rules = &perimeter.policy.rules;
        let (budget, time_left) = (self.state.caps(rules), self.time_left(perimeter)?);
        let left = Caps {
            tokens: budget.tokens,
            wall_clock_ms: time_left.as_millis().try_into().ok(),
            ..Caps::default()
        };
        let drafts = children.into_iter().enumerate().map(|(nth, (key, mut child))| {
            child.narrow(left, rules);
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
    pub async fn join(&mut self, perimeter: &Perimeter, outcomes: Vec<Outcome>) -> Result<(), Halt> {
        for mut outcome in outcomes {
            if self.state.children.open.contains_key(&outcome.child) {
                // A called agent's answer is cut later, as the result of its call.
                if let (Next::CarryOut(_), Some(text)) = (self.state.conversation.next(), &mut outcome.text) {
                    cut(text, self.result_limit(&perimeter.policy.rules, &outcome.label));
                }
                let (event, payload) = joining(outcome)?;
                self.defer(event, payload).await?;
            }
        }
        Ok(())
    }

    /// Cancels the children of calls that were refused when they began again.
    pub async fn abandon_children(&mut self) -> Result<(), Halt> {
        for child in self.open_children() {
            self.defer(Event::Abandoned { child }, None).await?;
        }
        Ok(())
    }
}
