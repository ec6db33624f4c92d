//! Runs that other runs start, and the budget that they share.

use aedile_policies::{Caps, Label};
use serde::{Deserialize, Serialize};

use super::RunId;

/// How many ancestors a run may have.
pub const MAX_DEPTH: usize = 8;
/// How many children of one run may be neither joined nor abandoned.
pub const MAX_OPEN_CHILDREN: usize = 1024;

/// The ledger submits the child in the transaction that takes this entry. The child's `submitted` has this
/// entry's payload, which is a whole [`Submitted`](super::Submitted).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    /// From [`RunId::child`].
    pub child: RunId,
    /// The parent's own name for the child, such as `fees[3]`. It is never made of material.
    pub key: String,
    /// An agent's name, or `workflow/NAME`. Absent for a part of the parent's own work, such as a plan's step
    /// or a workflow's `tool` step: that child has the parent's name, and so its standing consents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Of the input. The child starts at it.
    pub label: Label,
    /// The parent's whole budget. From here on it covers the parent and all its descendants together.
    pub budget: Caps,
}
