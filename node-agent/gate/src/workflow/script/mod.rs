//! The gate of a Python workflow's run.
//!
//! The code takes one answer at a time and then says what it wants next, in a [`Turn`]. Each call is a child
//! run. The journal therefore holds the whole conversation, and a new process is brought to where the last
//! one was by giving it the recorded answers and checking its calls against the recorded ones.

mod call;
mod state;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use aedile_crds::{Definitions, Phase, StepState, StepStatus};
use aedile_ledger::{
    Entry, Event, Payload, Reason,
    api::{Children, Claim},
    entry::Submitted,
};
use aedile_workflows::as_text;
pub use call::Turn;
use serde_json::Value;

use self::{
    call::{Call, End},
    state::State,
};
use super::{Awaited, books::Books, parent::Parent};
use crate::{Child, Ending, Halt, Perimeter, Recorder, journal::Journal, state::Unreadable};

const AT_ONCE: usize = 256;
const MAX_CALLS: usize = 100_000;

pub struct ScriptGate {
    state: State,
    books: Books,
    process: Process,
}

/// How far the present process has come.
#[derive(Default)]
struct Process {
    /// How many of the journal's calls it has made, and how many of its answers it has had.
    made: usize,
    answered: usize,
    /// Its calls that are not in the journal yet.
    waiting: VecDeque<Call>,
    /// In the order of their declaration.
    steps: Vec<(String, StepState)>,
    end: Option<End>,
}

impl ScriptGate {
    /// Rebuilds a claimed run. One that cannot be read is held, and gets no gate.
    pub async fn open(claim: Claim, recorder: Arc<Recorder>) -> Result<Option<Self>, Halt> {
        Ok(Journal::open(claim, recorder, State::fold).await?.map(|(journal, state)| {
            let books = Books::new(journal, &state.definitions);
            Self { state, books, process: Process::default() }
        }))
    }

    pub fn definitions(&self) -> &Definitions {
        &self.state.definitions
    }

    /// As they were submitted.
    pub fn inputs(&self) -> &str {
        &self.state.inputs
    }

    /// A new process starts, of a workflow that declares these steps.
    pub fn rewind(&mut self, steps: &[String]) {
        let steps = steps.iter().map(|name| (name.clone(), StepState::Pending)).collect();
        self.process = Process { steps, ..Process::default() };
    }

    /// Takes in a turn, and returns the answer that the process is to have next, if one has come.
    pub fn hear(&mut self, turn: Option<Turn>) -> Result<Option<Value>, (Reason, String)> {
        turn.map(|turn| self.take(turn)).transpose()?;
        let Process { made, answered, end, .. } = &mut self.process;
        match self.state.answer(*answered).filter(|(call, _)| end.is_none() && call < made) {
            Some((_, answer)) => {
                *answered += 1;
                Ok(Some(answer))
            }
            None if *made < self.state.calls.len() => {
                let now = match end {
                    Some(End::Error(error)) => format!("failed with {error}"),
                    Some(End::Output(_)) => "returned".to_owned(),
                    None => "did not make it".to_owned(),
                };
                Err(self.diverged(&now))
            }
            None => Ok(None),
        }
    }

    fn take(&mut self, Turn { calls, steps, end }: Turn) -> Result<(), (Reason, String)> {
        let declared = |name: &String| self.process.steps.iter().any(|(step, _)| step == name);
        if !steps.keys().chain(calls.iter().map(|call| &call.step)).all(declared) {
            return Err((
                Reason::InvalidWorkflow,
                "the code used a step that its manifest does not declare".into(),
            ));
        }
        for (name, state) in &mut self.process.steps {
            *state = steps.get(name).copied().unwrap_or(*state);
        }
        for call in calls {
            match self.state.calls.get(self.process.made) {
                Some(recorded) if *recorded == call => self.process.made += 1,
                Some(recorded) if recorded.describe() == call.describe() => {
                    return Err(self.diverged("gave it other arguments"));
                }
                Some(_) => return Err(self.diverged(&format!("called {}", call.describe()))),
                None => self.process.waiting.push_back(call),
            }
        }
        if self.process.made + self.process.waiting.len() > MAX_CALLS {
            return Err((Reason::InvalidWorkflow, format!("a workflow makes at most {MAX_CALLS} calls")));
        }
        self.process.end = end;
        Ok(())
    }

    fn diverged(&self, now: &str) -> (Reason, String) {
        let (number, recorded) = (self.process.made + 1, self.state.calls[self.process.made].describe());
        let advice = "A workflow must make the same calls when it is given the same answers";
        (
            Reason::Nondeterministic,
            format!("call {number} was {recorded}, and this time the code {now}. {advice}"),
        )
    }

    /// The agents and workflows whose definitions [`advance`](Self::advance) needs.
    pub fn targets(&self) -> Vec<String> {
        let starting = self.process.waiting.iter().take(AT_ONCE.saturating_sub(self.state.open.len()));
        let mut targets: Vec<_> = starting.filter_map(Call::target).collect();
        targets.sort_unstable();
        targets.dedup();
        targets.iter().map(ToString::to_string).collect()
    }

    /// Does what the process has asked for, and commits it. None, if that was to end the run with its answer.
    pub async fn advance(
        &mut self,
        known: &BTreeMap<String, Submitted>,
        perimeter: &Arc<Perimeter>,
    ) -> Result<Option<Awaited>, Halt> {
        let label = self.state.label(perimeter);
        match self.process.end.take() {
            Some(End::Error(error)) => return Err(self.fail(Reason::StepFailed, error, perimeter).await),
            Some(End::Output(output)) => {
                self.settle(StepState::Pending, StepState::Skipped);
                self.report(perimeter).await?;
                let text = if self.state.is_nested { output.to_string() } else { as_text(output) };
                return self.books.succeed(text, &label, perimeter).await.map(|()| None);
            }
            None => {}
        }
        while self.state.open.len() < AT_ONCE
            && let Some(call) = self.process.waiting.pop_front()
        {
            let (key, target) =
                (format!("{}[{}]", call.step, self.process.made), call.target().map(|it| it.to_string()));
            let submitted = match call.submitted(&self.state.definitions, known) {
                Ok(submitted) => submitted,
                Err(why) => return Err(self.fail(Reason::InvalidWorkflow, why, perimeter).await),
            };
            let (event, payload) =
                self.books.spawning(key, Child { target, label: label.clone(), submitted }, perimeter)?;
            self.record(event, payload).await?;
            self.process.made += 1;
        }
        if self.state.open.is_empty() {
            return Err(self
                .fail(Reason::InvalidWorkflow, "the code waits for no call".into(), perimeter)
                .await);
        }
        self.report(perimeter).await?;
        self.books.awaiting(self.state.open.keys().copied().collect(), None, perimeter).await.map(Some)
    }

    /// Takes in the children that have ended. It is committed with the next [`advance`](Self::advance).
    pub async fn join(&mut self, children: Children, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        self.take_in(children, perimeter).await
    }

    /// `why` may quote anything that the code has seen, so the run ends at the class of it all.
    pub async fn fail(&mut self, reason: Reason, why: String, perimeter: &Arc<Perimeter>) -> Halt {
        self.state.said(&why, perimeter);
        self.state.label(perimeter);
        self.settle(StepState::Running, StepState::Failed);
        let ending = Halt::End(Ending::new(Phase::Failed, reason).because(why));
        self.report(perimeter).await.err().unwrap_or(ending)
    }

    pub async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        self.books.stop(ending, self.state.recorded().class()).await
    }

    pub async fn flush(&mut self) -> Result<(), Halt> {
        self.books.flush().await
    }

    fn settle(&mut self, from: StepState, to: StepState) {
        self.process.steps.iter_mut().filter(|(_, state)| *state == from).for_each(|(_, state)| *state = to);
    }

    /// Records the state of each step that has changed.
    async fn report(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let State { open, calls, reported, .. } = &self.state;
        let asks = |step: &String| {
            open.values().any(|call| self.state.is_question(*call) && calls[*call].step == *step)
        };
        let states = self.process.steps.iter().map(|(name, state)| {
            (name, if *state == StepState::Running && asks(name) { StepState::Waiting } else { *state })
        });
        let changed: Vec<_> = (states.filter(|(name, state)| reported.get(*name) != Some(state)))
            .map(|(name, state)| StepStatus { name: name.clone(), state, ..StepStatus::default() })
            .collect();
        for step in changed {
            let label = self.state.label(perimeter);
            self.record(Event::Progress { step, label }, None).await?;
        }
        Ok(())
    }
}

impl Parent for ScriptGate {
    fn books(&mut self) -> &mut Books {
        &mut self.books
    }

    fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        self.state.apply(entry, payload)
    }

    async fn fail(&mut self, reason: Reason, why: String, perimeter: &Arc<Perimeter>) -> Halt {
        ScriptGate::fail(self, reason, why, perimeter).await
    }
}
