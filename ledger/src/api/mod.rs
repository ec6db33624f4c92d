//! What nodes, users and the operator can ask of the ledger, in the same process or over HTTP.
//!
//! Nothing here authenticates or authorises: the HTTP layer does so before it calls. Every call that
//! takes a `wait` answers at once if it has something to say, and otherwise within [`MAX_WAIT`].

mod apps;
mod audit;
mod error;
mod keeping;
mod node;
mod operator;
mod requests;
mod usage;
mod user;

use std::time::Duration;

pub use apps::{API_KEY_PREFIX, ApiKey, AppApi, Exposed, Home, NewKey};
pub use audit::{AuditApi, EntryFilter, EntryPage, Recovered};
pub use error::{Cause, Error, Refusal};
pub use keeping::{
    Act, Done, Draft, Errand, KeepingApi, MAX_KEPT, MAX_KEPT_BYTES, MAX_KEY_BYTES, Mail, Note, NoteKind,
    Post, Space,
};
pub use node::{
    Children, ChildrenRequest, Claim, ClaimRequest, EVERY_POOL, Endpoint, Enrolment, Health, Heartbeat,
    HeartbeatReply, Lease, LiveText, NodeApi, NodeCatalog, Notice, Outcome, Servers,
};
pub use operator::{Changes, ObjectId, OperatorApi, Published};
pub use requests::{Granted, Reply, Request, RequestFilter, Standing};
pub use usage::{Meter, Quota, QuotaView, Spent, UsageFilter, UsageReport, UsageRow};
pub use user::{
    Export, Fleet, Live, Logged, NodeView, Organisation, RunFilter, RunObject, RunView, Submission, UserApi,
};

/// A longer `wait` is cut to this.
pub const MAX_WAIT: Duration = Duration::from_secs(60);
/// The most items in one page of a list, one claim or one reply of the change feed.
pub const MAX_PAGE: u32 = 1000;
