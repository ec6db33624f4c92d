//! `aedile verify`: live logs, an export or a run's proof, with the ledger's own verifier.

mod finding;

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use aedile_ledger::{
    Checkpoint, Error, VerifierKey,
    verify::{Problem, verify},
};
use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};
use tokio_util::io::ReaderStream;

use self::finding::Finding;
use crate::{
    capped,
    exit::{Exit, Usage},
    options::Options,
    output,
    progress::{self, Extent},
    session::Session,
};

const READ_AT_ONCE: usize = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Verify {
    /// Verify this export, with no cluster and no state folder
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with = "org")]
    bundle: Option<PathBuf>,

    /// Check this proof of one run, with no cluster and no state folder
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with_all = ["org", "bundle", "since"])]
    proof: Option<PathBuf>,

    /// The key that `aedile ledger key` printed [default: the one that the live ledger claims]
    #[arg(long)]
    key: Option<VerifierKey>,

    /// Also prove that the log extends this checkpoint, given as a file or as its text
    #[arg(long, value_name = "CHECKPOINT", value_parser = checkpoint)]
    since: Option<Checkpoint>,

    /// Verify this organisation's log alone [default: all that you may read]
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
}

/// A checkpoint is kept for months, in mail and in editors, which change how its lines end.
fn checkpoint(given: &str) -> Result<Checkpoint, String> {
    let note = if given.contains('\n') { Ok(given.into()) } else { capped::short_file(Path::new(given)) };
    let note = note.map_err(|error| error.to_string())?;
    let lines: Vec<_> =
        encoding_rs::UTF_8.decode(&note).0.lines().map(|line| line.trim().to_owned()).collect();
    lines.join("\n").parse().map_err(|error: Error| error.to_string())
}

impl Verify {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let findings = match (&self.bundle, &self.proof, &self.key) {
            (Some(bundle), _, Some(key)) => vec![self.offline(bundle, key, options).await?],
            (_, Some(proof), Some(key)) => vec![check_proof(proof, key)?],
            _ => Session::with(options, async |session| self.live(session, options).await).await?,
        };
        let verified = !findings.iter().any(|finding| matches!(finding, Finding::Faulty { .. }));
        if options.json {
            output::json(&serde_json::json!({"verified": verified, "logs": findings}))?;
        } else {
            findings.iter().try_for_each(|finding| output::print(finding.describe(self.since.as_ref())))?;
            if let Some(key) = findings.iter().find_map(Finding::key) {
                let rotated = self.key.as_ref().is_some_and(|given| given.public() != key.public());
                let note = if rotated { ", which has replaced the one that you gave" } else { "" };
                output::print(format_args!("The ledger's key is {key}{note}"))?;
            }
        }
        Ok(if verified { Exit::Success } else { Exit::Failed })
    }

    async fn offline(&self, bundle: &Path, key: &VerifierKey, options: &Options) -> anyhow::Result<Finding> {
        let name = bundle.display().to_string();
        let unreadable = move |error| Error::Invalid(format!("cannot read {name}: {error}"));
        let file = tokio::fs::File::open(bundle).await.map_err(&unreadable)?;
        let metadata = file.metadata().await.map_err(&unreadable)?;
        let extent = if metadata.is_file() { Extent::Bytes(metadata.len()) } else { Extent::Unknown };
        let export = ReaderStream::with_capacity(file, READ_AT_ONCE).map_err(unreadable).boxed();
        let export = progress::show(export, "Verifying", extent, options);
        Ok(Finding::of_log(None, Vec::new(), verify(export, key, self.since.as_ref()).await?))
    }

    async fn live(&self, session: &Session, options: &Options) -> anyhow::Result<Vec<Finding>> {
        let key = match &self.key {
            Some(key) => key.clone(),
            None => session.api.verifier_key().await?,
        };
        let readable = session.api.organisations().await?;
        let orgs = match &self.org {
            Some(org) => vec![org.clone()],
            None => readable.iter().map(|org| org.name.clone()).collect(),
        };
        let (mut findings, mut since) = (Vec::new(), self.since.as_ref());
        for org in &orgs {
            let since = since.take_if(|since| since.org() == org);
            let log = readable.iter().find(|log| log.name == *org);
            let extent = log.map_or(Extent::Unknown, |log| Extent::Entries(log.entries));
            let export =
                progress::show(session.api.export(org).await?, &format!("Verifying {org}"), extent, options);
            let result =
                verify(export, &key, since).await.with_context(|| format!("cannot read the log of {org}"))?;
            let closed = log.map(|log| log.closed.clone());
            findings.push(Finding::of_log(Some(org), closed.unwrap_or_default(), result));
        }
        // A log that has vanished must not pass for one that was extended.
        findings.extend(since.map(|_| Finding::faulty(None, Problem::ForeignSince.into())));
        if findings.is_empty() {
            bail!(Usage(crate::ledger::NO_LOG.into()));
        }
        Ok(findings)
    }
}

fn check_proof(file: &Path, key: &VerifierKey) -> anyhow::Result<Finding> {
    let name = file.display();
    let opened = File::open(file).map_err(|error| Usage(format!("cannot read {name}: {error}")))?;
    let proof = serde_json::from_reader(BufReader::new(opened))
        .map_err(|error| Usage(format!("{name} is not a proof that `aedile ledger prove` wrote: {error}")))?;
    Ok(Finding::of_proof(proof, key))
}
