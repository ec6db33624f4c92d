//! What the SDK says, and the child run that each of its calls becomes.

use std::collections::BTreeMap;

use aedile_crds::{AgentSpec, Definitions, JsonObject, Output, StepState, Target};
use aedile_ledger::entry::{Spawn, Submitted, Task};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::workflow::child::nested;

/// All that the code did between one answer and its need for the next.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub(super) calls: Vec<Call>,
    pub(super) steps: BTreeMap<String, StepState>,
    pub(super) end: Option<End>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum End {
    Output(Value),
    Error(String),
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub step: String,
    pub request: Request,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) enum Request {
    Llm { prompt: String, system: String, schema: Option<JsonObject> },
    Agent { name: String, message: String },
    Workflow { name: String, inputs: Map<String, Value> },
    Ask { question: String, choices: Vec<String> },
}

impl Call {
    /// The call that a `spawned` entry was made for.
    pub fn recorded(spawn: &Spawn, Submitted { text, agent, task, .. }: Submitted) -> Option<Self> {
        let request = match (spawn.target.as_deref().map(Target::parse), task) {
            (Some(Target::Agent(name)), _) => Request::Agent { name: name.to_owned(), message: text },
            (Some(Target::Workflow(name)), _) => {
                Request::Workflow { name: name.to_owned(), inputs: serde_json::from_str(&text).ok()? }
            }
            (None, Some(Task::Ask { choices, .. })) => Request::Ask { question: text, choices },
            (None, _) => Request::Llm {
                prompt: text,
                system: agent.mission,
                schema: agent.output.map(|output| output.schema),
            },
        };
        Some(Self { step: spawn.key.split_once('[')?.0.to_owned(), request })
    }

    pub fn target(&self) -> Option<Target<'_>> {
        match &self.request {
            Request::Agent { name, .. } => Some(Target::Agent(name)),
            Request::Workflow { name, .. } => Some(Target::Workflow(name)),
            Request::Llm { .. } | Request::Ask { .. } => None,
        }
    }

    /// `known` has the catalog's definition of its target, if there is one.
    pub fn submitted(
        self,
        parent: &Definitions,
        known: &BTreeMap<String, Submitted>,
    ) -> Result<Submitted, String> {
        let find = |target: Target| {
            let missing = || format!("there is no {} {:?} in this namespace", target.kind(), target.name());
            known.get(&target.to_string()).cloned().ok_or_else(missing)
        };
        let mut submitted = self.target().map(find).transpose()?.unwrap_or_default();
        submitted.text = match self.request {
            Request::Llm { prompt, system, schema } => {
                let output = schema.map(|schema| Output { schema });
                submitted.agent = AgentSpec { mission: system, output, ..AgentSpec::default() };
                prompt
            }
            Request::Agent { message, .. } => message,
            Request::Workflow { inputs, .. } => {
                submitted.workflow = submitted.workflow.map(|child| nested(parent, child)).transpose()?;
                Value::Object(inputs).to_string()
            }
            Request::Ask { question, choices } => {
                submitted.task = Some(Task::Ask { choices, deadline_ms: None });
                question
            }
        };
        Ok(submitted)
    }

    /// The call as its author wrote it, less its arguments.
    pub fn describe(&self) -> String {
        let function = match &self.request {
            Request::Llm { .. } => "ctx.llm.complete".to_owned(),
            Request::Agent { name, .. } => format!("ctx.agents.run({name:?})"),
            Request::Workflow { name, .. } => format!("ctx.workflows.run({name:?})"),
            Request::Ask { .. } => "ctx.user.ask".to_owned(),
        };
        format!("{function} in step {}", self.step)
    }
}
