//! The material beside an entry.

use aedile_ledger::entry::Task;
use serde::Deserialize;
use serde_json::Value;

/// The part of any payload that was said to or by a model.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Said {
    pub text: String,
    tool_calls: Vec<Called>,
    /// Present in a tool's result.
    pub is_error: Option<bool>,
    /// Of a call that a person is asked about, whose name is the text.
    arguments: Option<Value>,
    task: Option<Task>,
}

#[derive(Deserialize)]
struct Called {
    name: String,
    arguments: Value,
}

impl Said {
    /// A model's calls, or the one that is the run's whole task.
    pub fn calls(&self) -> impl Iterator<Item = (&String, &Value)> {
        let task = if let Some(Task::Call { tool, arguments }) = &self.task {
            Some((tool, arguments))
        } else {
            None
        };
        self.tool_calls.iter().map(|call| (&call.name, &call.arguments)).chain(task)
    }

    /// What a reader is shown: the text, and then each call as one line.
    pub fn shown(&self) -> (&str, impl Iterator<Item = String>) {
        let asked = self.arguments.as_ref().map(|arguments| (&self.text, arguments));
        let calls = self.calls().chain(asked).map(|(name, arguments)| format!("{name} {arguments}"));
        (if asked.is_some() { "" } else { &self.text }, calls)
    }
}
