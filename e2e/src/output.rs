//! What aedile prints for programs.

use std::{fs, path::Path};

use serde::Deserialize;
use serde_json::Value;

/// A run, as `--json` prints it.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub run: String,
    pub phase: String,
    pub class: String,
    pub answer: Option<String>,
    pub reason: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Deserialize)]
pub struct Step {
    pub id: String,
    kind: String,
    class: String,
    outcome: String,
    destination: Option<String>,
}

impl Report {
    /// Each step in words, such as "public inference placed outside".
    pub fn trail(&self) -> Vec<String> {
        let words = |step: &Step| {
            let destination = step.destination.iter().flat_map(|name| name.rsplit('-').next());
            let decision = [&step.class, &step.kind, &step.outcome].map(String::as_str);
            decision.into_iter().chain(destination).collect::<Vec<_>>().join(" ")
        };
        self.steps.iter().map(words).collect()
    }

    pub fn answer_has(&self, text: &str) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.contains(text))
    }
}

/// An export: each line that holds an entry, with its `position` and `leaf`.
pub struct Log(pub Vec<Value>);

impl Log {
    pub fn read(export: &Path) -> Self {
        let text = fs::read_to_string(export).expect("the export");
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).expect("a line of JSON"));
        Self(lines.filter(|line| line.get("entry").is_some()).collect())
    }

    /// The events of one kind in one run.
    pub fn events(&self, run: &str, kind: &str) -> Vec<&Value> {
        let of_run = self.0.iter().map(|line| &line["entry"]).filter(|entry| entry["run"] == run);
        of_run.filter_map(|entry| entry["event"].get(kind)).collect()
    }
}
