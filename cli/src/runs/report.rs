//! A run as `--json` prints it.

use std::collections::{BTreeMap, VecDeque};

use aedile_crds::{Class, Phase};
use aedile_ledger::{
    Entry, Event, Reason, RunId, StepId,
    api::{Request, RunView},
    entry::{Failure, Served},
};
use aedile_policies::{Permission, Placement};
use aedile_words::{model_call, reached};
use serde::Serialize;

#[derive(Serialize)]
pub struct Report<'a> {
    run: RunId,
    namespace: &'a str,
    agent: &'a str,
    phase: Phase,
    class: Class,
    answer: Option<&'a str>,
    reason: Option<Reason>,
    /// What else a stopped run has to say, such as a substrate's error text.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<Step<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<RunId>,
    /// What it waits for a person to settle.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    requests: &'a [Request],
}

impl<'a> Report<'a> {
    pub fn new(view: &'a RunView) -> Self {
        Self {
            run: view.run,
            namespace: &view.namespace,
            agent: &view.agent,
            phase: view.phase,
            class: view.class,
            answer: view.answer.as_deref(),
            reason: view.reason,
            detail: view.detail.as_deref(),
            steps: None,
            parent: view.parent,
            requests: &[],
        }
    }

    pub fn with_steps(self, entries: &'a [Entry]) -> Self {
        let failures = failures(entries);
        let step = |step: Step<'a>| Step { failure: failures.get(&step.id.seq).copied(), ..step };
        Self { steps: Some(entries.iter().filter_map(Step::of).map(step).collect()), ..self }
    }

    pub fn with_requests(self, requests: &'a [Request]) -> Self {
        Self { requests, ..self }
    }
}

/// How steps failed, by the numbers of their decisions. Calls that ran at once have their results in order.
pub fn failures<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> BTreeMap<u32, Failure> {
    let (mut failures, mut open, mut last_call) = (BTreeMap::new(), VecDeque::new(), None);
    for entry in entries {
        let is_call = matches!(entry.event, Event::Tool { permission: Permission::Allowed, .. });
        match &entry.event {
            Event::Result { failure, .. } | Event::Served(Served { failure, .. }) => {
                failures.extend(open.pop_front().flatten().zip(*failure));
            }
            _ if is_call && last_call == Some(entry.fence) => open.push_back(entry.seq),
            event if event.policy().is_some() => open = [entry.seq].into(),
            _ => {}
        }
        last_call = is_call.then_some(entry.fence);
    }
    failures
}

/// One decision of the gate.
#[derive(Serialize)]
pub struct Step<'a> {
    pub id: StepId,
    kind: &'static str,
    class: Class,
    outcome: &'static str,
    /// The substrate, analyzer, written folder, MCP server, host rule or agent that material went to.
    destination: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    /// The run that it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    child: Option<RunId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

impl<'a> Step<'a> {
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let (outcome, destination, tool) = match &entry.event {
            Event::Spawned(spawn) => ("started", spawn.target.as_deref(), None),
            Event::Tool { facts, permission: Permission::Ask, .. } => ("asked", None, facts.tool.as_deref()),
            event if let Some((_, placement)) = model_call(event) => {
                let outcome = match placement {
                    Placement::Placed(_) => "placed",
                    Placement::Hold(_) => "held",
                    Placement::Queue(_) => "queued",
                    Placement::Redact => "redacted",
                    Placement::Brief(_) => "briefed",
                };
                (outcome, placement.destination(), None)
            }
            Event::Tool { facts, permission: Permission::Allowed, .. } => {
                ("allowed", reached(facts).next().map(|(_, name)| name), facts.tool.as_deref())
            }
            Event::Tool { facts, .. } => ("refused", None, facts.tool.as_deref()),
            Event::Analysis { analyzer, .. } => ("allowed", Some(analyzer.as_str()), None),
            _ => return None,
        };
        let (id, kind, class) = (entry.step()?, entry.event.kind(), entry.event.label()?.class());
        let child = if let Event::Spawned(spawn) = &entry.event { Some(spawn.child) } else { None };
        Some(Self { id, kind, class, outcome, destination, tool, child, failure: None })
    }
}
