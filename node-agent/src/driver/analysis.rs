//! Has the policy's analyzers look at whatever they have not yet seen.

use aedile_gate::Halt;
use aedile_ledger::Reason;
use tokio::time::{Instant, timeout};

use super::{Driver, InForce, inference::recorded};

impl Driver<'_> {
    pub(super) async fn analyse(&mut self, InForce { perimeter, .. }: &InForce) -> Result<(), Halt> {
        while let Some(clearance) = self.gate.clear_analysis(perimeter).await? {
            let started = Instant::now();
            let outcome = timeout(clearance.time_left(), self.node.analyzer.analyze(clearance)).await;
            match outcome.map_err(|_| Halt::failed(Reason::BudgetWallClock))?? {
                Ok(entities) => self.gate.analysed(perimeter, entities, started.elapsed()).await?,
                Err(failure) => {
                    self.gate.step_failed(recorded(&failure), &failure.text, started.elapsed()).await?;
                    return Err(Halt::held(Reason::AnalyzerDown));
                }
            }
        }
        Ok(())
    }
}
