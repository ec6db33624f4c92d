//! The runs that this node holds, and the loop that claims more.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use aedile_ledger::{
    RunId,
    api::{Claim, ClaimRequest, Lease},
};
use backon::Retryable;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{Context, Error, driver, heartbeat, patience};

/// What a node works on at once. The rest wait in the ledger, where they cost nothing.
const MOST_RUNS: usize = 512;
/// Small enough that a burst is shared between nodes.
const MOST_A_CLAIM: usize = 64;
/// Also how long a run that a driver let go of can wait to be handed out again.
const CLAIM_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Runs(watch::Sender<HashMap<Lease, CancellationToken>>);

impl Runs {
    pub fn holding(&self) -> Vec<Lease> {
        self.0.borrow().keys().copied().collect()
    }

    /// Dropping a driver ends its request to the model too.
    pub fn abort(&self, leases: &[Lease]) {
        let held = self.0.borrow();
        leases.iter().filter_map(|lease| held.get(lease)).for_each(CancellationToken::cancel);
    }

    pub async fn drain(&self, grace: Duration) {
        if timeout(grace, self.until(|held| held == 0)).await.is_err() {
            self.abort(&self.holding());
            self.until(|held| held == 0).await;
        }
    }

    async fn until(&self, enough: impl Fn(usize) -> bool) {
        // It cannot fail: `self` is the sender.
        let _ = self.0.subscribe().wait_for(|held| enough(held.len())).await;
    }
}

pub(crate) async fn claim(context: Arc<Context>, only: Option<RunId>) -> Error {
    let claiming = async {
        loop {
            context.runs.until(|held| held < MOST_RUNS).await;
            let holding = context.runs.holding();
            let max = MOST_A_CLAIM.min(MOST_RUNS - holding.len()) as u32;
            let attempt = || {
                context.ledger.claim(ClaimRequest { max, holding: holding.clone(), only, wait: CLAIM_WAIT })
            };
            let claims = attempt.retry(patience()).when(aedile_ledger::Error::is_retryable).await?;
            if claims.is_empty() && !holding.is_empty() {
                // The ledger ends the wait early when it has taken a run away, and a heartbeat says which.
                heartbeat::beat(&context).await?;
            }
            claims.into_iter().for_each(|claim| start(&context, claim));
        }
    };
    match context.draining.run_until_cancelled(claiming).await {
        Some(Err::<Infallible, aedile_ledger::Error>(error)) => error.into(),
        None => std::future::pending().await,
    }
}

fn start(context: &Arc<Context>, claim: Claim) {
    let aborted = CancellationToken::new();
    context.runs.0.send_modify(|held| drop(held.insert(claim.lease, aborted.clone())));
    context.metrics.running.inc();
    let held = Held { context: context.clone(), lease: claim.lease };
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = aborted.cancelled() => {}
            () = driver::drive(&held.context, claim) => {}
        }
    });
}

/// Lets go of a run however its driver ends, panics included.
struct Held {
    context: Arc<Context>,
    lease: Lease,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.context.runs.0.send_modify(|held| drop(held.remove(&self.lease)));
        self.context.metrics.running.dec();
    }
}
