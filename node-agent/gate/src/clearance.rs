//! Proof that a step's decision is on the ledger's disk.

use std::{any::Any, time::Duration};

use aedile_ledger::{Receipt, StepId};
use aedile_policies::Label;
use tokio::{sync::watch, time::Instant};

use crate::ToolPlan;

/// The right to carry out one step, once, while the node's lease lasts.
///
/// Only the gate can make one:
///
/// ```compile_fail,E0624
/// let _ = aedile_gate::Clearance::<()>::new;
/// ```
#[must_use = "the ledger says that this step was cleared"]
pub struct Clearance<T> {
    step: T,
    terms: Terms,
}

/// What was decided about a step.
pub(crate) struct Terms {
    pub id: StepId,
    pub label: Label,
    pub lease: LeaseClock,
    pub time_left: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("the node's lease ran out before the step began")]
pub struct Expired;

impl<T> Clearance<T> {
    pub(crate) fn new(_: &Receipt, step: T, terms: Terms) -> Self {
        Self { step, terms }
    }

    /// The entry that holds the decision.
    pub fn id(&self) -> StepId {
        self.terms.id
    }

    /// The label of what the step sends.
    pub fn label(&self) -> &Label {
        &self.terms.label
    }

    /// What remains of the run's wall-clock budget.
    pub fn time_left(&self) -> Duration {
        self.terms.time_left
    }

    /// An executor calls this at the last moment before it acts.
    pub fn redeem(self) -> Result<T, Expired> {
        if self.terms.lease.is_live() { Ok(self.step) } else { Err(Expired) }
    }
}

impl Clearance<Box<dyn ToolPlan>> {
    /// The same clearance, if its plan is a `P`.
    pub fn downcast<P: ToolPlan>(self) -> Option<Clearance<P>> {
        let plan: Box<dyn Any> = self.step;
        Some(Clearance { step: *plan.downcast().ok()?, terms: self.terms })
    }
}

/// Until when no other node can have been given this node's runs, by this node's own clock.
#[derive(Clone)]
pub struct LeaseClock(watch::Sender<Instant>);

impl Default for LeaseClock {
    /// A lease that has yet to be granted.
    fn default() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }
}

impl LeaseClock {
    /// Call this only after stopping the runs that the same heartbeat reported lost.
    pub fn renew(&self, until: Instant) {
        self.0.send_replace(until);
    }

    pub fn is_live(&self) -> bool {
        Instant::now() < *self.0.borrow()
    }

    pub(crate) async fn live(&self) {
        // It cannot fail: `self` is a sender.
        let _ = self.0.subscribe().wait_for(|until| Instant::now() < *until).await;
    }
}
