//! What a family of tools implements.

use std::sync::Arc;

use aedile_crds::AgentSpec;
use aedile_engine::ToolCall;
use aedile_gate::{Clearance, Halt, Offer, Perimeter, ToolOutcome, ToolPlan};
use aedile_ledger::api::Lease;
use aedile_policies::{Label, agent_has};
use aedile_tools::Folders;
use async_trait::async_trait;

use crate::{Context, catalog::Snapshot};

/// Tools that are offered, prepared and carried out alike. Each run has its own value, dropped when
/// the run leaves the node; what runs share is in [`Shared`](super::Shared).
///
/// The gate decides between `prepare` and `execute`. Dropping a future cancels its work, and the
/// driver does so when the run's time is up.
#[async_trait]
pub(crate) trait Family: Send + Sync + 'static {
    type Plan: ToolPlan;

    /// Whether the arguments are checked against the offered schema before `prepare` sees them.
    /// A family that parses them into types of its own has no need.
    const CHECKS_SCHEMA: bool = false;

    /// The tools that the agent is granted. Asked of every family once for each run and policy, so one
    /// that the agent does not use must answer at once. What the policy does not allow is kept from
    /// the model afterwards, and a call to it is refused as such.
    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt>;

    /// Works out what a call to an offered tool would reach, and reads and changes nothing. `label`
    /// is that of its arguments. The error goes to the model, and may tell of nothing but the call.
    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, label: &Label) -> Result<Self::Plan, String>;

    /// A tool that fails gives an outcome that says so. The gate adds the call's label to it, and
    /// what it finds in the text.
    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Self::Plan>)
    -> Result<ToolOutcome, Halt>;
}

/// The run that a tool serves, and the catalog in force.
pub(crate) struct Scope<'a> {
    pub node: &'a Context,
    pub lease: Lease,
    pub namespace: &'a str,
    pub agent_name: &'a str,
    pub agent: &'a AgentSpec,
    pub snapshot: &'a Snapshot,
    pub perimeter: &'a Arc<Perimeter>,
    pub folders: &'a Folders,
}

impl Scope<'_> {
    /// Whether the agent is granted this tool.
    pub fn has(&self, tool: &str) -> bool {
        agent_has(self.agent, tool)
    }
}
