use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Autonomy, Budget, validation::Checker};

/// Ceilings that no agent can raise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// The most that one run of an agent may spend.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub budget: Budget,
    /// The most that one run of a workflow may spend, with all the runs that it starts.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub workflow_budget: Budget,
    /// The highest autonomy. An agent that asks for more runs with this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_autonomy: Option<Autonomy>,
    /// The most runs that work at once in each namespace. The others wait their turn.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrent_runs: Option<u32>,
    /// The most tokens that the organisation may use in a day (UTC), in runs and through the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens_per_day: Option<u64>,
    /// The most that the organisation may spend in a day (UTC), in the unit of its substrates' cost.
    #[schemars(range(min = 0))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_per_day: Option<f64>,
    /// The most model calls that the organisation may make in a minute.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests_per_minute: Option<u32>,
}

impl Limits {
    pub(super) fn check(&self, at: &mut Checker) {
        at.within("budget", |at| self.budget.check(at));
        at.within("workflowBudget", |at| self.workflow_budget.check(at));
        at.positive("concurrentRuns", self.concurrent_runs);
        at.positive("requestsPerMinute", self.requests_per_minute);
        let payable = self.cost_per_day.is_none_or(|cost| cost.is_finite() && cost >= 0.0);
        at.require("costPerDay", payable, "must be zero or more");
    }
}
