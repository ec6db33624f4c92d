//! Takes one claimed run as far as it can go.

mod analysis;
mod attempts;
mod call;
mod inference;
mod tool;

use std::{sync::Arc, time::Duration};

use aedile_crds::Phase;
use aedile_gate::{Ending, Gate, Halt, Perimeter, Step};
use aedile_ledger::{RunId, api::Claim};

use self::attempts::Attempts;
use crate::{Context, catalog::Snapshot};

/// How long a run whose entries are not taken is kept from being handed out again.
const COOLING: Duration = Duration::from_secs(5);

struct Driver<'a> {
    node: &'a Context,
    run: RunId,
    namespace: String,
    gate: Gate,
    /// The failures that the present model call has met.
    attempts: Attempts,
}

/// The catalog and the policy under which one step is decided and carried out.
struct InForce {
    snapshot: Arc<Snapshot>,
    perimeter: Arc<Perimeter>,
}

enum Progress {
    Continues,
    Stopped,
}

pub(crate) async fn drive(node: &Context, claim: Claim) {
    let (run, namespace) = (claim.lease.run, claim.namespace.clone());
    let outcome = async {
        match Gate::open(claim, aedile_tools::specs(), node.recorder.clone(), node.lease.clone()).await? {
            Some(gate) => Driver { node, run, namespace, gate, attempts: Attempts::default() }.steps().await,
            None => Ok(()),
        }
    };
    match outcome.await {
        Ok(()) => {}
        Err(Halt::Unrecorded(why)) => {
            tracing::error!(%run, why, "the run cannot go on");
            node.draining.run_until_cancelled(tokio::time::sleep(COOLING)).await;
        }
        Err(_) => tracing::debug!(%run, "the run is no longer this node's"),
    }
}

impl Driver<'_> {
    async fn steps(mut self) -> Result<(), Halt> {
        let catalog = &self.node.catalog;
        while !self.node.draining.is_cancelled() {
            let snapshot = catalog.current();
            let version = snapshot.version();
            let outcome = match self.step(snapshot).await {
                // A hold may cite no policy, so the ledger could not tell that it was decided under an old one.
                Err(Halt::End(ending))
                    if ending.phase == Phase::Held && catalog.refresh(Duration::ZERO).await? != version =>
                {
                    continue;
                }
                Err(Halt::End(ending)) => self.stop(ending).await,
                other => other,
            };
            match outcome {
                Ok(Progress::Continues) => {}
                Ok(Progress::Stopped) => return Ok(()),
                Err(Halt::Superseded) if catalog.refresh(Duration::ZERO).await? != version => {}
                // Under the newest catalog too, so the namespace has left this node's pool.
                Err(Halt::Superseded) => return Err(Halt::Lost),
                Err(halt) => return Err(halt),
            }
        }
        self.gate.flush().await
    }

    async fn stop(&mut self, ending: Ending) -> Result<Progress, Halt> {
        let labels = [ending.phase.to_string(), ending.reason.to_string()];
        self.gate.stop(ending).await?;
        self.node.metrics.stops.with_label_values(&labels).inc();
        Ok(Progress::Stopped)
    }

    async fn step(&mut self, snapshot: Arc<Snapshot>) -> Result<Progress, Halt> {
        let step = self.gate.next()?;
        let perimeter = self.node.catalog.perimeter(&snapshot, &self.namespace).await?;
        let in_force = InForce { snapshot, perimeter };
        let folders = self.folders(&in_force)?;
        self.analyse(&in_force).await?;
        match step {
            Step::Infer => self.infer(&in_force).await?,
            Step::Call(call) => self.call(&in_force, folders, call).await?,
            Step::Answer => {
                self.gate.succeed(&in_force.perimeter).await?;
                self.node.metrics.stops.with_label_values(&["Succeeded", ""]).inc();
                return Ok(Progress::Stopped);
            }
        }
        Ok(Progress::Continues)
    }
}
