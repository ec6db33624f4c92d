//! The memory and mail tools. What they store and fetch is in the ledger, and keeps its label.

use std::fmt::Write;

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_ledger::{
    Error,
    api::{Act, Done, Draft, Errand, NoteKind},
};
use aedile_policies::Label;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Family, Scope};
use crate::patiently;

const MOST_FOUND: u8 = 20;
const DEFAULT_FOUND: u8 = 5;
const DEFAULT_LEASE_SECONDS: u32 = 600;

pub(super) struct Keeping;

pub(super) struct Plan(Act);

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        if matches!(self.0, Act::Search { .. }) { Reach::Inside } else { Reach::InsideAlone }
    }
}

/// The parameters of all five tools. The schema of each has been checked.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    action: Option<String>,
    key: String,
    value: Option<String>,
    #[serde(alias = "source")]
    kind: Option<NoteKind>,
    weight: Option<f64>,
    trigger: Option<String>,
    namespace: Option<String>,
    query: String,
    limit: Option<u8>,
    to: String,
    text: String,
    lease_secs: Option<u32>,
    number: u64,
    requeue: Option<bool>,
}

#[async_trait]
impl Family for Keeping {
    type Plan = Plan;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let granted = TOOLS.iter().filter(|(name, ..)| scope.has(name));
        Ok(Offer::of(granted.map(|(name, description, required)| ToolSpec {
            name: (*name).to_owned(),
            description: (*description).to_owned(),
            parameters: json!({"type": "object", "required": required, "properties": properties(name, &scope.agent.shared_memory)}),
        })))
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Plan, String> {
        let given = Arguments::deserialize(&call.arguments)
            .map_err(|error| format!("The arguments do not fit the tool: {error}"))?;
        let declared = &scope.agent.shared_memory;
        let (key, shared, limit) = (given.key, given.namespace, given.limit.unwrap_or(DEFAULT_FOUND));
        if shared.as_ref().is_some_and(|space| !declared.contains(space)) {
            return Err(
                "This agent has no shared space of that name. Leave out `namespace` for its own.".into()
            );
        }
        Ok(Plan(match call.name.as_str() {
            "memory_write" if given.action.as_deref() == Some("forget") => Act::Forget { shared, key },
            "memory_write" => {
                let text = given.value.ok_or("To remember something, give it as `value`.")?;
                let weight = (given.weight.unwrap_or(0.5) * 100.0) as u8;
                let draft =
                    Draft { key, text, kind: given.kind.unwrap_or_default(), weight, trigger: given.trigger };
                Act::Remember { shared, draft }
            }
            "memory_search" => {
                let all = || declared.iter().cloned().map(Some).chain([None]).collect();
                let spaces = shared.map_or_else(all, |space| vec![Some(space)]);
                Act::Search { spaces, query: given.query, kind: given.kind, limit }
            }
            "mail_post" => Act::Post { to: given.to, text: given.text, call: call.id.clone() },
            "mail_pull" => Act::Pull { limit, seconds: given.lease_secs.unwrap_or(DEFAULT_LEASE_SECONDS) },
            _ => Act::Acknowledge { number: given.number, requeue: given.requeue.unwrap_or_default() },
        }))
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let seq = clearance.id().seq;
        let errand = Errand { lease: scope.lease, seq, act: clearance.redeem()?.0 };
        match patiently(|| scope.node.ledger.errand(errand.clone())).await {
            Ok(done) => Ok(outcome(done)),
            Err(Error::Forbidden(_)) => Err(Halt::Lost),
            Err(error @ (Error::Invalid(_) | Error::TooLarge { .. })) => {
                Ok(ToolOutcome::error(format!("Not done: {error}."), Label::default()))
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn outcome(done: Done) -> ToolOutcome {
    let mut outcome = ToolOutcome::default();
    let mut add = |heading: String, text: &str, label: &Label| {
        let _infallible = writeln!(outcome.text, "[{heading}]\n{text}\n");
        outcome.label.join(&label.fixed());
    };
    match done {
        Done::Stored => return ToolOutcome::ok("Done.", Label::default()),
        Done::Notes(notes) => {
            for note in notes {
                let Draft { key, text, kind, trigger, .. } = note.draft;
                let when = trigger.map(|trigger| format!("; when: {trigger}")).unwrap_or_default();
                let heading =
                    format!("{key}; {} note in {}, {:.0}{when}", kind.name(), note.space.0, note.written);
                add(heading, &text, &note.label);
            }
        }
        Done::Mail(all) => {
            for mail in all {
                add(
                    format!("message {} from {}, {:.0}", mail.number, mail.from, mail.posted),
                    &mail.text,
                    &mail.label,
                );
            }
        }
    }
    // A folder's class may have been raised since the text was stored.
    let folders = outcome.label.causes.keys().filter_map(|cause| cause.strip_prefix("folder:"));
    outcome.sources = folders.map(|folder| format!("/{folder}")).collect();
    if outcome.text.is_empty() {
        outcome.text = "Nothing was found.".into();
    }
    outcome
}

/// Each with its description and its required parameters.
const TOOLS: [(&str, &str, &[&str]); 5] = [
    (
        "memory_write",
        "Keep a note for later runs under a key, replacing what the key held, or forget one.",
        &["key"],
    ),
    (
        "memory_search",
        "Search your notes from earlier runs by keywords. The best match comes first.",
        &["query"],
    ),
    (
        "mail_post",
        "Leave a message in another agent's mailbox. It does not start that agent.",
        &["to", "text"],
    ),
    (
        "mail_pull",
        "Take the oldest messages from your mailbox. Each comes back unless you acknowledge it.",
        &[],
    ),
    ("mail_ack", "Acknowledge a message that you pulled and have dealt with, or give it back.", &["number"]),
];

fn properties(tool: &str, spaces: &[String]) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let kind = json!({"type": "string", "enum": ["episodic", "semantic", "procedural"], "description": "An event, a fact or a procedure."});
    let limit = json!({"type": "integer", "minimum": 1, "maximum": MOST_FOUND});
    let mut properties = match tool {
        "memory_write" => json!({
            "action": {"type": "string", "enum": ["remember", "forget"]},
            "key": text("A short name for the note."),
            "value": text("The note."),
            "kind": kind,
            "weight": {"type": "number", "minimum": 0, "maximum": 1, "description": "How important or how sure."},
            "trigger": text("When a procedure applies."),
        }),
        "memory_search" => json!({"query": text("Keywords."), "limit": limit, "source": kind}),
        "mail_post" => json!({"to": text("The agent's name."), "text": text("The message.")}),
        "mail_pull" => {
            json!({"limit": limit, "lease_secs": {"type": "integer", "minimum": 1, "maximum": 86_400}})
        }
        _ => json!({"number": {"type": "integer", "minimum": 1}, "requeue": {"type": "boolean"}}),
    };
    if tool.starts_with("memory") && !spaces.is_empty() {
        properties["namespace"] = json!({"type": "string", "enum": spaces, "description": "A shared space."});
    }
    properties
}
