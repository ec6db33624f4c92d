//! Proof that a step's decision is on the ledger's disk.

use std::time::Duration;

use aedile_ledger::Receipt;
use tokio::{sync::watch, time::Instant};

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
    lease: LeaseClock,
    time_left: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("the node's lease ran out before the step began")]
pub struct Expired;

impl<T> Clearance<T> {
    pub(crate) fn new(_: Receipt, step: T, lease: LeaseClock, time_left: Duration) -> Self {
        Self { step, lease, time_left }
    }

    /// What remains of the run's wall-clock budget.
    pub fn time_left(&self) -> Duration {
        self.time_left
    }

    /// An executor calls this at the last moment before it acts.
    pub fn redeem(self) -> Result<T, Expired> {
        if self.lease.is_live() { Ok(self.step) } else { Err(Expired) }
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
