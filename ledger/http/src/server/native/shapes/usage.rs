use schemars::JsonSchema;

#[derive(JsonSchema)]
pub struct UsageQuery {
    namespace: Option<String>,
    /// The first day, in UTC. By default, today.
    #[schemars(extend("format" = "date"))]
    from: Option<String>,
    /// The last day. By default, today.
    #[schemars(extend("format" = "date"))]
    to: Option<String>,
}

#[derive(JsonSchema)]
pub struct UsageReport {
    rows: Vec<UsageRow>,
    quotas: Vec<Quota>,
}

/// The model calls of one day that have a result.
#[derive(JsonSchema)]
struct UsageRow {
    #[schemars(extend("format" = "date"))]
    day: String,
    org: String,
    namespace: String,
    /// `agent/NAME`, `workflow/NAME`, or the identity of a caller of the gateway.
    spender: String,
    substrate: String,
    requests: u64,
    input: u64,
    output: u64,
    /// In millionths.
    cost: u64,
}

/// One of a namespace's limits, and what its whole organisation has spent or reserved of it.
#[derive(JsonSchema)]
struct Quota {
    org: String,
    namespace: String,
    #[schemars(extend("enum" = ["tokensPerDay", "costPerDay", "requestsPerMinute"]))]
    quota: String,
    /// A cost is in millionths.
    limit: u64,
    used: u64,
}
