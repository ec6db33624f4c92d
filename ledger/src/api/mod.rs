//! What nodes, users and the operator can ask of the ledger, in the same process or over HTTP.
//!
//! Nothing here authenticates or authorises: the HTTP layer does so before it calls. Every call that
//! takes a `wait` answers at once if it has something to say, and otherwise within [`MAX_WAIT`].

mod audit;
mod error;
mod node;
mod operator;
mod user;

use std::time::Duration;

pub use audit::{AuditApi, EntryFilter, EntryPage, Recovered};
pub use error::{Cause, Error, Refusal};
pub use node::{
    Claim, ClaimRequest, EVERY_POOL, Endpoint, Enrolment, Health, Heartbeat, HeartbeatReply, Lease, NodeApi,
    NodeCatalog,
};
pub use operator::{Changes, OperatorApi, Published};
pub use user::{
    Export, Fleet, Logged, NodeView, Organisation, RunFilter, RunObject, RunView, Submission, UserApi,
};

/// A longer `wait` is cut to this.
pub const MAX_WAIT: Duration = Duration::from_secs(60);
/// The most items in one page of a list, one claim or one reply of the change feed.
pub const MAX_PAGE: u32 = 1000;
