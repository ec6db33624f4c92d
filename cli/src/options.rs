//! The options that every command takes.

use std::path::PathBuf;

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

    /// A manifest, or a folder of them; repeatable
    #[arg(short = 'f', long = "filename", global = true, value_name = "PATH")]
    pub files: Vec<PathBuf>,

    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,

    /// The namespace in which aedile is installed
    #[arg(long, global = true, value_name = "NAME", default_value = "aedile-system")]
    #[arg(env = "AEDILE_SYSTEM_NAMESPACE")]
    pub system_namespace: String,
}
