//! Clearing a tool call.

use std::{sync::Arc, time::Duration};

use aedile_crds::Consent;
use aedile_engine::{ToolCall, ToolResult};
use aedile_ledger::{Event, Payload, entry::Failure};
use aedile_policies::{Label, Permission, Refusal, ToolFacts, Write, permit};

use crate::{Clearance, Gate, Halt, Perimeter, payload::Returned, state::Kind};

/// A tool call with its arguments parsed and its paths resolved, and nothing yet read or changed.
pub trait ToolPlan {
    /// The folder that it would change, if any.
    fn written_folder(&self) -> Option<&str>;
    /// Every path that it would touch, in each of its spellings.
    fn paths(&self) -> &[String];
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolOutcome {
    pub text: String,
    pub is_error: bool,
    /// Of all that the text tells.
    pub label: Label,
    /// The paths that the text quotes or names, in each of their spellings.
    pub sources: Vec<String>,
}

impl Gate {
    /// A call that is refused gets no clearance. The model is told why, and the run goes on.
    /// The error in `plan` says what is wrong with the arguments.
    pub async fn clear_tool<P: ToolPlan>(
        &mut self,
        perimeter: &Arc<Perimeter>,
        call: &ToolCall,
        plan: Result<P, String>,
    ) -> Result<Option<Clearance<P>>, Halt> {
        let rules = &perimeter.policy.rules;
        let time_left = self.state.budget(rules).for_tool_call(&self.state.spent)?;
        self.classify(perimeter);
        let label = self.state.material.next_call();
        let facts = self.tool_facts(perimeter, call, plan.as_ref().ok());
        let permission = permit(rules, &label, &facts);
        let decision = Event::Tool { policy: perimeter.digest, label, facts, permission };

        let text = match (permission, plan) {
            (Permission::Allowed, Ok(plan)) => {
                let receipt = self.commit(decision, None).await?;
                return Ok(Some(self.clear(receipt, plan, time_left).await));
            }
            (Permission::Allowed | Permission::Refused(Refusal::Malformed), Err(fault)) => fault,
            (Permission::Refused(refusal), _) => format!("Refused: {refusal}."),
            (Permission::Ask, _) => {
                "Refused: this call needs a consent that the agent does not have.".to_owned()
            }
        };
        let refusal = Returned { result: ToolResult { text, is_error: true }, sources: Vec::new() };
        self.commit(decision, Some(Payload::new(&refusal)?)).await?;
        Ok(None)
    }

    pub async fn tool_returned(
        &mut self,
        perimeter: &Perimeter,
        outcome: ToolOutcome,
        took: Duration,
    ) -> Result<(), Halt> {
        let ToolOutcome { text, is_error, mut label, sources } = outcome;
        label.join(&self.sent()?);
        label.join(&perimeter.classifier.label(&text));
        let wrote = self.state.open.as_ref().is_some_and(|open| open.kind == Kind::Tool { writes: true });
        let event = Event::Result { label, usage: None, failure: is_error.then_some(Failure::ToolError) };
        self.result(event, Returned { result: ToolResult { text, is_error }, sources }, took).await?;
        // Until this is on disk, a crash leaves the outcome for a person to settle.
        if wrote { self.flush().await } else { Ok(()) }
    }

    fn tool_facts(&self, perimeter: &Perimeter, call: &ToolCall, plan: Option<&impl ToolPlan>) -> ToolFacts {
        let agent = &self.state.agent;
        let Some(tool) = self.state.granted(call) else { return ToolFacts::default() };
        let write = |folder: &str| Write {
            folder: folder.to_owned(),
            granted: agent.folders.iter().any(|grant| grant.name == folder && grant.write),
        };
        ToolFacts {
            tool: Some(tool),
            malformed: plan.is_none(),
            denied_by: plan
                .and_then(|plan| perimeter.deny.denying(&call.name, plan.paths()))
                .map(str::to_owned),
            write: plan.and_then(ToolPlan::written_folder).map(write),
            consented: agent.consents.contains(&Consent::Write),
            ..ToolFacts::default()
        }
    }
}
