mod definitions;
mod step;

pub use definitions::{Definitions, Target};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use step::{Question, StepState, StepStatus, WorkflowStep};

use crate::{
    AgentSpec, Budget, Consent, FolderGrant, Invalid, JsonObject, PackageRef, Schedule, Status,
    validation::Checker,
};

const MAX_STEPS: usize = 256;

/// The steps, and what goes in and comes out. In text, ${...} is a CEL expression.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "aedile.dev", version = "v1alpha1", kind = "Workflow", namespaced, status = "Status")]
#[kube(doc = "Declared steps over agents, tools, people and other workflows. A Workflow costs no pod.")]
#[kube(derive = "PartialEq", category = "aedile", shortname = "aeworkflow")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkflowSpec {
    /// What the workflow does, for people and for the apps that it is exposed to.
    #[schemars(length(max = 1024))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A JSON Schema of type object, which a run's inputs must match. Its defaults are filled in.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub inputs: JsonObject,
    /// A step waits for the steps that it mentions or lists in needs. The rest run at once.
    #[schemars(length(max = MAX_STEPS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<WorkflowStep>,
    /// A Python package that has the workflow, in place of steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageRef>,
    /// The run's answer: any value, with expressions in its text. Omitted, the last step's output.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The policy's folders that tool steps may use. An agent step has its agent's.
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<FolderGrant>,
    /// The families of tools that tool steps run without asking a person.
    #[schemars(length(max = 8))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consents: Vec<Consent>,
    /// The most that one run and all the runs under it may spend together. The policy's limits apply too.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub budget: Budget,
    /// When to start a run unasked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
    /// Whether apps may call it through the gateway and over MCP.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub exposed: bool,
}

impl WorkflowSpec {
    /// Expressions, the order of the steps and the schema of the inputs are for `aedile-workflows` to check.
    pub fn validate(&self) -> Result<(), Vec<Invalid>> {
        Checker::spec(|at| {
            at.exactly_one(&[("steps", !self.steps.is_empty()), ("package", self.package.is_some())]);
            at.unique("steps", "name", self.steps.iter().map(|step| &step.name));
            at.each("steps", &self.steps, MAX_STEPS, WorkflowStep::check);
            at.optional("package", &self.package, PackageRef::check);
            let is_returned = self.package.is_some() && self.output.is_some();
            at.require("output", !is_returned, "a package's workflow returns its own output");
            FolderGrant::check_all(&self.folders, at);
            at.within("budget", |at| self.budget.check(at));
            at.optional("schedule", &self.schedule, Schedule::check);
        })
    }

    /// The agent that a tool step runs as.
    pub fn tool_user(&self, tool: &str) -> AgentSpec {
        let (folders, consents) = (self.folders.clone(), self.consents.clone());
        AgentSpec { tools: vec![tool.to_owned()], folders, consents, ..AgentSpec::default() }
    }

    /// The agents and workflows that its own steps run.
    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> {
        self.steps.iter().filter_map(WorkflowStep::target)
    }
}
