//! The file tools.

use aedile_engine::ToolCall;
use aedile_gate::{Clearance, Halt, Offer, ToolOutcome};
use aedile_policies::Label;
use aedile_tools::Prepared;
use async_trait::async_trait;

use super::{Family, Scope, blocking};

pub(super) struct Files;

#[async_trait]
impl Family for Files {
    type Plan = Prepared;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        Ok(Offer::of(aedile_tools::specs().iter().filter(|tool| scope.has(&tool.name)).cloned()))
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Prepared, String> {
        let (folders, call) = (scope.folders.clone(), call.clone());
        blocking(move || aedile_tools::prepare(&folders, &call)).await
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Prepared>) -> Result<ToolOutcome, Halt> {
        let perimeter = scope.perimeter.clone();
        Ok(blocking(move || aedile_tools::execute(clearance, &perimeter)).await?)
    }
}
