//! `aedile logs`: a run's entries with the material beside them.

use aedile_ledger::{Payload, entry::Task};
use serde::Deserialize;
use serde_json::Value;

use super::timeline::Timeline;
use crate::{
    exit::Exit,
    options::Options,
    output::{self, DIM, paint},
    session::Session,
};

#[derive(Debug, clap::Args)]
pub struct Logs {
    /// A run's id, the name of a Run object, or a gateway call's id
    run: String,
}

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
}

impl Logs {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let entries = Session::with(options, async |session| {
            Ok(session.api.entries(session.find_run(&self.run).await?, 0, true).await?)
        })
        .await?;
        if options.json {
            return output::json(&entries).map(|()| Exit::Success);
        }
        let mut timeline = Timeline::default();
        for logged in entries {
            output::print(timeline.line(&logged.entry))?;
            match logged.payload {
                Some(payload) => quote(&payload)?,
                None if logged.entry.payload.is_some() => {
                    output::print(paint(DIM, "     (the payload is gone)"))?
                }
                None => {}
            }
        }
        Ok(Exit::Success)
    }
}

/// The bar keeps material from passing for an entry.
fn quote(payload: &Payload) -> anyhow::Result<()> {
    let said: Said = payload.parse()?;
    let asked = said.arguments.as_ref().map(|arguments| (&said.text, arguments));
    let calls =
        said.calls().chain(asked).map(|(name, arguments)| output::line(&format!("{name} {arguments}")));
    let bar = paint(DIM, "│");
    let text = output::text(if asked.is_some() { "" } else { &said.text });
    let lines: Vec<_> =
        text.lines().map(str::to_owned).chain(calls).map(|line| format!("     {bar} {line}")).collect();
    if lines.is_empty() { Ok(()) } else { output::print(lines.join("\n")) }
}
