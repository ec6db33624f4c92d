//! Takes one claimed run as far as it can go.

mod analysis;
mod attempts;
mod call;
mod course;
mod folders;
mod inference;
mod tool;

use std::{sync::Arc, time::Duration};

use aedile_gate::{Ending, Gate, Halt, Perimeter, Step};
use aedile_ledger::api::{Claim, Lease};
use async_trait::async_trait;

use self::attempts::Attempts;
pub(crate) use self::course::{Course, Progress, follow};
use crate::{
    Context,
    catalog::Snapshot,
    toolbox::{Scope, Toolbox},
    workflow,
};

/// How long a run whose entries are not taken is kept from being handed out again.
const COOLING: Duration = Duration::from_secs(5);

struct Driver<'a> {
    node: &'a Context,
    lease: Lease,
    namespace: String,
    gate: Gate,
    toolbox: Toolbox,
    /// The failures that the present model call has met.
    attempts: Attempts,
}

/// The catalog and the policy under which one step is decided and carried out.
struct InForce {
    snapshot: Arc<Snapshot>,
    perimeter: Arc<Perimeter>,
}

#[tracing::instrument(
    name = "run",
    target = "trace",
    level = "trace",
    skip_all,
    fields(aedile.run = %claim.lease.run, aedile.namespace = claim.namespace)
)]
pub(crate) async fn drive(node: &Context, claim: Claim) {
    let (lease, run, namespace) = (claim.lease, claim.lease.run, claim.namespace.clone());
    let outcome = async {
        match aedile_gate::workflow::definitions(&claim)
            .map(|all| all.spec().is_some_and(|it| it.package.is_some()))
        {
            Some(true) => {
                take_latest_packages(node).await?;
                return crate::script::drive(node, claim).await;
            }
            Some(false) => return workflow::drive(node, claim).await,
            None => {}
        }
        let Some(gate) = Gate::open(claim, node.recorder.clone(), node.lease.clone()).await? else {
            return Ok(());
        };
        if !gate.agent().packages.is_empty() {
            take_latest_packages(node).await?;
        }
        follow(
            node,
            &mut Driver {
                node,
                lease,
                namespace,
                gate,
                toolbox: Toolbox::new(),
                attempts: Attempts::default(),
            },
        )
        .await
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

/// No decision cites a package, so the ledger could not refuse one from a catalog that the claim overtook.
async fn take_latest_packages(node: &Context) -> Result<(), Halt> {
    node.catalog.refresh(Duration::ZERO).await?;
    Ok(())
}

#[async_trait]
impl Course for Driver<'_> {
    async fn step(&mut self, snapshot: Arc<Snapshot>) -> Result<Progress, Halt> {
        let step = self.gate.next()?;
        let perimeter = self.node.catalog.perimeter(&snapshot, &self.namespace).await?;
        let in_force = InForce { snapshot, perimeter };
        let InForce { snapshot, perimeter } = &in_force;
        let (agent, agent_name, namespace) =
            (self.gate.agent().clone(), self.gate.agent_name().to_owned(), self.namespace.clone());
        let scope = Scope {
            node: self.node,
            lease: self.lease,
            namespace: &namespace,
            agent_name: &agent_name,
            agent: &agent,
            snapshot,
            perimeter,
            folders: &folders::folders(&self.node.site, &namespace, &agent, &perimeter.policy)?,
        };
        if matches!(step, Step::Infer | Step::Call) && self.gate.wants_offer(perimeter) {
            let offer = tool::within(self.gate.time_left(perimeter)?, self.toolbox.offer(&scope)).await?;
            self.gate.offer(perimeter, offer);
        }
        self.analyse(&in_force).await?;
        match step {
            Step::Infer => {
                self.gate.abandon_children().await?;
                self.infer(&in_force).await?;
            }
            Step::Call => self.call(&scope).await?,
            Step::CarryOut => {
                self.gate.start_steps(perimeter).await?;
                self.join(perimeter).await?;
            }
            Step::Ask => return Err(self.gate.ask(perimeter)),
            Step::Answer => return self.gate.succeed(perimeter).await.map(|()| Progress::Succeeded),
        }
        Ok(Progress::Continues)
    }

    async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        self.gate.stop(ending).await
    }

    async fn flush(&mut self) -> Result<(), Halt> {
        self.gate.flush().await
    }
}
