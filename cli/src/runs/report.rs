//! A run as `--json` prints it.

use aedile_crds::{Class, Phase};
use aedile_ledger::{Entry, Event, Reason, RunId, StepId, api::RunView, entry::Failure};
use aedile_policies::{Permission, Placement};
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
        }
    }

    pub fn with_steps(self, entries: &'a [Entry]) -> Self {
        let mut steps = Vec::<Step>::new();
        for entry in entries {
            if let (Event::Result { failure, .. }, Some(step)) = (&entry.event, steps.last_mut()) {
                step.failure = *failure;
            }
            steps.extend(Step::of(entry));
        }
        Self { steps: Some(steps), ..self }
    }
}

/// One decision of the gate.
#[derive(Serialize)]
pub struct Step<'a> {
    pub id: StepId,
    kind: &'static str,
    class: Class,
    outcome: &'static str,
    /// The substrate, the analyzer or the written folder that material went to.
    destination: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
}

impl<'a> Step<'a> {
    pub fn of(entry: &'a Entry) -> Option<Self> {
        let (outcome, destination, tool) = match &entry.event {
            Event::Inference { placement, .. } => {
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
                ("allowed", facts.write.as_ref().map(|write| write.folder.as_str()), facts.tool.as_deref())
            }
            Event::Tool { facts, .. } => ("refused", None, facts.tool.as_deref()),
            Event::Analysis { analyzer, .. } => ("allowed", Some(analyzer.as_str()), None),
            _ => return None,
        };
        let (id, kind, class) = (entry.step()?, entry.event.kind(), entry.event.label()?.class());
        Some(Self { id, kind, class, outcome, destination, tool, failure: None })
    }
}
