use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MAX_STEPS, Target};
use crate::{MAX_RUN_MESSAGE, TimeSpan, validation::Checker};

const MAX_PARALLELISM: u32 = 256;
const MAX_RETRIES: u32 = 10;
const MAX_CHOICES: usize = 32;

/// One step. It has exactly one of agent, workflow, tool and ask.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkflowStep {
    /// Later steps read its result as steps.NAME.output, or as steps['NAME'].output if it has a dash.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Steps to wait for, besides those that its expressions mention.
    #[schemars(length(max = MAX_STEPS))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// An expression. If it is false the step is skipped, and its output is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// A list, or an expression that gives one. The step runs for each item, and its output is a list.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_each: Option<Value>,
    /// How many items run at once. The default is 8.
    #[schemars(range(min = 1, max = MAX_PARALLELISM))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<u32>,
    /// How many times a failed item is started again, from its beginning.
    #[schemars(range(max = MAX_RETRIES))]
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub retries: u32,
    /// The pause before the first retry. It doubles for each later one. The default is 1s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_delay: Option<TimeSpan>,
    /// How long one attempt may take, waiting included, before it is cancelled and counts as failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<TimeSpan>,
    /// Go on when an item has failed. Its output is null, and steps.NAME.errors says why.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub continue_on_error: bool,
    /// The Agent to run. The output is its answer, as a value if it has an output schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// What the agent is asked.
    #[schemars(length(min = 1, max = MAX_RUN_MESSAGE))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The Workflow to run. Workflows nest three deep, counting the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// That workflow's inputs, or an expression that gives them.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Value>,
    /// The tool to call, with no model. The output is the text of its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// That tool's arguments, or an expression that gives them.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// A question for a person. The output is the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask: Option<Question>,
}

/// A question for a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// What the person is asked.
    #[schemars(length(min = 1, max = MAX_RUN_MESSAGE))]
    pub question: String,
    /// The answers that are accepted. Omitted, any text.
    #[schemars(length(max = MAX_CHOICES))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

/// Where one step of a workflow's run stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepStatus {
    /// The step's name.
    pub name: String,
    /// Where it stands.
    pub state: StepState,
    /// The number of its items, if it has forEach.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub items: u32,
    /// How many of them have succeeded.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub succeeded: u32,
    /// How many of them have failed for good.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub failed: u32,
}

/// Where a step stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StepState {
    #[default]
    Pending,
    Running,
    Waiting,
    Skipped,
    Succeeded,
    Failed,
    Cancelled,
}

impl StepState {
    pub const fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Waiting)
    }
}

impl WorkflowStep {
    /// The agent or workflow that it runs, if it runs one.
    pub fn target(&self) -> Option<Target<'_>> {
        self.agent.as_deref().map(Target::Agent).or(self.workflow.as_deref().map(Target::Workflow))
    }

    pub(super) fn check(&self, at: &mut Checker) {
        at.label_name("name", &self.name);
        let (agent, workflow, tool) = (self.agent.is_some(), self.workflow.is_some(), self.tool.is_some());
        at.exactly_one(&[
            ("agent", agent),
            ("workflow", workflow),
            ("tool", tool),
            ("ask", self.ask.is_some()),
        ]);
        at.optional("agent", &self.agent, |name, at| at.object_name("", name));
        at.optional("workflow", &self.workflow, |name, at| at.object_name("", name));
        at.optional("tool", &self.tool, |name, at| {
            at.text("", name, 256);
            at.require("", !name.contains('*'), "must name one tool, not a pattern");
        });
        at.optional("message", &self.message, |text, at| at.text("", text, MAX_RUN_MESSAGE));
        at.require("message", self.message.is_some() || !agent, "is required with agent");
        for (field, is_set, owner, has_owner) in [
            ("message", self.message.is_some(), "agent", agent),
            ("inputs", self.inputs.is_some(), "workflow", workflow),
            ("arguments", self.arguments.is_some(), "tool", tool),
            ("parallelism", self.parallelism.is_some(), "forEach", self.for_each.is_some()),
            ("retryDelay", self.retry_delay.is_some(), "retries", self.retries > 0),
        ] {
            at.require(field, has_owner || !is_set, &format!("has no effect without {owner}"));
        }
        at.optional("ask", &self.ask, |ask, at| {
            at.text("question", &ask.question, MAX_RUN_MESSAGE);
            at.each("choices", &ask.choices, MAX_CHOICES, |choice, at| at.text("", choice, 256));
        });
        let in_range = self.parallelism.is_none_or(|items| (1..=MAX_PARALLELISM).contains(&items));
        at.require("parallelism", in_range, &format!("must be between 1 and {MAX_PARALLELISM}"));
        at.require("retries", self.retries <= MAX_RETRIES, &format!("may be at most {MAX_RETRIES}"));
        at.span("timeout", self.timeout);
    }
}
