//! `aedile logs`: a run's entries with the material beside them.

use aedile_ledger::Payload;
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
    /// A run's id, or the name of a Run object
    run: String,
}

/// The part of any payload that was said to or by a model.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Said {
    pub text: String,
    pub tool_calls: Vec<Called>,
}

#[derive(Deserialize)]
pub struct Called {
    pub name: String,
    pub arguments: Value,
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
    let calls = said.tool_calls.iter().map(|call| output::line(&format!("{} {}", call.name, call.arguments)));
    let bar = paint(DIM, "│");
    let text = output::text(&said.text);
    let lines: Vec<_> =
        text.lines().map(str::to_owned).chain(calls).map(|line| format!("     {bar} {line}")).collect();
    if lines.is_empty() { Ok(()) } else { output::print(lines.join("\n")) }
}
