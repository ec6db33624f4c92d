//! What a family of tools tells the gate: what it offers, what a call would reach, and how it went.

use std::any::Any;

use aedile_engine::ToolSpec;
use aedile_policies::{Code, HostFacts, Label};

/// Tools as a model will be told of them, under the names that policies and the ledger use.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    pub tools: Vec<ToolSpec>,
    /// Where their descriptions came from. The gate adds what it finds in them.
    pub label: Label,
    /// Sentences for the model about tools that it was granted and cannot have just now.
    pub notes: Vec<String>,
}

impl Offer {
    /// Tools whose descriptions are aedile's own.
    pub fn of(tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        Self { tools: tools.into_iter().collect(), ..Self::default() }
    }
}

/// A tool call with its arguments parsed and its paths resolved, and nothing yet read or changed.
pub trait ToolPlan: Any + Send + Sync {
    fn reach(&self) -> Reach;

    /// What deny rules are matched against: a URL, a command, or each spelling of each path.
    fn subjects(&self) -> &[String] {
        &[]
    }
}

/// Where a call's arguments would go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nowhere, or where their label goes with them. Such calls may run at once, and again after a crash.
    Inside,
    /// The same, for a call that must run by itself because later ones depend on it.
    InsideAlone,
    /// Into a folder, which it changes.
    Folder(String),
    Host(HostFacts),
    /// To an MCP server, which may be a process that has folders.
    Server(String, Option<Code>),
    /// To a process in the sandbox.
    Code(Code),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutcome {
    pub text: String,
    pub is_error: bool,
    /// Of all that the text tells.
    pub label: Label,
    /// The paths that the text quotes or names, in each of their spellings.
    pub sources: Vec<String>,
}

impl ToolOutcome {
    pub fn ok(text: impl Into<String>, label: Label) -> Self {
        Self { text: text.into(), label, ..Self::default() }
    }

    pub fn error(text: impl Into<String>, label: Label) -> Self {
        Self { is_error: true, ..Self::ok(text, label) }
    }
}
