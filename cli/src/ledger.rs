//! `aedile ledger`: what an auditor takes away, and the ledger's own pod.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use futures::TryStreamExt;
use serde_json::json;

use crate::{
    exit::{Exit, Usage},
    options::Options,
    output, serve,
    session::Session,
    words,
};

pub const NO_LOG: &str =
    "there is no log that you may read; one takes `list runs` in every namespace of its organisation";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write an organisation's log, without payloads, to one signed file
    Export {
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        log: Log,
    },
    /// Print the key that verifies this ledger's exports and checkpoints
    Key,
    /// Print a log's signed checkpoint, to keep for `verify --since`
    Checkpoint(Log),
    /// Run the ledger, as its pod does
    Serve(serve::ledger::Args),
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let (text, json) = match self {
            Self::Serve(args) => {
                return serve::until_signalled(async |stop| args.run(options, stop).await).await;
            }
            Self::Key => {
                let key =
                    Session::with(options, async |session| Ok(session.api.verifier_key().await?)).await?;
                (key.to_string(), json!({"key": key}))
            }
            Self::Checkpoint(log) => {
                let read = async |session: &Session| {
                    Ok(session.api.checkpoint(&log.org(session, options).await?).await?)
                };
                let checkpoint = Session::with(options, read).await?;
                (checkpoint.to_string(), json!({"checkpoint": checkpoint}))
            }
            Self::Export { out, log } => {
                let org = Session::with(options, async |session| {
                    let org = log.org(session, options).await?;
                    export(session, &org, &out).await.map(|()| org)
                })
                .await?;
                let file = out.display().to_string();
                (format!("Exported the log of {org} to {file}"), json!({"org": org, "file": file}))
            }
        };
        if options.json { output::json(&json) } else { output::print(output::text(text.trim_end())) }?;
        Ok(Exit::Success)
    }
}

#[derive(Debug, clap::Args)]
pub struct Log {
    /// The organisation [default: the namespace's, or the only one]
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
}

impl Log {
    async fn org(self, session: &Session, options: &Options) -> anyhow::Result<String> {
        if let Some(org) = self.org {
            return Ok(org);
        }
        let all = session.api.organisations().await?;
        // A namespace that has moved is spoken of in two logs.
        let own: Vec<_> = all.iter().filter(|org| org.namespaces.contains(&session.namespace)).collect();
        match (own.as_slice(), all.as_slice()) {
            (&[org], _) => Ok(org.name.clone()),
            ([], [org]) if options.namespace.is_none() => Ok(org.name.clone()),
            (_, []) => bail!(Usage(NO_LOG.into())),
            _ => bail!(Usage(format!(
                "choose a log with --org: {}",
                words::list(all.iter().map(|org| &org.name))
            ))),
        }
    }
}

/// The file appears whole or not at all.
async fn export(session: &Session, org: &str, out: &Path) -> anyhow::Result<()> {
    let unwritable = || format!("cannot write {}", out.display());
    if out.metadata().is_ok_and(|existing| !existing.is_file()) {
        bail!(Usage(format!("{} is not a regular file", out.display())));
    }
    let folder = out.parent().unwrap_or(out);
    let mut file = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
    let mut export = session.api.export(org).await?;
    while let Some(bytes) = export.try_next().await? {
        file.write_all(&bytes).with_context(unwritable)?;
    }
    file.as_file().sync_all().with_context(unwritable)?;
    file.persist(out).map(drop).with_context(unwritable)
}
