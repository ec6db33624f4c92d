//! `aedile audit`: where steps went, how well, and whether planted text stayed where it should.

mod canaries;
mod log;
mod placements;

use std::{collections::BTreeSet, path::PathBuf, pin::pin};

use aedile_ledger::{
    Error,
    api::{EntryFilter, Organisation},
};
use anyhow::bail;
use futures::TryStreamExt;
use serde::Serialize;

use self::{canaries::Canaries, placements::Placements};
use crate::{
    exit::{Exit, Usage},
    options::Options,
    output,
    session::{CitedRules, Session},
};

const RUNS_IN_FLIGHT: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Audit {
    /// Fail if a text from this file reached a destination that is not cleared for its class
    ///
    /// The file is a YAML list of `{text: …, class: …}`.
    #[arg(long, value_name = "FILE")]
    canaries: Option<PathBuf>,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    placements: placements::Summary<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    canaries: Option<&'a canaries::Findings>,
}

impl Audit {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let mut canaries = self.canaries.as_deref().map(Canaries::read).transpose()?;
        let mut placements = Placements::default();
        Session::with(options, async |session| {
            let (api, payloads, mut cited) = (&*session.api, canaries.is_some(), CitedRules::default());
            let logs = readable_logs(session, options).await?;
            // One pass over the logs is far quicker than a request for each run. But a log has no payloads, a
            // closed one cannot be paged, and a namespace may have runs in one that the caller cannot read.
            let by_run =
                payloads || options.namespace.is_some() || logs.iter().any(|org| !org.closed.is_empty());
            for namespace in namespaces(&logs, options).into_iter().filter(|_| by_run) {
                let journals = session
                    .runs(Some(namespace))
                    .map_ok(async |view| Ok::<_, Error>((api.entries(view.run, 0, payloads).await?, view)));
                let mut journals = pin!(journals.try_buffered(RUNS_IN_FLIGHT));
                while let Some((journal, view)) = journals.try_next().await? {
                    cited.fetch(api, &journal).await?;
                    placements.add(&journal, &cited);
                    if let Some(canaries) = &mut canaries {
                        canaries.trace(&view, &journal, &cited)?;
                    }
                }
            }
            // Gateway calls are in no run, so only one who may read a log sees them.
            let kind = by_run.then(|| "call".into());
            let filter = EntryFilter { namespace: options.namespace.clone(), kind, ..EntryFilter::default() };
            for org in &logs {
                let mut stretches = pin!(log::read(&session.api, org, &filter));
                while let Some(entries) = stretches.try_next().await? {
                    cited.fetch(api, &entries).await?;
                    placements.add(&entries, &cited);
                }
            }
            Ok(())
        })
        .await?;

        let findings = canaries.map(Canaries::findings);
        if options.json {
            output::json(&Json { placements: placements.summary(), canaries: findings.as_ref() })?;
        } else {
            output::print(placements.summary())?;
            findings.iter().try_for_each(|findings| output::print(format_args!("\n{findings}")))?;
        }
        Ok(if findings.is_some_and(|findings| !findings.leaks.is_empty()) {
            Exit::Failed
        } else {
            Exit::Success
        })
    }
}

/// Those that bear on the namespace, if one was named.
async fn readable_logs(session: &Session, options: &Options) -> anyhow::Result<Vec<Organisation>> {
    let mut logs = session.api.organisations().await?;
    match &options.namespace {
        Some(namespace) => logs.retain(|org| org.namespaces.contains(namespace)),
        None if logs.is_empty() => {
            bail!(Usage(format!("{}; -n audits one namespace", crate::ledger::NO_LOG)))
        }
        None => {}
    }
    Ok(logs)
}

/// The one that was named, or else those of the logs.
fn namespaces(logs: &[Organisation], options: &Options) -> BTreeSet<String> {
    match &options.namespace {
        Some(namespace) => [namespace.clone()].into(),
        None => logs.iter().flat_map(|org| org.namespaces.clone()).collect(),
    }
}
