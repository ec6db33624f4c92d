//! The one binary: wiring and presentation only.
//!
//! A command opens a [`session::Session`], which is the same `NativeApi` whether the ledger is on a
//! cluster or in a state folder. It turns what it reads into [`words`], prints them through
//! [`output`], and ends with an [`Exit`]. The commands under [`serve`] are what the pods run.

mod audit;
mod batch;
mod capped;
mod completions;
mod draft;
mod exit;
mod init;
mod keeping;
mod key;
mod ledger;
mod manifests;
mod options;
mod output;
mod package;
mod policy;
mod progress;
#[cfg(test)]
mod reference;
mod runs;
mod schema;
mod serve;
mod session;
mod signals;
mod status;
mod telemetry;
mod usage;
mod verify;
mod why;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::{exit::Exit, options::Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_CODES: &str =
    "Exit codes: 0 success, 1 usage or invalid manifest, 2 runtime error, 3 run or check failed,
4 timeout, 5 cancelled, 6 held, 7 waiting for a person";

/// Runs AI agents behind a policy gate, and keeps a ledger that proves where each step went.
#[derive(Debug, Parser)]
#[command(name = "aedile", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Write starter manifests for a model server that you already run
    Init(init::Init),
    /// Ask an agent, and follow the run to its answer
    Run(runs::Run),
    /// Run an agent or a workflow for each row of a table, or each file of a folder
    Batch(batch::Batch),
    /// Talk with an agent, a line at a time
    Chat(runs::chat::Chat),
    /// List runs, newest first
    Runs(runs::list::List),
    /// Show all that was said in a run
    Logs(runs::logs::Logs),
    /// Explain where each step of a run went
    Why(why::Why),
    /// Continue a run that was held or interrupted, and follow it
    Resume(runs::Resume),
    /// List the calls, plans and questions that wait for a person
    Approvals(runs::requests::Approvals),
    /// Approve a tool call or a plan, and follow the run
    Approve(runs::reply::Approve),
    /// Refuse a tool call, a plan or a question, and follow the run
    Refuse(runs::reply::Settle),
    /// Answer a question, or say whether an interrupted step took effect
    Answer(runs::reply::Answer),
    /// List or revoke standing consents
    Consents(runs::consents::Consents),
    /// End a run
    Cancel(runs::Cancel),
    /// Show the ledger, nodes, substrates and unfinished runs, and what needs attention
    Status,
    /// Open the console in a browser
    Console(serve::console::Args),
    /// Prove that the ledger is unaltered and that every decision follows from its policy
    Verify(verify::Verify),
    /// Count where steps went, and look for leaks
    Audit(audit::Audit),
    /// Show and destroy agents' notes
    #[command(subcommand)]
    Memory(keeping::Memory),
    /// Post to an agent's mailbox, and show what waits there
    #[command(subcommand)]
    Mail(keeping::Mailbox),
    /// Check, explain, test, compare and sign policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Build, sign and inspect Python packages
    #[command(subcommand)]
    Package(package::Command),
    /// Export, prove, replay, erase, back up and recover
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Serve the gateway and the native API from a state folder, and work on its runs
    Serve(serve::embedded::Args),
    /// Offer the exposed agents and workflows to an MCP client, on standard input and output
    Mcp,
    /// Make, list and revoke the API keys of apps
    #[command(subcommand)]
    Key(key::Command),
    /// Show the tokens and cost that were spent, and the quotas
    Usage(usage::Usage),
    /// Print the JSON Schema with which editors complete manifests
    Schema,
    /// Print the script with which a shell completes these commands
    Completions(completions::Completions),
    /// Run a node-agent, as a pool's pod does
    Node(serve::node::Args),
    /// Run the operator, as its pod does
    Operator(serve::operator::Args),
}

impl Command {
    async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        match self {
            Self::Init(command) => command.run(options).await,
            Self::Schema => schema::run(),
            Self::Completions(completions) => completions.run(command()),
            Self::Run(command) => command.run(options).await,
            Self::Batch(command) => command.run(options).await,
            Self::Runs(command) => command.run(options).await,
            Self::Logs(command) => command.run(options).await,
            Self::Why(command) => command.run(options).await,
            Self::Resume(command) => command.run(options).await,
            Self::Answer(command) => command.run(options).await,
            Self::Chat(command) => command.run(options).await,
            Self::Approvals(command) => command.run(options).await,
            Self::Approve(command) => command.run(options).await,
            Self::Refuse(command) => command.refuse(options).await,
            Self::Consents(command) => command.run(options).await,
            Self::Cancel(command) => command.run(options).await,
            Self::Status => status::run(options).await,
            Self::Console(args) => serve::until_signalled(async |stop| args.run(options, stop).await).await,
            Self::Verify(command) => command.run(options).await,
            Self::Memory(command) => command.run(options).await,
            Self::Mail(command) => command.run(options).await,
            Self::Audit(command) => command.run(options).await,
            Self::Ledger(command) => command.run(options).await,
            Self::Serve(args) => serve::until_signalled(async |stop| args.run(options, stop).await).await,
            Self::Mcp => serve::until_signalled(async |stop| serve::mcp::run(options, stop).await).await,
            Self::Key(command) => command.run(options).await,
            Self::Usage(command) => command.run(options).await,
            Self::Node(args) => serve::until_signalled(async |stop| args.run(stop).await).await,
            Self::Package(command) => command.run(options),
            Self::Policy(command) => command.run(options).await,
            Self::Operator(args) => serve::until_signalled(async |stop| args.run(stop).await).await,
        }
    }

    fn runs_in_a_pod(&self) -> bool {
        matches!(self, Self::Operator(_) | Self::Node(_) | Self::Ledger(ledger::Command::Serve(_)))
    }
}

fn main() -> ExitCode {
    aedile_node::enter_sandbox();
    run()
}

#[tokio::main]
async fn run() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => {
            // Help that cannot be printed has no reader.
            let _: std::io::Result<()> = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Success }.into();
        }
    };
    let _telemetry = telemetry::Telemetry::start(cli.command.runs_in_a_pod());
    let exit = cli.command.run(&cli.options).await.unwrap_or_else(|error| {
        let prefix = output::paint(output::BAD.bold(), "error:");
        output::note(format_args!("{prefix} {}", output::text(&format!("{error:#}"))));
        Exit::of_error(&error)
    });
    exit.into()
}

fn command() -> clap::Command {
    options::accept_files(Cli::command())
}

fn parse() -> Result<Cli, clap::Error> {
    let matches = command().bin_name(options::program()).try_get_matches()?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    cli.options.files = options::files_given(&matches);
    Ok(cli)
}
