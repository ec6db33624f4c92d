//! The next tool call, with those after it that can run at the same time.

use std::{mem, time::Duration};

use aedile_crds::Class;
use aedile_gate::{Decided, Halt, Perimeter, ToolOutcome};
use aedile_ledger::{Reason, api::Standing};
use aedile_ledger_http::health::TRACE;
use aedile_policies::Permission;
use futures::future::try_join_all;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::Driver;
use crate::{
    children, patiently,
    toolbox::{Executed, Scope},
};

const MOST_AT_ONCE: usize = 8;

impl Driver<'_> {
    pub(super) async fn call(&mut self, scope: &Scope<'_>) -> Result<(), Halt> {
        let perimeter = scope.perimeter;
        if self.gate.awaits_approved_child() {
            let Some(outcome) = self.delegated(perimeter).await? else { return Ok(()) };
            return self.gate.tool_returned(perimeter, outcome, Duration::ZERO).await;
        }
        let (tools, calls): (Vec<_>, Vec<_>) =
            within(self.gate.time_left(perimeter)?, self.decide(scope)).await?.into_iter().unzip();
        let class = self.gate.call(perimeter, 0).map_or(Class::Restricted, |(_, label)| label.class());
        let relies_on_consent = calls.iter().any(Decided::relies_on_consent);
        let outcome = if calls.iter().all(|call| call.permission() == Permission::Allowed) {
            "allowed"
        } else {
            "refused"
        };
        let clearances = match self.gate.clear_tools(perimeter, calls).await {
            // It was revoked a moment ago, and the ledger will say so when it is asked again.
            Err(Halt::Superseded) if relies_on_consent => {
                self.node.catalog.refresh(Duration::ZERO).await?;
                return Ok(());
            }
            cleared => cleared?,
        };
        self.node.metrics.tool_calls.with_label_values(&[class.name(), outcome]).inc_by(tools.len() as u64);
        let Some(time_left) = clearances.first().map(|clearance| clearance.time_left()) else {
            return Ok(());
        };

        let started = Instant::now();
        let running = tools.iter().zip(clearances).map(|(tool, clearance)| {
            // Only a tool that was allowed is named: a name that a model made up is material.
            let span = tracing::trace_span!(
                target: TRACE,
                "tool call",
                aedile.step = %clearance.id(),
                aedile.class = class.name(),
                gen_ai.tool.name = tool,
            );
            self.toolbox.execute(scope, tool, clearance).instrument(span)
        });
        let executed = within(time_left, try_join_all(running.collect::<Vec<_>>())).await?;
        let mut took = started.elapsed();

        let (mut outcomes, mut delegated) = (Vec::new(), Vec::new());
        for (nth, executed) in executed.into_iter().enumerate() {
            outcomes.push(match executed {
                Executed::Returned(outcome) => Some(outcome),
                Executed::Delegated(child) => {
                    delegated.push((nth, *child));
                    None
                }
            });
        }
        let refusal = match self.gate.delegate(perimeter, delegated).await {
            Err(Halt::End(ending)) if ending.reason == Reason::StepFailed => ending.detail,
            other => other.map(|()| None)?,
        };
        for outcome in outcomes {
            let outcome = match (outcome, &refusal) {
                (Some(outcome), _) => outcome,
                (None, Some(why)) => ToolOutcome::error(format!("Refused: {why}."), Default::default()),
                (None, None) => match self.delegated(perimeter).await? {
                    Some(outcome) => outcome,
                    None => return Ok(()),
                },
            };
            self.gate.tool_returned(perimeter, outcome, mem::take(&mut took)).await?;
        }
        Ok(())
    }

    /// The next call, and those that can share its time. Each comes with the name of its tool.
    async fn decide(&mut self, scope: &Scope<'_>) -> Result<Vec<(String, Decided)>, Halt> {
        let (perimeter, mut calls) = (scope.perimeter, Vec::new());
        while let Some((call, label)) = self.gate.call(perimeter, calls.len()) {
            let plan = self.toolbox.prepare(scope, &call, &label).await;
            let mut decided = self.gate.decide(perimeter, calls.len(), plan)?;
            let shares = decided.can_share();
            if calls.is_empty()
                && let Some(family) = decided.would_take(&perimeter.policy.rules)
            {
                let consent =
                    Standing { namespace: scope.namespace.into(), agent: scope.agent_name.into(), family };
                let ask = || self.node.ledger.consented(consent.clone());
                if patiently(ask).await? {
                    decided.consented(&perimeter.policy.rules);
                }
            }
            if shares || calls.is_empty() {
                calls.push((call.name, decided));
            }
            if !shares || calls.len() == MOST_AT_ONCE {
                break;
            }
        }
        Ok(calls)
    }

    /// The outcome of the child that the first running call started, unless the node drains before it ends.
    async fn delegated(&mut self, perimeter: &Perimeter) -> Result<Option<ToolOutcome>, Halt> {
        while self.gate.delegated().is_none() && !self.node.draining.is_cancelled() {
            self.join(perimeter).await?;
        }
        Ok(self.gate.delegated())
    }

    pub(super) async fn join(&mut self, perimeter: &Perimeter) -> Result<(), Halt> {
        let ended = children::wait(self.node, self.lease, self.gate.open_children()).await?;
        self.gate.join(perimeter, ended).await
    }
}

pub(super) async fn within<T>(
    time_left: Duration,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    timeout(time_left, work).await.map_err(|_| Halt::failed(Reason::BudgetWallClock))?
}
