//! `aedile verify`: live logs or an export, with the ledger's own verifier.

use std::path::{Path, PathBuf};

use aedile_ledger::{
    Checkpoint, Error, VerifierKey,
    verify::{Fault, Problem, Report, verify},
};
use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use tokio_util::io::ReaderStream;

use crate::{
    exit::{Exit, Usage},
    options::Options,
    output::{self, BAD, GOOD, line, paint},
    session::Session,
    words::count,
};

const READ_AT_ONCE: usize = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Verify {
    /// Verify this export, with no cluster and no state folder
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with = "org")]
    bundle: Option<PathBuf>,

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

fn checkpoint(given: &str) -> Result<Checkpoint, String> {
    let note = if given.contains('\n') { Ok(given.to_owned()) } else { std::fs::read_to_string(given) };
    note.map_err(|error| error.to_string())?.parse().map_err(|error: Error| error.to_string())
}

#[derive(Serialize)]
#[serde(untagged)]
enum Finding {
    Verified(Report),
    Faulty { org: Option<String>, fault: Fault, message: String },
}

impl Finding {
    fn new(org: Option<&str>, result: Result<Report, Fault>) -> Self {
        let faulty =
            |fault: Fault| Self::Faulty { org: org.map(str::to_owned), message: fault.to_string(), fault };
        result.map_or_else(faulty, Self::Verified)
    }

    fn describe(&self, since: Option<&Checkpoint>) -> String {
        match self {
            Self::Faulty { org, message, .. } => {
                let of = org.as_deref().map(|org| format!(" {}", line(org))).unwrap_or_default();
                format!("{}{of}: {message}", paint(BAD.bold(), "FAILED"))
            }
            Self::Verified(Report { org, checkpoint, counts, .. }) => {
                let extended = since.filter(|since| since.origin() == checkpoint.origin());
                let extends = extended
                    .map(|since| format!("; extends the checkpoint of {}", count(since.size(), "entry")));
                format!(
                    "{} {}: {}, {}, {} made again{}",
                    paint(GOOD.bold(), "Verified"),
                    line(org),
                    count(checkpoint.size(), "entry"),
                    count(counts.runs, "run"),
                    count(counts.decisions, "decision"),
                    extends.unwrap_or_default(),
                )
            }
        }
    }
}

impl Verify {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let findings = match self.bundle.as_deref().zip(self.key.as_ref()) {
            Some((bundle, key)) => vec![self.offline(bundle, key).await?],
            None => Session::with(options, async |session| self.live(session).await).await?,
        };
        let verified = findings.iter().all(|finding| matches!(finding, Finding::Verified(_)));
        if options.json {
            output::json(&serde_json::json!({"verified": verified, "logs": findings}))?;
        } else {
            findings.iter().try_for_each(|finding| output::print(finding.describe(self.since.as_ref())))?;
        }
        Ok(if verified { Exit::Success } else { Exit::Failed })
    }

    async fn offline(&self, bundle: &Path, key: &VerifierKey) -> anyhow::Result<Finding> {
        let name = bundle.display().to_string();
        let unreadable = move |error| Error::Invalid(format!("cannot read {name}: {error}"));
        let file = tokio::fs::File::open(bundle).await.map_err(&unreadable)?;
        let export = ReaderStream::with_capacity(file, READ_AT_ONCE).map_err(unreadable).boxed();
        Ok(Finding::new(None, verify(export, key, self.since.as_ref()).await?))
    }

    async fn live(&self, session: &Session) -> anyhow::Result<Vec<Finding>> {
        let key = match &self.key {
            Some(key) => key.clone(),
            None => session.api.verifier_key().await?,
        };
        let orgs = match &self.org {
            Some(org) => vec![org.clone()],
            None => session.api.organisations().await?.into_iter().map(|org| org.name).collect(),
        };
        let (mut findings, mut since) = (Vec::new(), self.since.as_ref());
        for org in &orgs {
            let since = since.take_if(|since| since.org() == org);
            let export = session.api.export(org).await?;
            let result =
                verify(export, &key, since).await.with_context(|| format!("cannot read the log of {org}"))?;
            findings.push(Finding::new(Some(org), result));
        }
        // A log that has vanished must not pass for one that was extended.
        findings.extend(since.map(|_| Finding::new(None, Err(Problem::ForeignSince.into()))));
        if findings.is_empty() {
            bail!(Usage(crate::ledger::NO_LOG.into()));
        }
        Ok(findings)
    }
}
