//! A call through the gateway. It is not a run: it has no lease, no row and no stored payload.

use aedile_policies::{Label, Placement, PlacementFacts};
use serde::{Deserialize, Serialize};

use super::{Failure, Usage};
use crate::Digest;

/// Where a request may go. Each attempt at one is a call of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub by: String,
    pub policy: Digest,
    /// [`Salt::digest`](super::Salt::digest) of the request.
    pub request: Digest,
    pub label: Label,
    /// With the form `redacted`, the request's label before redaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Label>,
    pub facts: PlacementFacts,
    /// Only `placed` lets anything cross.
    pub placement: Placement,
    /// The input's estimate and the output's limit, which count against the quota until the call is served.
    pub reserved: Usage,
}

/// What came of a call that was placed. It repeats what settling needs, so that nothing is looked up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Served {
    pub by: String,
    pub substrate: String,
    pub reserved: Usage,
    /// If absent, a call that never reached a model is charged nothing, and any other what it reserved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}
