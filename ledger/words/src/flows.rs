//! How often material of each class went to each place.

use std::collections::BTreeMap;

use aedile_crds::Class;
use aedile_ledger::Event;
use aedile_policies::{Permission, Placement, Rules, ToolFacts};
use schemars::JsonSchema;
use serde::Serialize;

use crate::model_call;

#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Flow {
    class: Class,
    /// A substrate with its jurisdiction, or a folder, MCP server, host rule or analyzer.
    destination: String,
    /// If not, the gate held, queued or refused it.
    crossed: bool,
    count: u64,
}

#[derive(Default)]
pub struct Flows(BTreeMap<(Class, String, bool), u64>);

impl Flows {
    /// `cited` are the rules that the event cites.
    pub fn add(&mut self, event: &Event, cited: &Rules) {
        let Some(label) = event.label() else { return };
        let mut count = |to: String, crossed| *self.0.entry((label.class(), to, crossed)).or_default() += 1;
        match event {
            // The entry that follows says where it went, if anywhere.
            Event::Inference { placement: Placement::Redact, .. }
            | Event::Tool { permission: Permission::Ask, .. } => {}
            event if let Some((_, placement)) = model_call(event) => match placement.destination() {
                Some(name) if let Some(substrate) = cited.substrates.get(name) => {
                    count(format!("{name} ({})", substrate.jurisdiction), true)
                }
                _ => count("no substrate".to_owned(), false),
            },
            Event::Tool { facts, permission, .. } => {
                let crossed = *permission == Permission::Allowed;
                reached(facts).for_each(|(kind, name)| count(format!("{kind} {name}"), crossed));
                if facts.host.as_ref().is_some_and(|host| host.rules.is_empty()) {
                    count("an unlisted host".to_owned(), crossed);
                }
            }
            Event::Analysis { analyzer, .. } => count(format!("analyzer {analyzer}"), true),
            _ => {}
        }
    }

    /// By class, and then by destination.
    pub fn into_vec(self) -> Vec<Flow> {
        let flow = |((class, destination, crossed), count)| Flow { class, destination, crossed, count };
        self.0.into_iter().map(flow).collect()
    }
}

/// The kind and the name of each place that a tool call takes material to.
pub fn reached(facts: &ToolFacts) -> impl Iterator<Item = (&'static str, &str)> {
    let written = facts.write.iter().map(|write| ("folder", &write.folder));
    let server = facts.server.iter().map(|name| ("MCP server", name));
    let host = facts.host.iter().filter_map(|host| Some(("host rule", host.rules.first()?)));
    let mounted = facts.code.iter().flat_map(|code| &code.writes).map(|name| ("folder", name));
    written.chain(server).chain(host).chain(mounted).map(|(kind, name)| (kind, name.as_str()))
}
