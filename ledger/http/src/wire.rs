//! What client and server must agree on, beyond the ledger's own types.

use std::time::Duration;

use aedile_crds::{Class, Phase};
use aedile_ledger::{
    Error, RunId,
    api::{ClaimRequest, EntryFilter, Heartbeat, RunFilter, Submission},
    entry::{Answer, MAX_PAYLOAD_BYTES},
};
use aedile_policies::Catalog;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ENROL: &str = "/node/v1/enrol";
pub const APPEND: &str = "/node/v1/append";
pub const NODE_CALL: &str = "/node/v1/call";
pub const OPERATOR_CALL: &str = "/operator/v1/call";
pub const API: &str = "/api/v1";
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
pub const MAX_NEW_RUN: usize = MAX_PAYLOAD_BYTES;

/// The key is the one in the caller's certificate, and the pool and name come from its token.
#[derive(Serialize, Deserialize)]
pub struct EnrolRequest {
    pub address: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EnrolReply {
    pub pool: String,
    /// DER, in base64.
    pub certificate: String,
}

/// A call of the `NodeApi` method of the same name. The reply is that method's result.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeCall {
    Heartbeat(Heartbeat),
    Catalog { known: Option<u64>, wait: Duration },
    Claim(ClaimRequest),
    Leave,
}

/// A call of the `OperatorApi` method of the same name. The reply is that method's result.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OperatorCall {
    Publish(Catalog),
    Submit(Submission),
    Cancel { run: RunId, by: String },
    Fleet,
    Changes { after: u64, wait: Duration },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    pub agent: String,
    pub message: String,
    /// Start the run at this class, if that is higher than the policy's default.
    pub class: Option<Class>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAnswer {
    #[schemars(with = "String", extend("enum" = ["done", "redo"]))]
    pub answer: Answer,
}

/// As a [`RunFilter`], but a misspelt filter is refused instead of matching everything.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    pub namespace: Option<String>,
    agent: Option<String>,
    phase: Option<Phase>,
    /// Only runs older than this one: the last of the previous page.
    #[schemars(with = "Option<String>")]
    before: Option<RunId>,
    /// At most, and by default, 1,000.
    limit: Option<u32>,
}

impl From<RunsQuery> for RunFilter {
    fn from(RunsQuery { namespace, agent, phase, before, limit }: RunsQuery) -> Self {
        Self { namespace, agent, phase, before, limit }
    }
}

/// Likewise for an [`EntryFilter`].
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageQuery {
    namespace: Option<String>,
    #[schemars(with = "Option<String>")]
    run: Option<RunId>,
    /// The key of the entry's `event`, such as `inference`.
    kind: Option<String>,
    class: Option<Class>,
    /// The first position to look at: the `next` of the previous page.
    from: Option<u64>,
    /// At most, and by default, 1,000.
    limit: Option<u32>,
}

impl From<PageQuery> for EntryFilter {
    fn from(PageQuery { namespace, run, kind, class, from, limit }: PageQuery) -> Self {
        Self { namespace, run, kind, class, from, limit }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RunQuery {
    pub payloads: bool,
    /// Wait for a revision above this one.
    pub seen: u64,
    /// For at most this long, and at most a minute.
    pub wait_ms: u64,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EntriesQuery {
    /// The `seq` of the first entry.
    pub from: u32,
    pub payloads: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    pub payloads: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportQuery {
    /// The generation of a closed log, to export in place of the present one.
    pub closed: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InclusionQuery {
    pub position: u64,
    /// The size of the checkpoint to prove against.
    pub size: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsistencyQuery {
    /// The size of the earlier checkpoint.
    pub old: u64,
    /// The size of the later one.
    pub new: u64,
}

/// The body of a refusal: `error` for programs, `message` for people.
#[derive(Serialize, Deserialize)]
pub struct Refused {
    pub error: Error,
    pub message: String,
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), error }
    }
}
