use aedile_crds::Class;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Export, Logged, RunView};
use crate::proof::RunProof;
use crate::{Checkpoint, Digest, Error, RunId};

/// The ledger as those who audit it and look after it see it. `by` is the caller's identity.
#[async_trait]
pub trait AuditApi: Send + Sync {
    /// Entries of the organisation's present log, in order and without payloads. A call looks at only so
    /// much of the log, so a page may be short or empty before the end.
    async fn page(&self, org: &str, filter: EntryFilter) -> Result<EntryPage, Error>;

    async fn prove(&self, run: RunId) -> Result<RunProof, Error>;

    /// The RFC 6962 proof that the entry at `position` is among the log's first `size`.
    async fn inclusion_proof(&self, org: &str, position: u64, size: u64) -> Result<Vec<Digest>, Error>;

    /// The RFC 6962 proof that the log's first `new` entries extend its first `old`.
    async fn consistency_proof(&self, org: &str, old: u64, new: u64) -> Result<Vec<Digest>, Error>;

    /// Destroys the payloads of a run that has ended, and answers once they are gone. It may be repeated.
    async fn erase(&self, run: RunId, by: &str) -> Result<RunView, Error>;

    /// Closes a diverged log, starts a new one that cites its checkpoint, and cancels its unfinished runs.
    async fn recover(&self, org: &str, by: &str) -> Result<Recovered, Error>;

    /// What survived of one of [`Organisation::closed`](super::Organisation::closed).
    async fn export_closed(&self, org: &str, generation: u32) -> Result<Export, Error>;
}

/// An entry must match every field that is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EntryFilter {
    pub namespace: Option<String>,
    pub run: Option<RunId>,
    /// One of [`Event::KINDS`](crate::Event::KINDS).
    pub kind: Option<String>,
    /// The class of its label, its stop or its submission.
    pub class: Option<Class>,
    /// The first position to look at: the `next` of the previous page.
    pub from: Option<u64>,
    /// At most, and by default, [`MAX_PAGE`](super::MAX_PAGE).
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EntryPage {
    pub entries: Vec<Logged>,
    /// The first position that was not looked at.
    pub next: u64,
    /// How many entries the log has. This is the last page, for now, if it equals `next`.
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovered {
    /// Of the new log.
    pub checkpoint: Checkpoint,
    /// The anchored checkpoint that the old log did not extend.
    pub lost: Checkpoint,
    /// Of what the database had of the old log, if it had any.
    pub kept: Option<Checkpoint>,
    /// The runs that were unfinished in the database. Any of them may have gone on, or ended, since.
    pub cancelled: Vec<RunId>,
}
