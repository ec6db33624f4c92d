//! Takes a Python workflow's run as far as it can go: it carries turns between the code and its gate.

mod process;

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::JsonObject;
use aedile_gate::{
    Ending, Halt, Perimeter,
    workflow::{ScriptGate, Turn},
};
use aedile_ledger::{
    Reason,
    api::{Claim, Lease},
};
use aedile_workflows::Inputs;
use async_trait::async_trait;
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit};

use self::process::Process;
use crate::{
    Context,
    catalog::Snapshot,
    driver::{Course, Progress, follow},
    packages::{self, Installed},
    patiently, workflow,
};

/// How many interpreters may wait for answers on a node. Any other is ended, and brought back from the
/// journal when an answer comes.
const RESIDENTS: usize = 32;

pub(crate) struct Residence(Semaphore);

impl Default for Residence {
    fn default() -> Self {
        Self(Semaphore::new(RESIDENTS))
    }
}

struct Driver<'a> {
    node: &'a Context,
    lease: Lease,
    namespace: String,
    gate: ScriptGate,
    resident: Option<(Process, SemaphorePermit<'a>)>,
}

pub(crate) async fn drive(node: &Context, claim: Claim) -> Result<(), Halt> {
    let (lease, namespace) = (claim.lease, claim.namespace.clone());
    match ScriptGate::open(claim, node.recorder.clone()).await? {
        Some(gate) => follow(node, &mut Driver { node, lease, namespace, gate, resident: None }).await,
        None => Ok(()),
    }
}

#[async_trait]
impl Course for Driver<'_> {
    async fn step(&mut self, snapshot: Arc<Snapshot>) -> Result<Progress, Halt> {
        let perimeter = self.node.catalog.perimeter(&snapshot, &self.namespace).await?;
        let reference =
            self.gate.definitions().spec().and_then(|spec| spec.package.clone()).unwrap_or_default();
        let package =
            packages::install(self.node, &snapshot, &perimeter, &self.namespace, &reference).await?;
        match self.catch_up(package).await {
            Ok(()) => {}
            Err((reason @ Reason::ToolUnavailable, why)) => {
                return Err(Halt::End(Ending::held(reason).because(why)));
            }
            Err((reason, why)) => return Err(self.gate.fail(reason, why, &perimeter).await),
        }
        let progress = self.advance(&perimeter).await;
        if progress.is_err() {
            // The gate may have taken in part of a turn, so whatever comes next starts from the journal.
            self.resident = None;
        }
        progress
    }

    async fn stop(&mut self, ending: Ending) -> Result<(), Halt> {
        self.gate.stop(ending).await
    }

    async fn flush(&mut self) -> Result<(), Halt> {
        self.gate.flush().await
    }
}

impl Driver<'_> {
    /// Gives the code each answer that it has not had.
    async fn catch_up(&mut self, package: Arc<Installed>) -> Result<(), (Reason, String)> {
        let _slot = self.node.tools.code.take().await;
        // Only the package that has just been accepted may go on.
        let resident = self.resident.take().filter(|(process, _)| Arc::ptr_eq(&process.package, &package));
        let (mut process, mut turn, permit) = match resident {
            Some((process, permit)) => (process, None, Some(permit)),
            None => self.start(package).await.map(|(process, turn)| (process, Some(turn), None))?,
        };
        while let Some(answer) = self.gate.hear(turn)? {
            turn = Some(process.turn(&answer).await.map_err(|why| (Reason::StepFailed, why))?);
        }
        let permit = permit.or_else(|| self.node.tools.residence.0.try_acquire().ok());
        self.resident = permit.map(|permit| (process, permit));
        Ok(())
    }

    async fn start(&mut self, package: Arc<Installed>) -> Result<(Process, Turn), (Reason, String)> {
        let invalid = |why| (Reason::InvalidWorkflow, why);
        let definitions = self.gate.definitions();
        let (name, function) = package.package.manifest.workflow(&definitions.root).map_err(invalid)?;
        let declared =
            definitions.spec().map(|spec| spec.inputs.clone()).filter(|inputs| !inputs.0.is_empty());
        let inputs = Inputs::new(&declared.unwrap_or_else(|| JsonObject(function.parameters.clone())))
            .map_err(invalid)?;
        let arguments = inputs.accept_text(self.gate.inputs()).map_err(|why| (Reason::InvalidInput, why))?;
        let start = json!({"name": name, "arguments": arguments});
        self.gate.rewind(&function.steps);

        let started = Process::start(package).await;
        let mut process = started.map_err(|error| (Reason::ToolUnavailable, error.to_string()))?;
        let turn = process.turn(&start).await.map_err(|why| (Reason::StepFailed, why))?;
        Ok((process, turn))
    }

    async fn advance(&mut self, perimeter: &Arc<Perimeter>) -> Result<Progress, Halt> {
        let (targets, ledger, namespace) = (self.gate.targets(), &self.node.ledger, &self.namespace);
        let known = if targets.is_empty() {
            BTreeMap::new()
        } else {
            patiently(|| ledger.definitions(namespace, targets.clone())).await?
        };
        let Some(awaited) = self.gate.advance(&known, perimeter).await? else {
            return Ok(Progress::Succeeded);
        };
        let children = workflow::wait(self.node, self.lease, awaited).await?;
        self.gate.join(children, perimeter).await.map(|()| Progress::Continues)
    }
}
