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
pub(crate) struct Runs(watch::Sender<Holdings>);

#[derive(Default)]
struct Holdings {
    runs: HashMap<Lease, CancellationToken>,
    /// How many of them only wait for their children.
    idle: usize,
}

impl Holdings {
    fn room(&self) -> usize {
        MOST_RUNS.saturating_sub(self.runs.len().saturating_sub(self.idle))
    }
}

/// While it lives, one run does not count against what the node works on at once.
pub(crate) struct Idle<'a>(&'a Runs);

impl Drop for Idle<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|held| held.idle -= 1);
    }
}

impl Runs {
    pub fn holding(&self) -> Vec<Lease> {
        self.0.borrow().runs.keys().copied().collect()
    }

    pub fn idle(&self) -> Idle<'_> {
        self.0.send_modify(|held| held.idle += 1);
        Idle(self)
    }

    /// Dropping a driver ends its request to the model too.
    pub fn abort(&self, leases: &[Lease]) {
        let held = self.0.borrow();
        leases.iter().filter_map(|lease| held.runs.get(lease)).for_each(CancellationToken::cancel);
    }

    pub async fn drain(&self, grace: Duration) {
        if timeout(grace, self.until(|held| held.runs.is_empty())).await.is_err() {
            self.abort(&self.holding());
            self.until(|held| held.runs.is_empty()).await;
        }
    }

    async fn until(&self, enough: impl Fn(&Holdings) -> bool) {
        // It cannot fail: `self` is the sender.
        let _ = self.0.subscribe().wait_for(enough).await;
    }
}

pub(crate) async fn claim(context: Arc<Context>, only: Option<RunId>) -> Error {
    let claiming = async {
        loop {
            context.runs.until(|held| held.room() > 0).await;
            let holding = context.runs.holding();
            let max = context.runs.0.borrow().room().clamp(1, MOST_A_CLAIM) as u32;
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
    context.runs.0.send_modify(|held| drop(held.runs.insert(claim.lease, aborted.clone())));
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
        self.context.runs.0.send_modify(|held| drop(held.runs.remove(&self.lease)));
        self.context.metrics.running.dec();
    }
}
