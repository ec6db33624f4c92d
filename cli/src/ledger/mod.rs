//! `aedile ledger`: what an auditor takes away, what an operator does to a ledger, and the ledger's own pod.

mod care;
mod evidence;
mod storage;

use std::path::PathBuf;

use serde_json::Value;

use self::evidence::Log;
use crate::{exit::Exit, options::Options, output, serve, session::Session};

pub const NO_LOG: &str =
    "there is no log that you may read; one takes `list runs` in every namespace of its organisation";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write an organisation's log, without payloads, to one signed file
    Export {
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Export what survived of a log that a recovery closed; the first is 0
        #[arg(long, value_name = "GENERATION")]
        closed: Option<u32>,
        #[command(flatten)]
        log: Log,
    },
    /// Print the key that verifies this ledger's exports, proofs and checkpoints
    Key,
    /// Print a log's signed checkpoint, to keep for `verify --since`
    Checkpoint(Log),
    /// Write the proof that a run's entries are in the log, for `verify --proof`
    Prove {
        /// A run's id, or the name of a Run object
        run: String,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Step the engine through a run's record, with no model or tool
    Replay {
        /// A run's id, or the name of a Run object
        run: String,
    },
    /// Destroy all that was said in a run that has ended; its entries stay
    Erase {
        /// A run's id, or the name of a Run object
        run: String,
    },
    /// Accept that a log has lost entries: close it, cancel its unfinished runs, and start a new one
    Recover {
        /// The organisation [default: the only one whose log has diverged]
        #[arg(long, value_name = "NAME")]
        org: Option<String>,
    },
    /// Sign with a new key from now on; the old one vouches for it
    RotateKey,
    /// Copy an SQLite ledger, payloads included, while it is in use
    Backup(storage::Backup),
    /// Move an SQLite ledger to PostgreSQL
    Move(storage::Move),
    /// Run the ledger, as its pod does
    Serve(serve::ledger::Args),
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let outcome = match self {
            Self::Export { out, closed, log } => {
                Session::with(options, async |it| {
                    evidence::export(it, &log.org(it, options).await?, closed, &out, options).await
                })
                .await
            }
            Self::Key => Session::with(options, evidence::key).await,
            Self::Checkpoint(log) => {
                Session::with(options, async |it| {
                    evidence::checkpoint(it, &log.org(it, options).await?).await
                })
                .await
            }
            Self::Prove { run, out } => {
                Session::with(options, async |it| evidence::prove(it, &run, &out).await).await
            }
            Self::Replay { run } => Session::with(options, async |it| evidence::replay(it, &run).await).await,
            Self::Erase { run } => Session::with(options, async |it| care::erase(it, &run).await).await,
            Self::Recover { org } => Session::with(options, async |it| care::recover(it, org).await).await,
            Self::RotateKey => care::rotate_key(options).await,
            Self::Move(command) => command.run(options).await,
            Self::Backup(command) => return command.run(options).await,
            Self::Serve(args) => {
                return serve::until_signalled(async |stop| args.run(options, stop).await).await;
            }
        };
        outcome?.print(options)
    }
}

/// What a command has to say, in words and as JSON.
struct Outcome {
    text: String,
    json: Value,
    exit: Exit,
}

impl Outcome {
    fn new(text: impl ToString, json: Value) -> Self {
        Self { text: text.to_string(), json, exit: Exit::Success }
    }

    fn print(self, options: &Options) -> anyhow::Result<Exit> {
        if options.json {
            output::json(&self.json)
        } else {
            output::print(output::text(self.text.trim_end()))
        }?;
        Ok(self.exit)
    }
}
