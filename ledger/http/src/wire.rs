//! What client and server must agree on, beyond the ledger's own types.

use std::time::Duration;

use aedile_crds::Class;
use aedile_ledger::{
    Error, RunId,
    api::{ClaimRequest, Heartbeat, Submission},
    entry::{Answer, MAX_PAYLOAD_BYTES},
};
use aedile_policies::Catalog;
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

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    pub agent: String,
    pub message: String,
    pub class: Option<Class>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewAnswer {
    pub answer: Answer,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RunQuery {
    pub payloads: bool,
    /// Wait up to `wait_ms` for a revision above this one.
    pub seen: u64,
    pub wait_ms: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EntriesQuery {
    pub from: u32,
    pub payloads: bool,
}

/// The body of a refusal: `error` for programs, `message` for people.
#[derive(Serialize, Deserialize)]
pub struct Refused {
    pub error: Error,
    pub message: String,
}
