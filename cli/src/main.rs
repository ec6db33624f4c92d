//! The one binary: wiring and presentation only.

mod exit;
mod manifests;
mod options;
mod output;
mod policy;
mod serve;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::{exit::Exit, options::Options};

/// Runs AI agents behind a policy gate, and keeps a ledger that proves where each step went.
#[derive(Debug, Parser)]
#[command(name = "aedile", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Check, explain, test, compare and sign policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Run the operator, as its pod does
    Operator(serve::operator::Args),
}

impl Command {
    async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        match self {
            Self::Policy(command) => command.run(options).await,
            Self::Operator(args) => serve::until_signalled(async |stop| args.run(stop).await).await,
        }
    }

    fn runs_in_a_pod(&self) -> bool {
        matches!(self, Self::Operator(_))
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // Help that cannot be printed has no reader.
            let _: std::io::Result<()> = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Success }.into();
        }
    };
    start_logging(cli.command.runs_in_a_pod());
    let exit = cli.command.run(&cli.options).await.unwrap_or_else(|error| {
        let prefix = output::paint(output::BAD.bold(), "error:");
        output::note(format_args!("{prefix} {}", output::text(&format!("{error:#}"))));
        Exit::of_error(&error)
    });
    exit.into()
}

fn start_logging(in_a_pod: bool) {
    let default = if in_a_pod { "warn,aedile=info" } else { "off" };
    let filter = EnvFilter::try_from_env("AEDILE_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(anstream::stderr);
    if in_a_pod { logger.json().flatten_event(true).init() } else { logger.init() }
}
