//! Commands on the database's file. They run where it is: in the ledger's pod, or beside a state folder.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use aedile_ledger::{Database, backup, move_to_postgres};
use anyhow::{Context, bail};
use serde_json::json;

use super::Outcome;
use crate::{
    draft::Draft,
    exit::{Exit, Usage},
    options::Options,
    session::{DATABASE, DATABASE_URL},
    words::count,
};

const MAX_URL_BYTES: u64 = 1 << 16;

#[derive(Debug, clap::Args)]
struct Source {
    /// In the ledger's pod, the folder of its database: /var/lib/aedile
    #[arg(long, value_name = "DIR", conflicts_with = "state")]
    data: Option<PathBuf>,
}

impl Source {
    fn file(&self, options: &Options) -> anyhow::Result<PathBuf> {
        let Some(folder) = self.data.as_ref().or(options.state.as_ref()) else {
            bail!(Usage(
                "give --state DIR, or on a cluster, run this in the pod aedile-ledger-0 with `kubectl exec` and \
                 --data /var/lib/aedile"
                    .into()
            ));
        };
        if folder.join(DATABASE_URL).exists() {
            bail!(Usage("this ledger has moved to PostgreSQL; use that database's own tools".into()));
        }
        Ok(folder.join(DATABASE))
    }
}

#[derive(Debug, clap::Args)]
pub struct Backup {
    /// A new file, or `-` for standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    source: Source,
}

impl Backup {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let database = self.source.file(options)?;
        if self.out == Path::new("-") {
            return to_standard_output(&database).await.map(|()| Exit::Success);
        }
        backup(&database, &self.out).await?;
        let file = self.out.display().to_string();
        Outcome::new(format!("Copied the ledger to {file}"), json!({"file": file})).print(options)
    }
}

/// SQLite writes only to a file, and the ledger's own volume may be too full for a second copy.
async fn to_standard_output(database: &Path) -> anyhow::Result<()> {
    if io::stdout().is_terminal() {
        bail!(Usage(
            "a terminal would damage the backup; redirect it, and do not give `kubectl exec` -t".into()
        ));
    }
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let copy = folder.path().join(DATABASE);
    backup(database, &copy).await?;
    let mut file = File::open(&copy)?;
    // Unlinked first, so that no payloads stay behind if this is killed while it writes.
    folder.close()?;
    io::copy(&mut file, &mut io::stdout().lock()).context("cannot write to standard output")?;
    Ok(io::Write::flush(&mut io::stdout())?)
}

#[derive(Debug, clap::Args)]
#[command(after_help = "The URL of an empty PostgreSQL database is read from standard input.")]
pub struct Move {
    #[command(flatten)]
    source: Source,
}

impl Move {
    pub(super) async fn run(self, options: &Options) -> anyhow::Result<Outcome> {
        let database = self.source.file(options)?;
        let url =
            io::read_to_string(io::stdin().take(MAX_URL_BYTES)).context("cannot read standard input")?;
        let entries = move_to_postgres(&database, &Database::postgres(&url)?).await?;
        let next = match &options.state {
            Some(folder) => {
                Draft::replace(&folder.join(DATABASE_URL), url.as_bytes())?;
                "The state folder now uses it"
            }
            None => "Now set the chart's ledger.postgres.secretName",
        };
        let text = format!(
            "Moved {} to PostgreSQL. {next}.\n{} still holds every payload; delete it once `aedile verify` passes.",
            count(entries, "entry"),
            database.display(),
        );
        Ok(Outcome::new(text, json!({"entries": entries})))
    }
}
