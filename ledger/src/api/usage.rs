//! What runs and organisations have spent, and the meters that can refuse a step.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::Reason;

/// By a run and all its descendants. A model call that has no result counts as it was reserved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    pub steps: u32,
    pub tool_calls: u32,
    pub tokens: u64,
    /// How long at least one of them was in a call.
    pub wall_clock_ms: u64,
}

/// A part of a run's budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Meter {
    Steps,
    ToolCalls,
    Tokens,
    WallClock,
}

impl From<Meter> for Reason {
    fn from(meter: Meter) -> Self {
        match meter {
            Meter::Steps => Self::BudgetSteps,
            Meter::ToolCalls => Self::BudgetToolCalls,
            Meter::Tokens => Self::BudgetTokens,
            Meter::WallClock => Self::BudgetWallClock,
        }
    }
}

/// A limit on an organisation. It displays as its field in a Policy's `limits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Quota {
    #[error("tokensPerDay")]
    TokensPerDay,
    #[error("costPerDay")]
    CostPerDay,
    #[error("requestsPerMinute")]
    RequestsPerMinute,
}

/// Days are UTC, and both ends are included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsageFilter {
    /// Every namespace, if absent.
    pub namespace: Option<String>,
    /// Today, if absent.
    pub from: Option<Date>,
    /// Today, if absent.
    pub to: Option<Date>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageReport {
    /// In the order of their fields.
    pub rows: Vec<UsageRow>,
    /// Of each namespace whose policy has a quota.
    pub quotas: Vec<QuotaView>,
}

/// The model calls of one day that have a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageRow {
    pub day: Date,
    pub org: String,
    pub namespace: String,
    /// `agent/NAME`, `workflow/NAME`, or the identity of a caller of the gateway.
    pub spender: String,
    pub substrate: String,
    pub requests: u64,
    pub input: u64,
    pub output: u64,
    /// In millionths.
    pub cost: u64,
}

/// One of a namespace's limits, and what its whole organisation has spent or reserved of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaView {
    pub org: String,
    pub namespace: String,
    pub quota: Quota,
    /// A cost is in millionths.
    pub limit: u64,
    pub used: u64,
}
