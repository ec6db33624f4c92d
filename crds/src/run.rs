use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Class, Invalid, JsonObject, Status, StepStatus, Target, TimeSpan, validation::Checker};

/// The longest message of a Run object, in characters. Longer text belongs in a folder.
pub const MAX_RUN_MESSAGE: usize = 262_144;

/// What to run. Only `cancel` can be changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "aedile.dev", version = "v1alpha1", kind = "Run", namespaced, status = "RunStatus")]
#[kube(doc = "One execution of an Agent or Workflow. Deleting it before it has finished cancels it.")]
#[kube(derive = "PartialEq", category = "aedile", shortname = "aerun")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": (unchanged(&["agent", "message", "workflow", "inputs", "class", "ttlAfterFinished"])),
        "message": "only cancel can be changed: make another Run",
    },
    {
        "rule": "self.?cancel.orValue(false) || !oldSelf.?cancel.orValue(false)",
        "message": "a cancellation cannot be taken back",
    },
    {
        "rule": "has(self.workflow) ? !has(self.agent) && !has(self.message) \
                 : has(self.agent) && has(self.message) && !has(self.inputs)",
        "message": "set agent with message, or workflow with its inputs",
    },
]))]
pub struct RunSpec {
    /// The name of an Agent in this namespace.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// What the agent is asked. It is stored in etcd, so send sensitive text with the CLI or in a folder.
    #[schemars(length(min = 1, max = MAX_RUN_MESSAGE))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The name of a Workflow in this namespace, in place of agent.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// The workflow's inputs. They are stored in etcd, like a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<JsonObject>,
    /// The class that the run starts at, if that is above the policy's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// Set it to true to cancel the run and keep the object. It cannot be unset.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub cancel: bool,
    /// Delete this object that long after the run has finished, such as 1h. The ledger keeps the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_after_finished: Option<TimeSpan>,
}

impl RunSpec {
    pub fn validate(&self) -> Result<(), Vec<Invalid>> {
        Checker::spec(|at| {
            at.exactly_one(&[("agent", self.agent.is_some()), ("workflow", self.workflow.is_some())]);
            at.optional("agent", &self.agent, |name, at| at.object_name("", name));
            at.optional("workflow", &self.workflow, |name, at| at.object_name("", name));
            match (&self.message, &self.agent) {
                (Some(message), Some(_)) => at.text("message", message, MAX_RUN_MESSAGE),
                (None, Some(_)) => at.refuse("message", "is required with agent"),
                (Some(_), None) => at.refuse("message", "is for an agent; a workflow takes inputs"),
                (None, None) => {}
            }
            let is_misplaced = self.inputs.is_some() && self.workflow.is_none();
            at.require("inputs", !is_misplaced, "are for a workflow; an agent takes a message");
        })
    }

    pub fn target(&self) -> Target<'_> {
        let agent = Target::Agent(self.agent.as_deref().unwrap_or_default());
        self.workflow.as_deref().map_or(agent, Target::Workflow)
    }

    /// The message, or a workflow's inputs as JSON.
    pub fn text(&self) -> String {
        self.message.clone().unwrap_or_else(|| json!(self.inputs.clone().unwrap_or_default()).to_string())
    }
}

/// A rule that none of these optional fields is added, removed or edited.
fn unchanged(fields: &[&str]) -> String {
    let same = |field| {
        format!(
            "(has(self.{field}) ? has(oldSelf.{field}) && self.{field} == oldSelf.{field} : !has(oldSelf.{field}))"
        )
    };
    fields.iter().map(same).collect::<Vec<_>>().join(" && ")
}

/// The state of a Run, mirrored from the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    #[serde(flatten)]
    pub common: Status,
    /// Where the run stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The run's id in the ledger, as `aedile logs` and `aedile why` take it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The highest class of the material that the run has seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// The number of model calls so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps: Option<u32>,
    /// The number of tool calls so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<u32>,
    /// The number of tool calls that the gate refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusals: Option<u32>,
    /// Where each step of a workflow stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workflow_steps: Vec<StepStatus>,
    /// The answer, if the run's class is at most the policy's statusMaxClass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// When the operator saw the run finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
}

impl AsRef<Status> for RunStatus {
    fn as_ref(&self) -> &Status {
        &self.common
    }
}

/// Where a run stands.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Queued,
    Waiting,
    Held,
    Succeeded,
    Failed,
    Cancelled,
}

impl Phase {
    pub const ALL: [Self; 8] = [
        Self::Pending,
        Self::Running,
        Self::Queued,
        Self::Waiting,
        Self::Held,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
    ];

    /// Whether the run has ended for good.
    pub const fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Queued => "Queued",
            Self::Waiting => "Waiting",
            Self::Held => "Held",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Cancelled => "Cancelled",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
