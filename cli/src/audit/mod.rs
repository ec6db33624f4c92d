//! `aedile audit`: where steps went, how well, and whether planted text stayed where it should.

mod canaries;
mod placements;

use std::{collections::BTreeSet, path::PathBuf};

use aedile_ledger::{Error, Event, api::EntryFilter};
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
            for namespace in namespaces(session, options).await? {
                let journals = session
                    .runs(Some(namespace))
                    .map_ok(async |view| Ok::<_, Error>((api.entries(view.run, 0, payloads).await?, view)));
                let mut journals = std::pin::pin!(journals.try_buffered(RUNS_IN_FLIGHT));
                while let Some((journal, view)) = journals.try_next().await? {
                    cited.fetch(api, &journal).await?;
                    placements.add(&journal, &cited);
                    if let Some(canaries) = &mut canaries {
                        canaries.trace(&view, &journal, &cited)?;
                    }
                }
            }
            gateway_calls(session, options, &mut cited, &mut placements).await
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

/// They are in no run, so only one who may read a log sees them. They have no payloads to search.
async fn gateway_calls(
    session: &Session,
    options: &Options,
    cited: &mut CitedRules,
    placements: &mut Placements,
) -> anyhow::Result<()> {
    let mut organisations = session.api.organisations().await?;
    organisations
        .retain(|org| options.namespace.as_ref().is_none_or(|namespace| org.namespaces.contains(namespace)));
    for org in organisations {
        let mut filter = EntryFilter {
            namespace: options.namespace.clone(),
            kind: Some("call".into()),
            ..EntryFilter::default()
        };
        while filter.from < Some(org.entries) {
            let page = session.api.page(&org.name, filter.clone()).await?;
            cited.fetch(&*session.api, &page.entries).await?;
            for logged in &page.entries {
                if let Event::Call(call) = &logged.entry.event {
                    placements.add_call(call, &cited[&call.policy]);
                }
            }
            filter.from = Some(page.next);
        }
    }
    Ok(())
}

/// The one that was named, or else those of every log that the caller may read.
async fn namespaces(session: &Session, options: &Options) -> anyhow::Result<BTreeSet<String>> {
    if let Some(namespace) = &options.namespace {
        return Ok([namespace.clone()].into());
    }
    let organisations = session.api.organisations().await?;
    if organisations.is_empty() {
        bail!(Usage(format!("{}; -n audits one namespace", crate::ledger::NO_LOG)));
    }
    Ok(organisations.into_iter().flat_map(|org| org.namespaces).collect())
}
