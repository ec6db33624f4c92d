//! Clearing tool calls.

use std::{sync::Arc, time::Duration};

use aedile_crds::{Consent, Phase};
use aedile_engine::{Expect, Spent, ToolCall, ToolResult, cut};
use aedile_ledger::{
    Event, Payload, Reason,
    entry::{Asked, Failure},
};
use aedile_policies::{Label, Permission, Refusal, Rules, ToolFacts, Write, permit};

use crate::{
    Clearance, Ending, Gate, Halt, Perimeter, Reach, ToolOutcome, ToolPlan,
    halt::Grounds,
    journal::Draft,
    payload::{Cleared, Found, Returned},
    state::{Kind, Unreadable},
};

/// No more of a result is kept or shown, however large the model's window.
const MOST_RESULT_BYTES: usize = 48 << 10;

/// What the policy says of a call. Nothing has been recorded yet.
pub struct Decided {
    nth: usize,
    label: Label,
    facts: ToolFacts,
    permission: Permission,
    /// The error says what is wrong with the arguments.
    plan: Result<Box<dyn ToolPlan>, String>,
    /// Neither the order nor the number of times that it runs matters, and the budget has room for it.
    shares: bool,
}

impl Decided {
    /// Whether the call may run at the same time as others of which this is true.
    pub fn can_share(&self) -> bool {
        self.shares && self.permission == Permission::Allowed && !self.facts.approved
    }

    /// The standing consent that would spare a person from being asked.
    pub fn would_take(&self, rules: &Rules) -> Option<Consent> {
        let covered = || permit(rules, &self.label, &ToolFacts { standing: true, ..self.facts.clone() });
        self.facts
            .family(rules)
            .filter(|_| self.permission == Permission::Ask && covered() == Permission::Allowed)
    }

    /// The ledger has said that there is that consent.
    pub fn consented(&mut self, rules: &Rules) {
        self.facts.standing = true;
        self.permission = permit(rules, &self.label, &self.facts);
    }

    pub fn relies_on_consent(&self) -> bool {
        self.facts.standing
    }

    pub fn permission(&self) -> Permission {
        self.permission
    }
}

impl Gate {
    /// The `nth` call that has no result yet, from 0, and the label of its arguments.
    pub fn call(&mut self, perimeter: &Arc<Perimeter>, nth: usize) -> Option<(ToolCall, Label)> {
        self.classify(perimeter);
        Some((self.state.call(nth)?.clone(), self.state.material.next_call(nth)))
    }

    pub fn decide(
        &mut self,
        perimeter: &Arc<Perimeter>,
        nth: usize,
        plan: Result<Box<dyn ToolPlan>, String>,
    ) -> Result<Decided, Halt> {
        self.classify(perimeter);
        let (rules, label) = (&perimeter.policy.rules, self.state.material.next_call(nth));
        let mut facts =
            self.tool_facts(perimeter, self.state.call(nth).ok_or(Unreadable)?, plan.as_deref().ok());
        let is_approved = nth == 0 && self.state.approval.as_ref().is_some_and(|approval| approval.given);
        facts.approved = is_approved && permit(rules, &label, &facts) == Permission::Ask;
        let spent = Spent { tool_calls: self.state.spent.tool_calls + nth as u32, ..self.state.spent };
        let shares = plan.as_ref().is_ok_and(|plan| plan.reach() != Reach::InsideAlone)
            && facts.code.is_none()
            && !facts.has_effect(rules)
            && self.state.budget(rules).for_tool_call(&spent).is_ok();
        Ok(Decided { nth, permission: permit(rules, &label, &facts), label, facts, plan, shares })
    }

    /// Records the decisions on the next call, or on several that can share their time. One that is refused
    /// gets no clearance: the model is told why, and the run goes on. One that needs a person parks the run.
    pub async fn clear_tools(
        &mut self,
        perimeter: &Perimeter,
        calls: Vec<Decided>,
    ) -> Result<Vec<Clearance<Box<dyn ToolPlan>>>, Halt> {
        let time_left = self.state.budget(&perimeter.policy.rules).for_tool_call(&self.state.spent)?;
        let (mut drafts, mut plans) = (Vec::new(), Vec::new());
        for decided in calls {
            let (draft, plan) = self.draft(perimeter, decided)?;
            drafts.push(draft);
            plans.extend(plan);
        }
        let receipt = self.commit_all(drafts).await?;
        let mut clearances = Vec::new();
        for (nth, plan) in plans.into_iter().enumerate() {
            clearances.push(self.clear(&receipt, nth, plan, time_left).await?);
        }
        Ok(clearances)
    }

    /// Takes the outcome of the first call that is running.
    pub async fn tool_returned(
        &mut self,
        perimeter: &Perimeter,
        outcome: ToolOutcome,
        took: Duration,
    ) -> Result<(), Halt> {
        let (ToolOutcome { mut text, is_error, mut label, sources }, classifier) =
            (outcome, &perimeter.classifier);
        label.join(&self.sent()?);
        let mut found = classifier.label(&text);
        label.join(&found);
        if cut(&mut text, self.result_limit(&perimeter.policy.rules, &label).min(MOST_RESULT_BYTES)) {
            // What was found may be in the part that is gone, or across the cut.
            (label, found) = (label.fixed(), classifier.label(&text));
            label.join(&found);
        }
        let wrote = self.state.open.front().is_some_and(|open| open.kind == Kind::Tool { writes: true });
        let event = Event::Result { label, usage: None, failure: is_error.then_some(Failure::ToolError) };
        let found = Some(Found::by(classifier, found));
        self.result(event, Returned { result: ToolResult { text, is_error }, sources, found }, took).await?;
        // Until this is on disk, a crash leaves the outcome for a person to settle.
        if wrote { self.flush().await } else { Ok(()) }
    }

    /// The entry for a decision, and the plan if it may run.
    fn draft(
        &mut self,
        perimeter: &Perimeter,
        decided: Decided,
    ) -> Result<(Draft, Option<Box<dyn ToolPlan>>), Halt> {
        let (Decided { nth, label, facts, permission, plan, .. }, rules) = (decided, &perimeter.policy.rules);
        let call = self.state.call(nth).ok_or(Unreadable)?;
        let cleared = Cleared { after: nth, reads: facts.server.is_some() && !facts.has_effect(rules) };
        let approval = self.state.approval.as_ref().filter(|_| facts.approved);
        let decision = Event::Tool { policy: perimeter.digest, label, facts, permission };
        let text = match (permission, plan) {
            (Permission::Allowed, Ok(plan)) => {
                let payload = match approval {
                    Some(approval) => Some(approval.shown.clone()),
                    None => (cleared != Cleared::default()).then(|| Payload::new(&cleared)).transpose()?,
                };
                return Ok(((decision, payload), Some(plan)));
            }
            (Permission::Ask, _) => {
                let asked = Asked {
                    text: call.name.clone(),
                    arguments: Some(call.arguments.clone()),
                    choices: Vec::new(),
                };
                let grounds = Grounds::Decision(decision.into(), Some(Payload::new(&asked)?));
                let ending = Ending::new(Phase::Waiting, Reason::Approval).on(grounds);
                return Err(Halt::End(ending.within(rules.tools.ask_timeout())));
            }
            (Permission::Allowed | Permission::Refused(Refusal::Malformed), Err(fault)) => {
                // Once is enough: the fault may be one that no schema prevents.
                if !matches!(self.state.conversation.context.request().expect, Expect::Call(_)) {
                    self.misused = Some(call.name.clone());
                }
                fault
            }
            (Permission::Refused(refusal), _) => format!("Refused: {refusal}."),
        };
        Ok(((decision, Some(Payload::new(&Returned::said(text, true))?)), None))
    }

    fn tool_facts(&self, perimeter: &Perimeter, call: &ToolCall, plan: Option<&dyn ToolPlan>) -> ToolFacts {
        let agent = &self.state.agent;
        let Some(tool) = self.offered.granted.get(&call.name).cloned() else { return ToolFacts::default() };
        let mut facts = ToolFacts { tool: Some(tool), malformed: plan.is_none(), ..ToolFacts::default() };
        let Some(plan) = plan else { return facts };
        facts.denied_by = perimeter.deny.denying(&call.name, plan.subjects()).map(str::to_owned);
        match plan.reach() {
            Reach::Inside | Reach::InsideAlone => {}
            Reach::Folder(folder) => {
                let granted = agent.folders.iter().any(|grant| grant.name == folder && grant.write);
                facts.write = Some(Write { folder, granted });
            }
            Reach::Host(host) => facts.host = Some(host),
            Reach::Server(server, code) => (facts.server, facts.code) = (Some(server), code),
            Reach::Code(code) => facts.code = Some(code),
        }
        facts.consented =
            facts.family(&perimeter.policy.rules).is_some_and(|family| agent.consents.contains(&family));
        facts
    }
}
