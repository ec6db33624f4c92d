//! What an auditor takes away or checks.

use std::path::Path;

use aedile_gate::Replay;
use anyhow::bail;
use futures::TryStreamExt;
use serde_json::json;

use super::{NO_LOG, Outcome};
use crate::{
    draft::Draft,
    exit::{Exit, Usage},
    options::Options,
    progress::{self, Extent},
    session::{CitedRules, Session},
    words::{self, count},
};

#[derive(Debug, clap::Args)]
pub struct Log {
    /// The organisation [default: the namespace's, or the only one]
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
}

impl Log {
    pub async fn org(self, session: &Session, options: &Options) -> anyhow::Result<String> {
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

pub(super) async fn key(session: &Session) -> anyhow::Result<Outcome> {
    let key = session.api.verifier_key().await?;
    Ok(Outcome::new(&key, json!({"key": key})))
}

pub(super) async fn checkpoint(session: &Session, org: &str) -> anyhow::Result<Outcome> {
    let checkpoint = session.api.checkpoint(org).await?;
    Ok(Outcome::new(&checkpoint, json!({"checkpoint": checkpoint})))
}

pub(super) async fn export(
    session: &Session,
    org: &str,
    closed: Option<u32>,
    out: &Path,
    options: &Options,
) -> anyhow::Result<Outcome> {
    let mut draft = Draft::of(out)?;
    let (export, log) = match closed {
        Some(generation) => {
            (session.api.export_closed(org, generation).await?, format!("closed log {generation}"))
        }
        None => (session.api.export(org).await?, "the log".to_owned()),
    };
    let mut export = progress::show(export, &format!("Exporting {org}"), Extent::Unknown, options);
    while let Some(bytes) = export.try_next().await? {
        draft.write(&bytes)?;
    }
    draft.keep()?;
    let file = out.display().to_string();
    Ok(Outcome::new(format!("Exported {log} of {org} to {file}"), json!({"org": org, "file": file})))
}

pub(super) async fn prove(session: &Session, run: &str, out: &Path) -> anyhow::Result<Outcome> {
    let proof = session.api.prove(session.find_run(run).await?).await?;
    Draft::replace(out, format!("{}\n", serde_json::to_string(&proof)?).as_bytes())?;
    let (run, file) = (proof.run, out.display().to_string());
    Ok(Outcome::new(format!("Wrote the proof of run {run} to {file}"), json!({"run": run, "file": file})))
}

pub(super) async fn replay(session: &Session, run: &str) -> anyhow::Result<Outcome> {
    let run = session.find_run(run).await?;
    let (journal, mut cited) = (session.api.entries(run, 0, true).await?, CitedRules::default());
    cited.fetch(&*session.api, &journal).await?;
    let replay = aedile_gate::replay(&journal, cited.all());
    let (text, exit) = match replay {
        Replay::Identical => (
            format!("Identical: the engine takes the same steps ({})", count(journal.len() as u64, "entry")),
            Exit::Success,
        ),
        Replay::Diverged { seq, why } => (format!("Diverged at {run}:{seq}: {why}"), Exit::Failed),
        Replay::Incomplete { seq, why } => (format!("Incomplete at {run}:{seq}: {why}"), Exit::Failed),
    };
    let mut json = json!(replay);
    json["run"] = json!(run);
    Ok(Outcome { text, json, exit })
}
