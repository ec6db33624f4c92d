//! Why a decision came out as it did, from the rules that it cites.

use aedile_crds::{Class, Consent};
use aedile_ledger::Event;
use aedile_policies::{PlacementRule, Rules, ToolFacts};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Candidate, candidates, keyword, list, model_call};

#[derive(Default, Serialize, JsonSchema)]
pub struct Grounds {
    /// What the policy says of such a step.
    pub rule: Option<String>,
    /// For a model call, each substrate, the best first.
    pub candidates: Vec<Candidate>,
}

impl Grounds {
    pub fn of(event: &Event, cited: Option<&Rules>) -> Self {
        let rule = match (event, cited, event.label()) {
            (_, Some(rules), Some(label)) if let Some((facts, _)) = model_call(event) => {
                let rule = rules.rule_for(label.class()).map(placement_rule);
                return Self { rule, candidates: candidates::explain(rules, label, facts) };
            }
            (Event::Tool { facts, .. }, Some(rules), _) => Some(tool_rule(rules, facts)),
            (Event::Analysis { analyzer, .. }, Some(rules), _) => {
                rules.analyzers.get(analyzer).map(|class| format!("the analyzer is cleared for {class}"))
            }
            (Event::Spawned(_), ..) => {
                Some("a run may start another with anything, and the label goes with it".into())
            }
            _ => None,
        };
        Self { rule, candidates: Vec::new() }
    }
}

fn placement_rule((class, rule): (Class, &PlacementRule)) -> String {
    let prefer =
        (!rule.prefer.is_empty()).then(|| format!("; prefer {}", list(rule.prefer.iter().map(keyword))));
    let (allow, otherwise) = (list(&rule.allow), keyword(&rule.on_unavailable));
    format!("for {class}, allow {allow}{}; otherwise {otherwise}", prefer.unwrap_or_default())
}

fn tool_rule(rules: &Rules, facts: &ToolFacts) -> String {
    let allow: Vec<_> = rules.tools.allow.iter().map(|tools| format!("allow {}", list(tools))).collect();
    let mut parts = if allow.is_empty() { vec!["no policy allows any tool".to_owned()] } else { allow };
    parts.extend(facts.denied_by.iter().map(|rule| format!("denied by {rule}")));
    parts.extend((!rules.tools.ask.is_empty()).then(|| format!("ask for {}", list(&rules.tools.ask))));
    let written = facts.write.as_ref().and_then(|write| rules.folders.get_key_value(&write.folder));
    parts.extend(written.map(|(name, folder)| format!("the folder {name} takes up to {}", folder.clearance)));
    let hosts = facts.host.iter().flat_map(|host| &host.rules).filter_map(|id| rules.hosts.get_key_value(id));
    parts.extend(hosts.map(|(id, clearance)| format!("the host rule {id} takes up to {clearance}")));
    let server = facts.server.as_ref().and_then(|name| rules.servers.get_key_value(name));
    parts.extend(server.map(|(name, server)| format!("the server {name} takes up to {}", server.clearance)));
    let family = facts.family(rules).map_or("", Consent::name);
    let covers = [
        (facts.code.as_ref().is_some_and(|code| code.listed), "the command is in tools.commands".to_owned()),
        (facts.consented, format!("the agent has the {family} consent")),
        (facts.standing, format!("a person gave the agent a standing {family} consent")),
        (facts.approved, "a person approved this call".to_owned()),
    ];
    parts.extend(covers.into_iter().filter_map(|(holds, cover)| holds.then_some(cover)));
    parts.join("; ")
}
