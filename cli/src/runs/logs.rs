//! `aedile logs`: a run's entries with the material beside them.

use aedile_ledger::Payload;
use aedile_words::Said;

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
    let (text, calls) = said.shown();
    let (bar, text, calls) = (paint(DIM, "│"), output::text(text), calls.map(|call| output::line(&call)));
    let lines: Vec<_> =
        text.lines().map(str::to_owned).chain(calls).map(|line| format!("     {bar} {line}")).collect();
    if lines.is_empty() { Ok(()) } else { output::print(lines.join("\n")) }
}
