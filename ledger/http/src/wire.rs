//! What client and server must agree on, beyond the ledger's own types.

use std::time::Duration;

use aedile_crds::{Class, Consent, Phase};
use aedile_ledger::{
    Error, RunId, StepId,
    api::{
        ChildrenRequest, ClaimRequest, EntryFilter, Errand, Heartbeat, LiveText, ObjectId, RunFilter,
        Standing, Submission,
    },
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
/// The name of the server-sent event that holds a [`LiveText`].
pub const TEXT_EVENT: &str = "text";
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
    Children(ChildrenRequest),
    Definitions { namespace: String, targets: Vec<String> },
    Consented(Standing),
    Live(Vec<LiveText>),
    Errand(Errand),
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
    Unfinished,
    RunsOf(Vec<ObjectId>),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// An agent's name, or `workflow/NAME`.
    pub agent: String,
    /// For a workflow, its inputs as the text of a JSON object.
    pub message: String,
    /// The turn before, in a chat: a run of the same agent that Succeeded.
    #[schemars(with = "Option<String>")]
    pub continues: Option<RunId>,
    /// Start the run at this class, if that is higher than the policy's default.
    pub class: Option<Class>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAnswer {
    #[schemars(with = "String", extend("enum" = ["approve", "always", "refuse", "text", "done", "redo"]))]
    pub answer: Answer,
    /// The answer to a question, with `text` and no other.
    pub text: Option<String>,
    /// The `id` of the request that this is for, so that it cannot settle a later one.
    #[schemars(with = "Option<String>")]
    pub request: Option<StepId>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestsQuery {
    pub namespace: Option<String>,
    /// Only those of this run and its descendants.
    #[schemars(with = "Option<String>")]
    pub run: Option<RunId>,
    /// Only those of runs newer than this one: the last of the previous page.
    #[schemars(with = "Option<String>")]
    pub after: Option<RunId>,
    /// At most, and by default, 1,000.
    pub limit: Option<u32>,
    #[serde(default)]
    pub payloads: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsentsQuery {
    pub namespace: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    pub agent: String,
    pub family: Consent,
}

/// As a [`RunFilter`], but a misspelt filter is refused instead of matching everything.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    pub namespace: Option<String>,
    agent: Option<String>,
    phase: Option<Phase>,
    /// Only the runs of Run objects with this name.
    object: Option<String>,
    /// Only the descendants of this run, which has no parent.
    #[schemars(with = "Option<String>")]
    root: Option<RunId>,
    /// Only runs that have no parent.
    #[serde(default)]
    roots: bool,
    /// Only runs older than this one: the last of the previous page.
    #[schemars(with = "Option<String>")]
    before: Option<RunId>,
    /// At most, and by default, 1,000.
    limit: Option<u32>,
}

impl From<RunsQuery> for RunFilter {
    fn from(RunsQuery { namespace, agent, phase, object, root, roots, before, limit }: RunsQuery) -> Self {
        Self { namespace, agent, phase, object, root, roots, before, limit }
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

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct EventsQuery {
    /// Entries have their payloads, and answers also come as they are written.
    pub payloads: bool,
    /// Leave the `entry` events out.
    pub no_entries: bool,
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
