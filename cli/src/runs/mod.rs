//! Starting, continuing and cancelling runs.

mod follow;
pub mod list;
pub mod logs;
pub mod report;
mod timeline;

use std::{io::Read, time::Duration};

use aedile_crds::Class;
use aedile_ledger::{
    Error, RunId,
    api::Submission,
    entry::{self, MAX_PAYLOAD_BYTES},
};
use anyhow::{Context, bail};
use backon::{ConstantBuilder, Retryable};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::{follow::Following, report::Report};
use crate::{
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
    /// The Agent's name
    agent: String,

    /// What to ask of it; `-` reads standard input
    message: String,

    /// Start the run at this class, if that is higher than the policy's default
    #[arg(long, value_parser = PossibleValuesParser::new(Class::ALL.map(Class::name)).try_map(|name| name.parse::<Class>()))]
    class: Option<Class>,

    /// Repeating the command with the same key follows the first run instead of starting another
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,

    #[command(flatten)]
    following: Following,
}

impl Run {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let message = if self.message == "-" { read_message()? } else { self.message };
        if message.trim().is_empty() {
            bail!(Usage("the message is empty".into()));
        }
        let key = self.idempotency_key.unwrap_or_else(|| RunId::generate().to_string());
        Session::applying(options, async |session| {
            let submission = Submission {
                namespace: session.namespace.clone(),
                agent: self.agent,
                message,
                class: self.class,
                by: session.caller(),
                key: Some(key),
                ..Submission::default()
            };
            let submit = || session.api.submit(submission.clone());
            let submitted = submit.retry(SUBMIT_AGAIN).when(Error::is_retryable).await?;
            self.following.until_it_stops(session, options, submitted).await
        })
        .await
    }
}

fn read_message() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).context("cannot read standard input")?;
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
pub struct Answer {
    /// A run's id, or the name of a Run object
    run: String,

    #[arg(value_enum)]
    answer: Verdict,

    #[command(flatten)]
    following: Following,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Verdict {
    /// The step took effect: go on without it
    Done,
    /// It did not: do it again
    Redo,
}

impl Answer {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let answer = match self.answer {
            Verdict::Done => entry::Answer::Done,
            Verdict::Redo => entry::Answer::Redo,
        };
        Session::applying(options, async |session| {
            let answered =
                session.api.answer(session.find_run(&self.run).await?, answer, &session.caller()).await?;
            self.following.until_it_stops(session, options, answered).await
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
