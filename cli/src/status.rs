//! `aedile status`: what there is, what is wrong, and what to do about it.

use std::collections::BTreeMap;

use aedile_crds::Phase;
use aedile_ledger::{
    Error, VerifierKey,
    api::{Fleet, Health, Organisation, RunFilter},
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
struct Status {
    key: VerifierKey,
    logs: Vec<Organisation>,
    fleet: Option<Fleet>,
    /// Whose runs were counted. Without one, those of all.
    namespace: Option<String>,
    runs: BTreeMap<Phase, u64>,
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
        let mut runs = BTreeMap::new();
        for phase in UNFINISHED {
            let filter =
                RunFilter { namespace: namespace.clone(), phase: Some(phase), ..RunFilter::default() };
            runs.insert(phase, session.matching_runs(filter).try_fold(0, async |sum, _| Ok(sum + 1)).await?);
        }
        Ok(Self {
            key,
            logs: session.api.organisations().await?,
            fleet,
            namespace,
            runs,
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
        let unattended = self.fleet.as_ref().is_some_and(|fleet| !fleet.nodes.iter().any(|node| node.live));
        for (&phase, &number) in self.runs.iter().filter(|(_, number)| **number > 0) {
            let (what, advice) = match phase {
                Phase::Held => {
                    ("held", format!("`{aedile} why RUN` has the cause; fix it, then `{aedile} resume RUN`"))
                }
                Phase::Waiting => {
                    ("waiting for a person", format!("Settle each with `{aedile} answer RUN done|redo`"))
                }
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
        let sections = [
            ("Ledger", vec![self.key.to_string()], ""),
            ("Logs", logs.collect(), "none that you may read"),
            ("Nodes", nodes, "none"),
            ("Substrates", substrates, "no live node reports on any"),
            ("Runs", vec![runs.collect::<Vec<_>>().join(", ") + &of], ""),
        ];
        let rows = sections.into_iter().flat_map(|(heading, lines, otherwise)| {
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
            problems: Vec::new(),
        };
        let problems: Vec<_> = status.diagnose("aedile", false).into_iter().map(|it| it.problem).collect();
        assert_eq!(problems, ["No node can use the substrate far: Timeout.", "2 runs with no live node."]);
        status.fleet = None;
        assert!(status.diagnose("aedile", false).is_empty());
    }
}
