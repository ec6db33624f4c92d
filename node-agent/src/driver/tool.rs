//! One tool call.

use std::{path::Path, time::Duration};

use aedile_engine::ToolCall;
use aedile_gate::{Ending, Halt};
use aedile_ledger::Reason;
use aedile_tools::{Folders, Grant};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout},
};

use super::{Driver, InForce};
use crate::Site;

/// Where a pod has its pool's folders.
const MOUNTS: &str = "/folders";

impl Driver<'_> {
    /// The agent's folders, as the policy in force has them.
    pub(super) fn folders(&self, in_force: &InForce) -> Result<Folders, Halt> {
        let policy = &in_force.perimeter.policy;
        let grants = self.gate.agent().folders.iter().map(|grant| {
            let name = &grant.name;
            let absent = || {
                let why =
                    format!("no Policy of namespace \"{}\" has a folder \"{name}\" here", self.namespace);
                Halt::End(Ending::held(Reason::FolderUnavailable).because(why))
            };
            let (rule, mount) =
                policy.rules.folders.get(name).zip(policy.material.mounts.get(name)).ok_or_else(absent)?;
            let root = match self.node.site {
                Site::Pod { .. } => Path::new(MOUNTS).join(name),
                Site::Embedded { .. } => {
                    let volume = mount.volume.host_path.as_ref().ok_or_else(absent)?;
                    Path::new(&volume.path).join(mount.sub_path.as_deref().unwrap_or_default())
                }
            };
            Ok(Grant { name: name.clone(), root, sub_path: grant.sub_path.clone(), class: rule.class })
        });
        grants.collect::<Result<Vec<_>, _>>().map(Folders::new)
    }

    pub(super) async fn call(
        &mut self,
        in_force: &InForce,
        folders: Folders,
        call: ToolCall,
    ) -> Result<(), Halt> {
        let perimeter = &in_force.perimeter;
        let prepare = move || (aedile_tools::prepare(&folders, &call), call);
        let (plan, call) = blocking(self.gate.time_left(perimeter)?, prepare).await?;
        let cleared = self.gate.clear_tool(perimeter, &call, plan).await?;
        self.node
            .metrics
            .tool_calls
            .with_label_values(&[if cleared.is_some() { "allowed" } else { "refused" }])
            .inc();
        let Some(clearance) = cleared else { return Ok(()) };

        let (under, started) = (perimeter.clone(), Instant::now());
        let outcome =
            blocking(clearance.time_left(), move || aedile_tools::execute(clearance, &under)).await??;
        self.gate.tool_returned(perimeter, outcome, started.elapsed()).await
    }
}

/// A mount that hangs keeps a thread, and stalls no run but this one.
async fn blocking<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Halt> {
    let finished =
        timeout(limit, spawn_blocking(work)).await.map_err(|_| Halt::failed(Reason::BudgetWallClock))?;
    finished.map_err(|_| Halt::Unrecorded("a tool panicked".into()))
}
