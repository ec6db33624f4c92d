//! The tools of an agent's Python packages.
//!
//! Such a tool has no folder and no network, so its result can tell of nothing but its arguments and the
//! package. It needs no approval, and may run beside others and again after a crash.

use std::{sync::Arc, time::Duration};

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_packages::TOOL_PREFIX;
use aedile_policies::Label;
use aedile_sandbox::{Limits, Output};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Family, Scope};
use crate::packages::{self, Installed};

const TIME: Duration = Duration::from_secs(60);

pub(super) struct Python;

pub(super) struct Plan {
    package: Arc<Installed>,
    start: Value,
}

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        Reach::Inside
    }
}

#[async_trait]
impl Family for Python {
    type Plan = Plan;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        let mut offer = Offer::default();
        for installed in installed(scope).await? {
            let specs = installed.package.manifest.tools.iter().map(|(name, tool)| ToolSpec {
                name: format!("{TOOL_PREFIX}{name}"),
                description: tool.description.clone(),
                parameters: tool.parameters.clone().into(),
            });
            offer.tools.extend(specs.filter(|spec| scope.has(&spec.name)));
            offer.label = authored(scope);
        }
        Ok(offer)
    }

    async fn prepare(&self, scope: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Plan, String> {
        aedile_sandbox::check().map_err(|reason| format!("Refused: {reason}."))?;
        let name = call.name.strip_prefix(TOOL_PREFIX).unwrap_or_default();
        let mut packages = installed(scope).await.into_iter().flatten();
        let package = packages.find(|installed| installed.package.manifest.tools.contains_key(name));
        let package = package.ok_or("The tool's package is no longer available.")?;
        let start = json!({"name": name, "arguments": call.arguments, "namespace": scope.namespace, "agent": scope.agent_name});
        Ok(Plan { package, start })
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let _slot = scope.node.tools.code.take().await;
        let mut label = clearance.label().fixed();
        label.join(&authored(scope));
        Ok(match clearance.redeem()?.run().await {
            Ok(text) => ToolOutcome::ok(text, label),
            Err(text) => ToolOutcome::error(text, label),
        })
    }
}

impl Plan {
    async fn run(self) -> Result<String, String> {
        let limits = Limits { time: Some(TIME), ..Limits::default() };
        let input = format!("{}\n", self.start);
        let output = async { self.package.sandbox("tool")?.limits(limits).output(input.as_bytes()).await };
        let Output { ending, stdout, stderr } =
            output.await.map_err(|error| format!("The tool did not run: {error}."))?;
        let mut said: Value = serde_json::from_slice(&stdout).unwrap_or_default();
        match (said.pointer_mut("/end/output").map(Value::take), said["end"]["error"].as_str()) {
            (Some(output), _) => Ok(aedile_workflows::as_text(output)),
            (_, Some(error)) => Err(error.to_owned()),
            _ => Err(format!("The tool {}.\n{}", ending.describe(&limits), String::from_utf8_lossy(&stderr))),
        }
    }
}

async fn installed(scope: &Scope<'_>) -> Result<Vec<Arc<Installed>>, Halt> {
    let mut all = Vec::new();
    for reference in &scope.agent.packages {
        all.push(
            packages::install(scope.node, scope.snapshot, scope.perimeter, scope.namespace, reference)
                .await?,
        );
    }
    Ok(all)
}

/// A package is its author's text, as a mission is.
fn authored(scope: &Scope<'_>) -> Label {
    Label::from_source("default", scope.perimeter.policy.rules.default_class)
}
