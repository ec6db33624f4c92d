//! `aedile status`: what there is, what is wrong, and what to do about it.

use std::collections::{BTreeMap, BTreeSet};

use aedile_crds::Phase;
use aedile_ledger::{
    Error, Reason, VerifierKey,
    api::{Fleet, Health, Organisation, Quota, QuotaView, RunFilter, UsageFilter},
};
use futures::TryStreamExt;
use serde::Serialize;

use crate::{
    exit::Exit,
    options::Options,
    output::{self, BAD, BOLD, GOOD, WARNING, line, paint},
    session::Session,
    words::{self, count},
};

const UNFINISHED: [Phase; 5] = [Phase::Pending, Phase::Running, Phase::Queued, Phase::Waiting, Phase::Held];

/// It has only what the caller may see.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    key: VerifierKey,
    logs: Vec<Organisation>,
    fleet: Option<Fleet>,
    /// Whose runs were counted. Without one, those of all.
    namespace: Option<String>,
    runs: BTreeMap<Phase, u64>,
    /// Of the Queued runs, those that wait for a quota.
    over_quota: u64,
    quotas: Vec<QuotaView>,
    problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
struct Problem {
    problem: String,
    advice: String,
}

pub async fn run(options: &Options) -> anyhow::Result<Exit> {
    let mut status = Session::with(options, async |session| Status::read(session, options).await).await?;
    status.problems = status.diagnose(&options.command_prefix(), options.state.is_some());
    if options.json { output::json(&status) } else { output::print(status.describe()) }?;
    Ok(if status.problems.is_empty() { Exit::Success } else { Exit::Failed })
}

impl Status {
    async fn read(session: &Session, options: &Options) -> anyhow::Result<Self> {
        let key = session.api.verifier_key().await?;
        if let Some(embedded) = &session.embedded {
            embedded.release_dead_nodes().await?;
        }
        let fleet = match session.api.fleet().await {
            Err(Error::Forbidden(_)) => None,
            fleet => Some(fleet?),
        };
        // The fleet takes the same right as the runs of all namespaces.
        let namespace = (fleet.is_none() || options.namespace.is_some()).then(|| session.namespace.clone());
        let (mut runs, mut over_quota) = (BTreeMap::new(), 0);
        for phase in UNFINISHED {
            let filter =
                RunFilter { namespace: namespace.clone(), phase: Some(phase), ..RunFilter::default() };
            let reasons: Vec<_> =
                session.matching_runs(filter).map_ok(|run| run.reason).try_collect().await?;
            if phase == Phase::Queued {
                over_quota = reasons.iter().filter(|reason| **reason == Some(Reason::Quota)).count() as u64;
            }
            runs.insert(phase, reasons.len() as u64);
        }
        let usage =
            session.api.usage(UsageFilter { namespace: namespace.clone(), ..UsageFilter::default() }).await?;
        Ok(Self {
            key,
            logs: session.api.organisations().await?,
            fleet,
            namespace,
            runs,
            over_quota,
            quotas: usage.quotas,
            problems: Vec::new(),
        })
    }

    fn diagnose(&self, aedile: &str, embedded: bool) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut report = |problem, advice| problems.push(Problem { problem, advice });
        let scope = self.namespace.as_ref().map_or("-A".to_owned(), |namespace| format!("-n {namespace}"));
        let list = |phase: Phase| format!("`{aedile} runs {scope} --phase {phase}`");

        for Organisation { name, .. } in self.logs.iter().filter(|log| log.diverged) {
            report(
                format!(
                    "The log of {name} is behind or differs from its last checkpoint, and takes no entries."
                ),
                format!(
                    "Restore a newer backup, or accept the loss with `{aedile} ledger recover --org {name}`."
                ),
            );
        }
        for (name, health) in self.fleet.iter().flat_map(|fleet| &fleet.substrates) {
            if let Health::Down { reason } = health {
                report(
                    format!("No node can use the substrate {name}: {reason}."),
                    "Check its server, its address and its Secret.".to_owned(),
                );
            }
        }
        for (server, pool, fault) in
            self.servers().filter_map(|(name, pool, tools)| Some((name, pool, tools.err()?)))
        {
            report(
                format!("In the pool {pool}, the MCP server {server} {fault}."),
                "Check its entry in the Policy's mcpServers. The node's log has the server's own words."
                    .to_owned(),
            );
        }
        let raise =
            format!("Wait, or raise the Policy's limits. `{aedile} usage {scope}` shows who spent it.");
        // A minute's requests are back before anyone could act.
        let daily = self.quotas.iter().filter(|it| it.quota != Quota::RequestsPerMinute);
        for QuotaView { namespace, quota, .. } in daily.filter(|it| it.used >= it.limit) {
            report(format!("The {quota} of {namespace} is spent until midnight UTC."), raise.clone());
        }
        if self.over_quota > 0 {
            report(format!("{} waiting for a quota.", count(self.over_quota, "run")), raise);
        }
        let unattended = self.fleet.as_ref().is_some_and(|fleet| !fleet.nodes.iter().any(|node| node.live));
        for (&phase, &number) in self.runs.iter().filter(|(_, number)| **number > 0) {
            let (what, advice) = match phase {
                Phase::Held => {
                    ("held", format!("`{aedile} why RUN` has the cause; fix it, then `{aedile} resume RUN`"))
                }
                Phase::Waiting => (
                    "waiting for a person",
                    format!("`{aedile} approvals {scope}` shows what is asked, and how to answer"),
                ),
                _ if unattended && embedded => {
                    ("left by its command", format!("Continue each with `{aedile} resume RUN`"))
                }
                _ if unattended => {
                    ("with no live node", "Look at the pods of the DaemonSets aedile-pool-*".to_owned())
                }
                _ => continue,
            };
            report(
                format!("{} {what}.", count(number, "run")),
                format!("{advice}. {} lists them.", list(phase)),
            );
        }
        problems
    }

    /// Each MCP server's name and pool, with the number of its tools or why they are not known.
    fn servers(&self) -> impl Iterator<Item = (&str, &str, Result<usize, &String>)> {
        self.fleet.iter().flat_map(|fleet| &fleet.servers).filter_map(|(key, tools)| {
            let (pool, name) = key.rsplit_once('/')?.0.split_once('/')?;
            Some((name, pool, tools.as_ref().map(BTreeSet::len)))
        })
    }

    fn describe(&self) -> String {
        let logs = self.logs.iter().map(|log| {
            let state = if log.diverged { paint(BAD, ", diverged") } else { String::new() };
            format!("{}: {}{state}", line(&log.name), count(log.entries, "entry"))
        });
        let runs = self.runs.iter().map(|(phase, number)| format!("{number} {}", words::phase(*phase)));
        let of =
            self.namespace.as_ref().map(|namespace| format!(" in {}", line(namespace))).unwrap_or_default();
        let (nodes, substrates) = match &self.fleet {
            Some(fleet) => (pools(fleet), fleet.substrates.iter().map(substrate).collect()),
            None => (
                vec!["not shown: it takes `list runs` in all namespaces".to_owned()],
                vec!["likewise".to_owned()],
            ),
        };
        let servers = self.servers().map(|(name, pool, tools)| {
            let state =
                tools.map_or_else(|fault| paint(BAD, line(fault)), |tools| count(tools as u64, "tool"));
            format!("{} in pool {}: {state}", line(name), line(pool))
        });
        let quotas = self.quotas.iter().map(|QuotaView { namespace, quota, used, limit, .. }| {
            let percent = used.saturating_mul(100).checked_div(*limit).unwrap_or(100);
            format!("{}: {percent}% of {quota}", line(namespace))
        });
        let sections = [
            ("Ledger", vec![self.key.to_string()], ""),
            ("Logs", logs.collect(), "none that you may read"),
            ("Nodes", nodes, "none"),
            ("Substrates", substrates, "no live node reports on any"),
            ("MCP servers", servers.collect(), ""),
            ("Quotas", quotas.collect(), ""),
            ("Runs", vec![runs.collect::<Vec<_>>().join(", ") + &of], ""),
        ];
        let shown =
            sections.into_iter().filter(|(_, lines, otherwise)| !lines.is_empty() || !otherwise.is_empty());
        let rows = shown.flat_map(|(heading, lines, otherwise)| {
            let headings = std::iter::once(paint(BOLD, heading)).chain(std::iter::repeat(String::new()));
            headings.zip(if lines.is_empty() { vec![otherwise.to_owned()] } else { lines }).map(Into::into)
        });
        let problems = (self.problems.iter())
            .map(|it| format!("\n\n{}\n  {}", paint(WARNING, line(&it.problem)), line(&it.advice)));
        output::columns::<2>(&rows.collect::<Vec<_>>()) + &problems.collect::<String>()
    }
}

fn pools(fleet: &Fleet) -> Vec<String> {
    let mut pools = BTreeMap::<_, (u64, u64)>::new();
    for node in &fleet.nodes {
        let (live, silent) = pools.entry(&node.enrolment.pool).or_default();
        *(if node.live { live } else { silent }) += 1;
    }
    pools
        .iter()
        .map(|(pool, (live, silent))| format!("pool {}: {live} live, {silent} silent", line(pool)))
        .collect()
}

fn substrate((name, health): (&String, &Health)) -> String {
    let health = match health {
        Health::Ready => paint(GOOD, "ready"),
        Health::Loading => paint(WARNING, "loading"),
        Health::Down { reason } => paint(BAD, format_args!("down ({})", line(reason))),
    };
    format!("{}: {health}", line(name))
}

#[cfg(test)]
mod tests {
    use aedile_ledger::SecretKey;

    use super::*;

    #[test]
    fn on_a_cluster_it_points_at_substrates_and_pods() {
        let substrates =
            [("far".into(), Health::Down { reason: "Timeout".into() }), ("near".into(), Health::Loading)];
        let mut status = Status {
            key: SecretKey::generate().verifier_key(),
            logs: Vec::new(),
            fleet: Some(Fleet { nodes: Vec::new(), substrates: substrates.into(), ..Fleet::default() }),
            namespace: None,
            runs: [(Phase::Pending, 2), (Phase::Held, 0)].into(),
            over_quota: 0,
            quotas: Vec::new(),
            problems: Vec::new(),
        };
        let problems: Vec<_> = status.diagnose("aedile", false).into_iter().map(|it| it.problem).collect();
        assert_eq!(problems, ["No node can use the substrate far: Timeout.", "2 runs with no live node."]);
        let servers = [
            ("shared/tickets/1a", Err("cannot be reached".into())),
            ("shared/wiki/2b", Ok(["wiki__find".into()].into())),
        ];
        status.fleet = Some(Fleet {
            servers: servers.map(|(key, tools)| (key.into(), tools)).into(),
            ..Fleet::default()
        });
        assert_eq!(
            status.diagnose("aedile", false)[0].problem,
            "In the pool shared, the MCP server tickets cannot be reached."
        );
        assert!(status.describe().contains("wiki in pool shared: 1 tool"));
        status.fleet = None;
        assert!(status.diagnose("aedile", false).is_empty());
    }
}
