//! Carrying out a plan: each step is a child run of the same agent.

use std::sync::Arc;

use aedile_crds::{AgentSpec, Autonomy, Planning};
use aedile_engine::Next;
use aedile_ledger::{
    Reason,
    entry::{Asked, Submitted},
};

use crate::{
    Child, Ended, Ending, Gate, Halt, Perimeter,
    state::{State, Unreadable},
};

const KEY: &str = "plan";

impl Gate {
    /// Starts the steps that are ready, once a person has approved the plan where the tier asks for that.
    pub async fn start_steps(&mut self, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let (rules, label) = (&perimeter.policy.rules, self.classify(perimeter).fixed());
        let Next::CarryOut(plan) = self.state.conversation.next() else { return Err(Unreadable.into()) };
        if self.state.autonomy(rules) <= Autonomy::Supervised && !self.state.plan_approved {
            let asked = Asked { text: plan.to_string(), ..Asked::default() };
            return Err(Halt::End(Ending::asking(Reason::PlanApproval, asked, rules.tools.ask_timeout())));
        }
        let agent =
            AgentSpec { planning: Planning::Never, output: None, ..AgentSpec::clone(&self.state.agent) };
        let child = |(key, number)| {
            let text = plan.message(number, self.state.conversation.context.task());
            let submitted = Submitted { text, agent: agent.clone(), ..Submitted::default() };
            (key, Child { target: None, label: label.clone(), submitted })
        };
        let children = self.state.ready_steps().into_iter().map(child).collect();
        self.spawn_all(perimeter, children).await
    }
}

impl State {
    /// The key and the number of each step that is to be started.
    pub fn ready_steps(&self) -> Vec<(String, usize)> {
        let Next::CarryOut(plan) = self.conversation.next() else { return Vec::new() };
        let steps = plan.ready().map(|number| (format!("{KEY}{}.{number}", plan.round + 1), number));
        steps.filter(|(key, _)| !self.children.has(key)).collect()
    }

    /// Takes in a child's outcome, if it was a step.
    pub fn step_ended(&mut self, key: &str, ended: &Ended) -> Result<(), Unreadable> {
        let Some((_, number)) = key.strip_prefix(KEY).and_then(|rest| rest.split_once('.')) else {
            return Ok(());
        };
        let number = number.parse().map_err(|_| Unreadable)?;
        self.conversation.step_ended(number, ended.answer()).map_err(|_| Unreadable)?;
        self.plan_approved &= matches!(self.conversation.next(), Next::CarryOut(_));
        self.mirror(&self.material.recorded.fixed());
        Ok(())
    }
}
