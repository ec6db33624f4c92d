//! The loop that takes any kind of run from step to step, under the catalog in force.

use std::{sync::Arc, time::Duration};

use aedile_crds::Phase;
use aedile_gate::{Ending, Halt};
use async_trait::async_trait;

use crate::{Context, catalog::Snapshot};

pub(crate) enum Progress {
    Continues,
    Succeeded,
}

/// A run of some kind, and its gate.
#[async_trait]
pub(crate) trait Course: Send {
    async fn step(&mut self, snapshot: Arc<Snapshot>) -> Result<Progress, Halt>;
    async fn stop(&mut self, ending: Ending) -> Result<(), Halt>;
    /// Commits what was waiting for the next decision.
    async fn flush(&mut self) -> Result<(), Halt>;
}

/// Returns when the run has stopped, or the node drains.
pub(crate) async fn follow(node: &Context, course: &mut dyn Course) -> Result<(), Halt> {
    let catalog = &node.catalog;
    let count = |phase: Phase, reason: &str| {
        node.metrics.stops.with_label_values(&[&phase.to_string(), reason]).inc()
    };
    while !node.draining.is_cancelled() {
        let snapshot = catalog.current();
        let version = snapshot.version();
        let halt = match course.step(snapshot).await {
            Ok(Progress::Continues) => continue,
            Ok(Progress::Succeeded) => {
                count(Phase::Succeeded, "");
                return Ok(());
            }
            // A hold may cite no policy, so the ledger could not tell that it was decided under an old one.
            Err(Halt::End(ending))
                if ending.phase == Phase::Held && catalog.refresh(Duration::ZERO).await? != version =>
            {
                continue;
            }
            Err(Halt::End(ending)) => {
                let (phase, reason) = (ending.phase, ending.reason);
                let Err(halt) = course.stop(ending).await else {
                    count(phase, &reason.to_string());
                    return Ok(());
                };
                halt
            }
            Err(halt) => halt,
        };
        match halt {
            Halt::Superseded if catalog.refresh(Duration::ZERO).await? != version => {}
            // Under the newest catalog too, so the namespace has left this node's pool.
            Halt::Superseded => return Err(Halt::Lost),
            halt => return Err(halt),
        }
    }
    course.flush().await
}
