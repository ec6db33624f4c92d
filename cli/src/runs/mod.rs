//! Starting, continuing and cancelling runs.

pub mod chat;
pub mod consents;
mod follow;
pub mod inputs;
pub mod list;
pub mod logs;
mod prompt;
pub mod reply;
pub mod report;
pub mod requests;
mod screen;
mod timeline;

use std::time::Duration;

use aedile_crds::Class;
use aedile_ledger::{
    Error, RunId,
    api::{RunView, Submission},
    entry::MAX_PAYLOAD_BYTES,
};
use anyhow::{Context, bail};
use backon::{ConstantBuilder, Retryable};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::{follow::Following, report::Report};
use crate::{
    capped,
    exit::{Exit, Usage},
    options::Options,
    output,
    session::Session,
    words,
};

/// Long enough for a lost reply or a restart of the ledger's pod.
const SUBMIT_AGAIN: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(10);

#[derive(Debug, clap::Args)]
pub struct Run {
    /// The Agent's name, or `workflow/NAME`
    agent: String,

    /// What to ask of it; `-` reads standard input
    message: Option<String>,

    #[command(flatten)]
    inputs: inputs::Inputs,

    /// Start the run at this class, if that is higher than the policy's default
    #[arg(long, value_parser = class())]
    class: Option<Class>,

    /// Repeating the command with the same key follows the first run instead of starting another
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,

    #[command(flatten)]
    following: Following,
}

impl Run {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let message = self.inputs.message(&self.agent, self.message)?;
        let message = if message == "-" { read_message()? } else { message };
        if message.trim().is_empty() {
            bail!(Usage("the message is empty".into()));
        }
        Session::applying(options, async |session| {
            let (agent, class, key) = (self.agent, self.class, self.idempotency_key);
            let submitted =
                submit(session, Submission { agent, message, class, key, ..Submission::default() }).await?;
            self.following.until_it_stops(session, options, submitted).await
        })
        .await
    }
}

fn class() -> impl TypedValueParser<Value = Class> {
    PossibleValuesParser::new(Class::ALL.map(Class::name)).try_map(|name| name.parse::<Class>())
}

/// Submits as the caller, in the session's namespace, under a key that makes trying again safe.
async fn submit(session: &Session, submission: Submission) -> Result<RunView, Error> {
    let key = submission.key.or_else(|| Some(RunId::generate().to_string()));
    let submission =
        Submission { namespace: session.namespace.clone(), by: session.caller(), key, ..submission };
    (|| session.api.submit(submission.clone())).retry(SUBMIT_AGAIN).when(Error::is_retryable).await
}

/// Splits `RUN` or `RUN:NUMBER`.
pub fn run_and_step(subject: &str) -> Result<(&str, Option<u32>), Usage> {
    let Some((run, number)) = subject.split_once(':') else { return Ok((subject, None)) };
    Ok((run, Some(number.parse().map_err(|_| Usage("a step is written RUN:NUMBER".into()))?)))
}

fn read_message() -> anyhow::Result<String> {
    message_of(capped::start_of(std::io::stdin(), MAX_PAYLOAD_BYTES as u64))
}

fn message_of(read: std::io::Result<Vec<u8>>) -> anyhow::Result<String> {
    let bytes = read.context("cannot read standard input")?;
    if bytes.len() > MAX_PAYLOAD_BYTES {
        bail!(Usage(format!(
            "the message is over {} MiB; put long text in a folder",
            MAX_PAYLOAD_BYTES >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|_| Usage("the message on standard input is not UTF-8".into()).into())
}

#[derive(Debug, clap::Args)]
pub struct Resume {
    /// A run's id, or the name of a Run object
    run: String,

    #[command(flatten)]
    following: Following,
}

impl Resume {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        Session::applying(options, async |session| {
            let run = session.find_run(&self.run).await?;
            let resumed = match session.api.resume(run, &session.caller()).await {
                // It has got further than the caller knew, and how it ended is what they are after.
                Err(Error::WrongPhase { .. }) => session.api.run(run, false).await?,
                resumed => resumed?,
            };
            self.following.until_it_stops(session, options, resumed).await
        })
        .await
    }
}

#[derive(Debug, clap::Args)]
pub struct Cancel {
    /// A run's id, or the name of a Run object
    run: String,
}

impl Cancel {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let view = Session::with(options, async |session| {
            Ok(session.api.cancel(session.find_run(&self.run).await?, &session.caller()).await?)
        })
        .await?;
        if options.json {
            output::json(&Report::new(&view))?;
        } else {
            output::print(format_args!("{} is {}", view.run, words::phase(view.phase)))?;
        }
        Ok(Exit::Success)
    }
}
