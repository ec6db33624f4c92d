//! Agents as tools. The one called runs as a child: under its own grants, the call's label and the shared budget.

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Child, Clearance, Halt, Offer, Reach, ToolPlan};
use aedile_ledger::entry::Submitted;
use aedile_policies::Label;
use async_trait::async_trait;
use serde_json::json;
use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use super::{AnyFamily, Executed, Scope, stray};
use crate::patiently;

const PREFIX: &str = "agent__";

/// The definitions of the agents on offer.
#[derive(Default)]
pub(super) struct Agents(Mutex<BTreeMap<String, Submitted>>);

struct Delegation(Child);

impl ToolPlan for Delegation {
    fn reach(&self) -> Reach {
        Reach::Inside
    }
}

#[async_trait]
impl AnyFamily for Agents {
    fn checks_schema(&self) -> bool {
        true
    }

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let names = scope.agent.tools.iter().filter_map(|tool| tool.strip_prefix(PREFIX));
        let names: Vec<_> = names.filter(|name| !name.contains('/')).map(str::to_owned).collect();
        if names.is_empty() {
            return Ok(Offer::default());
        }
        let ask = || scope.node.ledger.definitions(scope.namespace, names.clone());
        let known = patiently(ask).await?;
        let missing = names.iter().filter(|name| !known.contains_key(*name));
        let offer = Offer {
            tools: known.iter().map(|(name, definition)| spec(name, definition)).collect(),
            notes: missing
                .map(|name| format!("The tool {PREFIX}{name} is missing: there is no such agent."))
                .collect(),
            label: Label::default(),
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = known;
        Ok(offer)
    }

    async fn prepare(
        &self,
        _: &Scope<'_>,
        call: &ToolCall,
        label: &Label,
    ) -> Result<Box<dyn ToolPlan>, String> {
        let name = call.name.strip_prefix(PREFIX).unwrap_or_default();
        let known = self.0.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned();
        let text = call.arguments["message"].as_str().unwrap_or_default().to_owned();
        let submitted = Submitted { text, ..known.ok_or("There is no such agent.")? };
        Ok(Box::new(Delegation(Child { target: Some(name.to_owned()), label: label.clone(), submitted })))
    }

    async fn execute(
        &self,
        _: &Scope<'_>,
        clearance: Clearance<Box<dyn ToolPlan>>,
    ) -> Result<Executed, Halt> {
        let Delegation(child) = clearance.downcast().ok_or_else(stray)?.redeem()?;
        Ok(Executed::Delegated(Box::new(child)))
    }
}

fn spec(name: &str, Submitted { agent, .. }: &Submitted) -> ToolSpec {
    let does = agent.description.as_deref().unwrap_or_default();
    let message = json!({"type": "string", "minLength": 1, "description": "The task, with all that the agent needs to know"});
    ToolSpec {
        name: format!("{PREFIX}{name}"),
        description: format!("Give a task to the agent {name}, and get its answer. {does}")
            .trim_end()
            .to_owned(),
        parameters: json!({"type": "object", "properties": {"message": message}, "required": ["message"]}),
    }
}
