//! The material that is stored beside a run's entries. A `text` in it is for people to read.

use aedile_crds::Analyzer;
use aedile_engine::{Completion, ToolResult};
use aedile_policies::{Label, classify::Classifier, redact::Mapping};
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}

/// Beside the `result` of a tool call, or beside a `tool` entry that refuses one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Returned {
    #[serde(flatten)]
    pub result: ToolResult,
    /// The paths that the text quotes or names, for classifying it again under other rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}

impl Returned {
    /// A result that is the gate's own words, or a person's.
    pub fn said(text: impl Into<String>, is_error: bool) -> Self {
        Self { result: ToolResult { text: text.into(), is_error }, sources: Vec::new(), found: None }
    }
}

/// What a classifier found in a message, so that no node scans it again under the same rules.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Found {
    /// [`Classifier::fingerprint`].
    pub rules: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Label,
}

impl Found {
    pub fn by(classifier: &Classifier, label: Label) -> Self {
        Self { rules: classifier.fingerprint().to_owned(), label }
    }
}

/// Beside a `tool` entry that allows a call, if there is anything to say.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cleared {
    /// How many calls were cleared with it and come before it.
    #[serde(skip_serializing_if = "is_default")]
    pub after: usize,
    /// It goes to an MCP server, and the policy says that it only reads.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: bool,
}

/// Beside an `inference`, if there is anything to say.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sending {
    /// The placeholders that are new in a redacted request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapping: Option<Mapping>,
    /// The call asks for a summary of the older messages, to take their place.
    #[serde(skip_serializing_if = "is_default")]
    pub compacts: bool,
}

/// Beside a failure, a stop or an answer.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Note {
    pub text: String,
    /// The request was too long for every substrate, and the next will be shorter.
    #[serde(skip_serializing_if = "is_default")]
    pub shrinks: bool,
}

impl Note {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), shrinks: false }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
