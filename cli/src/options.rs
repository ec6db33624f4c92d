//! The options that every command takes.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

const SYSTEM_NAMESPACE: &str = "aedile-system";
const FILES: &str = "filename";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,

    /// The agent's namespace [default: the context's, or `default`]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,

    /// Work without a cluster, keeping the ledger in this folder
    #[arg(long, global = true, value_name = "DIR", conflicts_with_all = ["context", "kubeconfig"])]
    pub state: Option<PathBuf>,

    /// See [`accept_files`].
    #[arg(skip)]
    pub files: Vec<PathBuf>,

    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,

    /// The namespace in which aedile is installed
    #[arg(long, global = true, value_name = "NAME", default_value = SYSTEM_NAMESPACE)]
    #[arg(env = "AEDILE_SYSTEM_NAMESPACE")]
    pub system_namespace: String,
}

impl Options {
    /// The kubeconfig's, or in a pod that has none, the pod's own.
    pub async fn kube_config(&self) -> anyhow::Result<Config> {
        let choice = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        match (&self.kubeconfig, &self.context) {
            (Some(file), _) => {
                Ok(Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &choice).await?)
            }
            (None, Some(_)) => Ok(Config::from_kubeconfig(&choice).await?),
            (None, None) => Config::infer()
                .await
                .context("no cluster is configured; to work without one, add --state DIR"),
        }
    }

    /// `aedile` with the options that lead to the same ledger, for commands that are suggested to the user.
    pub fn command_prefix(&self) -> String {
        let text = |path: &PathBuf| path.display().to_string();
        let given = [
            ("--state", self.state.as_ref().map(text)),
            ("--kubeconfig", self.kubeconfig.as_ref().map(text)),
            ("--context", self.context.clone()),
            (
                "--system-namespace",
                Some(self.system_namespace.clone()).filter(|name| name != SYSTEM_NAMESPACE),
            ),
        ];
        let given = given.into_iter().chain(self.files.iter().map(|file| ("-f", Some(text(file)))));
        let quoted =
            given.filter_map(|(flag, value)| Some(format!(" {flag} {}", shlex::try_quote(&value?).ok()?)));
        [program().to_owned()].into_iter().chain(quoted).collect()
    }
}

/// What the user typed to start this program. kubectl runs a plugin by the name of its file.
pub fn program() -> &'static str {
    let file = std::env::args_os().next().map(PathBuf::from);
    if file.is_some_and(|file| file.ends_with("kubectl-aedile")) { "kubectl aedile" } else { "aedile" }
}

/// Adds `-f` at every level. As a global option, one after the subcommand would silently replace those
/// before it, and a policy would go missing.
pub fn accept_files(command: Command) -> Command {
    let files = Arg::new(FILES)
        .short('f')
        .long(FILES)
        .value_name("PATH")
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help("A manifest, or a folder of them; repeatable")
        .help_heading("Global options");
    command.arg(files).mut_subcommands(accept_files)
}

pub fn files_given(matches: &ArgMatches) -> Vec<PathBuf> {
    let levels = std::iter::successors(Some(matches), |level| level.subcommand().map(|(_, inner)| inner));
    levels.filter_map(|level| level.get_many(FILES)).flatten().cloned().collect()
}
