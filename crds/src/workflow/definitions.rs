//! What a run runs, and the copy of it that a workflow's run keeps.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{AgentSpec, WorkflowSpec};

const WORKFLOW_PREFIX: &str = "workflow/";

/// What a run runs. It is written `NAME` for an agent and `workflow/NAME` for a workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target<'a> {
    Agent(&'a str),
    Workflow(&'a str),
}

impl<'a> Target<'a> {
    pub fn parse(text: &'a str) -> Self {
        text.strip_prefix(WORKFLOW_PREFIX).map_or(Self::Agent(text), Self::Workflow)
    }

    pub const fn name(self) -> &'a str {
        let (Self::Agent(name) | Self::Workflow(name)) = self;
        name
    }

    pub const fn kind(self) -> &'static str {
        match self {
            Self::Agent(_) => "Agent",
            Self::Workflow(_) => "Workflow",
        }
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(name) => f.write_str(name),
            Self::Workflow(name) => write!(f, "{WORKFLOW_PREFIX}{name}"),
        }
    }
}

/// A workflow with every agent and workflow that it runs, however deep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    /// The name of the workflow itself, which is among `workflows`.
    pub root: String,
    pub workflows: BTreeMap<String, WorkflowSpec>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub agents: BTreeMap<String, AgentSpec>,
    /// How many workflows' runs its run is under.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub depth: usize,
}

impl Definitions {
    /// Copies what the workflow `root` needs. The error is the first thing that is missing.
    pub fn gather<'a>(
        root: &'a str,
        workflows: &'a BTreeMap<String, WorkflowSpec>,
        agents: &BTreeMap<String, AgentSpec>,
    ) -> Result<Self, Target<'a>> {
        let mut gathered = Self { root: root.to_owned(), ..Self::default() };
        let mut pending = vec![Target::Workflow(root)];
        while let Some(target) = pending.pop() {
            match target {
                Target::Agent(name) if !gathered.agents.contains_key(name) => {
                    gathered.agents.insert(name.to_owned(), agents.get(name).ok_or(target)?.clone());
                }
                Target::Workflow(name) if !gathered.workflows.contains_key(name) => {
                    let spec = workflows.get(name).ok_or(target)?;
                    pending.extend(spec.targets());
                    gathered.workflows.insert(name.to_owned(), spec.clone());
                }
                _ => {}
            }
        }
        Ok(gathered)
    }

    pub fn spec(&self) -> Option<&WorkflowSpec> {
        self.workflows.get(&self.root)
    }
}
