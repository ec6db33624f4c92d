//! What passes between an agent, a model and its tools, in no vendor's format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Everything that one model call would send.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelRequest {
    pub system: String,
    /// What the model should know of tools that are missing. It follows the system prompt.
    pub notice: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub expect: Expect,
    /// The substrate can hold the reply to `expect` while it is written.
    pub constrained: bool,
}

impl ModelRequest {
    pub fn system_prompt(&self) -> String {
        let gap = if self.system.is_empty() || self.notice.is_empty() { "" } else { "\n\n" };
        [&self.system, gap, &self.notice].concat()
    }
}

/// The form that a reply must have.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Expect {
    #[default]
    Anything,
    /// JSON that fits this schema, and no tool call.
    Json(Value),
    /// A call to this tool, or its arguments alone as JSON. Only a `constrained` request asks for it.
    Call(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(String),
    Assistant { text: String, tool_calls: Vec<ToolCall> },
    Tool { call_id: String, result: ToolResult },
}

impl Message {
    /// How much of a context it takes up.
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) | Self::Tool { result: ToolResult { text, .. }, .. } => text.len(),
            Self::Assistant { text, tool_calls } => {
                text.len() + tool_calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>()
            }
        }
    }
}

/// A tool as the model sees it, but for its name: see [`alias`](crate::alias).
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Distinct within one completion.
    pub id: String,
    pub name: String,
    /// Always a JSON object.
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

/// A model's whole reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Completion {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The text stopped at the token limit, not where the model meant it to.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Absent if the server did not say.
    #[serde(skip)]
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}
