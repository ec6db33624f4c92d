//! The JSON of the ledger's own types, for the OpenAPI document. A test holds real answers to it.

#![expect(dead_code, reason = "only their schemas are used")]

mod requests;
mod usage;

use std::collections::BTreeMap;

pub use self::{requests::*, usage::*};
use aedile_crds::{Class, Phase, StepStatus};
use schemars::JsonSchema;
use serde_json::{Map, Value};

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// A UUIDv7.
    run: String,
    org: String,
    namespace: String,
    /// An agent's name, or `workflow/NAME`.
    agent: String,
    /// Who started it.
    by: String,
    object: Option<RunObject>,
    /// The run that started it.
    parent: Option<String>,
    phase: Phase,
    class: Class,
    /// Why it stopped without an answer: a code such as `SubstratesDown`.
    reason: Option<String>,
    /// The substrates that a Queued run waits for.
    awaits: Vec<String>,
    /// When a parked run goes on by itself, or its request expires.
    #[schemars(extend("format" = "date-time"))]
    until: Option<String>,
    /// A workflow's steps, in the order that they began.
    progress: Vec<StepStatus>,
    spent: Spent,
    /// Model calls that were placed.
    steps: u32,
    tool_calls: u32,
    /// Tool calls that were refused.
    refusals: u32,
    usage: Usage,
    /// How many entries it has.
    entries: u32,
    /// Rises with every change.
    revision: u64,
    #[schemars(extend("format" = "date-time"))]
    submitted: String,
    #[schemars(extend("format" = "date-time"))]
    updated: String,
    /// Its payloads are gone.
    erased: bool,
    /// Only with `payloads`.
    answer: Option<String>,
    /// What else a stopped run has to say, such as a substrate's error text. Only with `payloads`.
    detail: Option<String>,
}

/// By a run and all its descendants. A model call that has no result counts as it was reserved.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spent {
    steps: u32,
    tool_calls: u32,
    tokens: u64,
    /// How long at least one of them was in a call.
    wall_clock_ms: u64,
}

/// The Run resource that a run was submitted for.
#[derive(JsonSchema)]
struct RunObject {
    name: String,
    uid: String,
}

/// Tokens sent and generated.
#[derive(JsonSchema)]
struct Usage {
    input: u64,
    output: u64,
}

/// An entry at its place in a log.
#[derive(JsonSchema)]
pub struct Logged {
    position: u64,
    /// The RFC 6962 hash of the entry's stored bytes, in hex.
    leaf: String,
    entry: Entry,
    payload: Option<Payload>,
}

/// See docs/ledger-format.md.
#[derive(JsonSchema)]
struct Entry {
    v: u32,
    /// Milliseconds since 1970.
    time: i64,
    namespace: Option<String>,
    run: Option<String>,
    /// Its number in its run, from 0.
    seq: Option<u32>,
    fence: Option<u32>,
    /// The payload's salted digest.
    payload: Option<String>,
    /// One key, the entry's kind, with that kind's fields.
    event: Map<String, Value>,
}

/// Material. What was said is `json.text`.
#[derive(JsonSchema)]
struct Payload {
    salt: String,
    json: Map<String, Value>,
}

/// A page may be short or empty before the end of the log.
#[derive(JsonSchema)]
pub struct EntryPage {
    entries: Vec<Logged>,
    /// The next call's `from`.
    next: u64,
    /// The length of the log. This is the last page, for now, if it equals `next`.
    size: u64,
}

#[derive(JsonSchema)]
pub struct Organisation {
    name: String,
    /// Every namespace that its log speaks of.
    namespaces: Vec<String>,
    entries: u64,
    /// Its log does not extend its anchored checkpoint, and takes no entries.
    diverged: bool,
    /// The generations of the logs that recoveries closed.
    closed: Vec<u32>,
}

/// Each checkpoint is a signed note.
#[derive(JsonSchema)]
pub struct Recovered {
    /// Of the new log.
    checkpoint: String,
    /// What the old log did not extend.
    lost: String,
    /// Of what the database had of the old log.
    kept: Option<String>,
    /// The runs that were unfinished.
    cancelled: Vec<String>,
}

/// The file that `aedile verify --proof` checks. See docs/ledger-format.md.
#[derive(JsonSchema)]
pub struct RunProof {
    /// The version of the format.
    proof: u32,
    keys: Map<String, Value>,
    run: String,
    logs: Vec<Inclusions>,
}

#[derive(JsonSchema)]
struct Inclusions {
    checkpoint: String,
    entries: Vec<Inclusion>,
}

#[derive(JsonSchema)]
struct Inclusion {
    position: u64,
    /// The bytes that were hashed.
    entry: String,
    path: Vec<String>,
}

#[derive(JsonSchema)]
pub struct Fleet {
    nodes: Vec<Node>,
    /// The best health that a live node reports.
    substrates: BTreeMap<String, Health>,
}

#[derive(JsonSchema)]
struct Node {
    enrolment: Enrolment,
    live: bool,
    /// By substrate.
    health: BTreeMap<String, Health>,
}

#[derive(JsonSchema)]
struct Enrolment {
    node: String,
    key: String,
    pool: String,
    identity: String,
    /// Of a model pool's relay.
    address: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Health {
    Ready,
    Loading,
    Down { reason: String },
}

#[derive(JsonSchema)]
pub struct Refusal {
    /// A code such as `unknownPolicy`, or an object whose one key is a code, such as `unknownRun`.
    error: Value,
    message: String,
}
