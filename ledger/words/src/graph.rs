//! The steps of a workflow or a plan, and which waits for which.

use aedile_crds::{Phase, StepState, StepStatus, WorkflowSpec};
use aedile_engine::{Plan, Planning};
use aedile_ledger::{
    Event, RunId,
    api::{Logged, RunView},
};
use aedile_workflows::Graph;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Vertex {
    name: String,
    /// The steps that it waits for, by their index.
    needs: Vec<usize>,
    state: StepState,
    /// Of a step with `forEach`: how many items it has.
    items: u32,
    /// How many of them have ended.
    ended: u32,
    /// The run that carries a plan's step out.
    #[schemars(with = "Option<String>")]
    pub run: Option<RunId>,
}

impl Vertex {
    fn unstarted(name: String, needs: Vec<usize>, of: &RunView) -> Self {
        let state = if of.phase.is_finished() { StepState::Skipped } else { StepState::Pending };
        Self { name, needs, state, items: 0, ended: 0, run: None }
    }

    /// Takes the state of its [`run`](Self::run).
    pub fn follow(&mut self, phase: Phase) {
        self.state = match phase {
            Phase::Pending | Phase::Running => StepState::Running,
            Phase::Queued | Phase::Waiting | Phase::Held => StepState::Waiting,
            Phase::Succeeded => StepState::Succeeded,
            Phase::Failed => StepState::Failed,
            Phase::Cancelled => StepState::Cancelled,
        };
    }
}

pub fn of_workflow(spec: &WorkflowSpec, run: &RunView) -> Vec<Vertex> {
    let steps = Graph::compile(spec).map(|graph| graph.steps).unwrap_or_default();
    let vertices = steps.into_iter().map(|step| {
        let vertex = Vertex::unstarted(step.spec.name, step.waits_for.into_iter().collect(), run);
        match run.progress.iter().find(|status| status.name == vertex.name) {
            Some(&StepStatus { state, items, succeeded, failed, .. }) => {
                let cut_short = run.phase.is_finished() && !state.is_finished();
                let state = if cut_short { StepState::Cancelled } else { state };
                Vertex { state, items, ended: succeeded + failed, ..vertex }
            }
            None => vertex,
        }
    });
    vertices.collect()
}

/// The latest plan among entries that have their payloads. A model wrote it, so it is material.
pub fn of_plan(journal: &[Logged], run: &RunView) -> Vec<Vertex> {
    let (mut vertices, mut from_model) = (Vec::new(), false);
    for Logged { entry, payload, .. } in journal {
        let plan = || Plan::read(Planning::Always, &payload.as_ref()?.text()?, 0).ok();
        match &entry.event {
            Event::Result { .. } if from_model && let Some(plan) = plan() => {
                let vertex = |(number, (task, needs)): (usize, (&str, &[usize]))| {
                    Vertex::unstarted(
                        format!("{number}. {task}"),
                        needs.iter().map(|at| at - 1).collect(),
                        run,
                    )
                };
                vertices = (1..).zip(plan.steps()).map(vertex).collect();
            }
            // The key of a plan's step ends in its number.
            Event::Spawned(spawn) if let Some((_, number)) = spawn.key.rsplit_once('.') => {
                let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
                if let Some(vertex) = index.and_then(|index| vertices.get_mut(index)) {
                    vertex.run = Some(spawn.child);
                }
            }
            _ => {}
        }
        from_model = matches!(entry.event, Event::Inference { .. });
    }
    vertices
}
