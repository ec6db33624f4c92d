//! The material that is stored beside a run's entries. A `text` in it is for people to read.

use aedile_crds::Analyzer;
use aedile_engine::{Completion, ToolResult};
use aedile_policies::redact::Mapping;
use serde::{Deserialize, Serialize};

use crate::Entity;

/// Beside every `result`: the time that the step took, which is what the run's clock counts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Timed<T> {
    #[serde(flatten)]
    pub outcome: T,
    pub milliseconds: u64,
}

/// Beside the `result` of an analysis, so that no text goes to the same analyzer twice.
#[derive(Serialize, Deserialize)]
pub(crate) struct Analysed {
    /// Which piece of the run's material it was.
    pub piece: usize,
    pub analyzer: Analyzer,
    pub entities: Vec<Entity>,
}

/// Beside the `result` of a model call.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    #[serde(flatten)]
    pub completion: Completion,
    /// The reply as the model wrote it, if placeholders in it were restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Completion>,
}

/// Beside the `result` of a tool call, or beside a `tool` entry that refuses one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Returned {
    #[serde(flatten)]
    pub result: ToolResult,
    /// The paths that the text quotes or names, for classifying it again under other rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

/// Beside a redacted `inference` that brought new placeholders.
#[derive(Serialize, Deserialize)]
pub(crate) struct Redaction {
    pub mapping: Mapping,
}

/// Beside a failure or a stop.
#[derive(Serialize)]
pub(crate) struct Note<'a> {
    pub text: &'a str,
}
