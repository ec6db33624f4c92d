//! Waiting for a run's children.

use std::time::Duration;

use aedile_gate::{Ending, Halt};
use aedile_ledger::{
    Reason, RunId,
    api::{Children, ChildrenRequest, Lease, MAX_WAIT, Outcome},
};

use crate::{Context, patiently};

/// The outcomes of those of `children` that end next. There are none if the wait was long, or the node is
/// draining. If all are parked, the run must park too, and the ledger wakes it when one goes on.
pub(crate) async fn wait(node: &Context, lease: Lease, children: Vec<RunId>) -> Result<Vec<Outcome>, Halt> {
    match news(node, lease, children, MAX_WAIT).await? {
        Children { ended, parked: Some(phase), .. } if ended.is_empty() => {
            Err(Halt::End(Ending::new(phase, Reason::Children)))
        }
        Children { ended, .. } => Ok(ended),
    }
}

/// What the ledger has to say of `children` within `wait`. Meanwhile the run takes none of the node's
/// places, which its children may need.
pub(crate) async fn news(
    node: &Context,
    lease: Lease,
    children: Vec<RunId>,
    wait: Duration,
) -> Result<Children, Halt> {
    let _idle = node.runs.idle();
    let wait = wait.min(MAX_WAIT);
    let ask =
        || node.ledger.children(ChildrenRequest { parent: lease.run, children: children.clone(), wait });
    Ok(node.draining.run_until_cancelled(patiently(ask)).await.transpose()?.unwrap_or_default())
}
