//! Takes a workflow's run as far as it can go: its gate starts what can start, and this waits for it.

use std::{sync::Arc, time::Duration};

use aedile_crds::Phase;
use aedile_gate::{
    Ending, Halt,
    workflow::{Awaited, WorkflowGate},
};
use aedile_ledger::{
    Reason,
    api::{Children, Claim, Lease},
};
use async_trait::async_trait;
use tokio::time::sleep;

use crate::{
    Context,
    catalog::Snapshot,
    children,
    driver::{Course, Progress, follow},
};

/// A timer this near is waited for on the node, since waking a parked run reads its whole journal.
const WORTH_PARKING: Duration = Duration::from_secs(2);

struct Driver<'a> {
    node: &'a Context,
    lease: Lease,
    namespace: String,
    gate: WorkflowGate,
}

pub(crate) async fn drive(node: &Context, claim: Claim) -> Result<(), Halt> {
    let (lease, namespace) = (claim.lease, claim.namespace.clone());
    match WorkflowGate::open(claim, node.recorder.clone()).await? {
        Some(gate) => follow(node, &mut Driver { node, lease, namespace, gate }).await,
        None => Ok(()),
    }
}

#[async_trait]
impl Course for Driver<'_> {
    async fn step(&mut self, snapshot: Arc<Snapshot>) -> Result<Progress, Halt> {
        let perimeter = self.node.catalog.perimeter(&snapshot, &self.namespace).await?;
        let missed = self.missed_successes().await?;
        if !missed.ended.is_empty() || self.node.draining.is_cancelled() {
            return self.gate.join(missed, &perimeter).await.map(|()| Progress::Continues);
        }
        let Some(awaited) = self.gate.advance(&perimeter).await? else { return Ok(Progress::Succeeded) };
        let children = wait(self.node, self.lease, awaited).await?;
        self.gate.join(children, &perimeter).await.map(|()| Progress::Continues)
    }

    async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        self.gate.stop(ending).await
    }

    async fn flush(&mut self) -> Result<(), Halt> {
        self.gate.flush().await
    }
}

impl Driver<'_> {
    /// Overdue children that succeeded while no node had this run. Timing one out would have its work done twice.
    async fn missed_successes(&self) -> Result<Children, Halt> {
        let overdue = self.gate.overdue();
        if overdue.is_empty() {
            return Ok(Children::default());
        }
        let mut news = children::news(self.node, self.lease, overdue, Duration::ZERO).await?;
        news.ended.retain(|outcome| outcome.phase == Phase::Succeeded);
        Ok(news)
    }
}

/// Returns when a child has ended or a timer is due. A run that can only wait for long is parked.
pub(crate) async fn wait(node: &Context, lease: Lease, awaited: Awaited) -> Result<Children, Halt> {
    let Awaited { children, until, patience } = awaited;
    let (news, mut parked) = if children.is_empty() {
        (Children::default(), Ending::new(Phase::Queued, Reason::Delay))
    } else {
        match children::news(node, lease, children, patience).await? {
            news @ Children { parked: Some(phase), .. } if news.ended.is_empty() => {
                (news, Ending::new(phase, Reason::Children))
            }
            news => return Ok(news),
        }
    };
    if until.is_none() || patience > WORTH_PARKING {
        parked.until = until;
        return Err(Halt::End(parked));
    }
    node.draining.run_until_cancelled(sleep(patience)).await;
    Ok(news)
}
