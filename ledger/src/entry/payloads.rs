//! The payloads that the ledger itself writes or reads.

use aedile_crds::{AgentSpec, Definitions};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The payload of a `submitted` entry, and of a `spawned`. Later edits of what it holds do not reach the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submitted {
    /// The caller's message, or a workflow's inputs as a JSON object.
    pub text: String,
    /// Empty for a workflow.
    pub agent: AgentSpec,
    /// What a child does in place of a conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    /// The turns of a chat before this one, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Turn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<Definitions>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Task {
    /// One tool call, under the agent's grants.
    Call { tool: String, arguments: Value },
    /// One question to a person, which is the text.
    Ask { choices: Vec<String>, deadline_ms: Option<u64> },
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub message: String,
    pub answer: String,
}

/// What a person is shown: the payload that the `detail` of a Waiting run's stop names. It may have more fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    /// The question, the plan, or the call in words.
    pub text: String,
    /// The call's arguments, exactly as they will be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// The only answers that a question takes, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}
