use std::time::Duration;

use aedile_policies::catalog::Catalog;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Fleet, RunView, Submission};
use crate::{Error, RunId};

/// The ledger as the operator, or the embedded file loader, sees it.
#[async_trait]
pub trait OperatorApi: Send + Sync {
    /// Replaces the catalog. Once this answers, no decision under an earlier policy is accepted.
    /// Publishing the same catalog again changes nothing.
    async fn publish(&self, catalog: Catalog) -> Result<Published, Error>;

    /// As [`UserApi::submit`](super::UserApi::submit).
    async fn submit(&self, submission: Submission) -> Result<RunView, Error>;

    /// As [`UserApi::cancel`](super::UserApi::cancel).
    async fn cancel(&self, run: RunId, by: &str) -> Result<RunView, Error>;

    async fn fleet(&self) -> Result<Fleet, Error>;

    /// The runs of Run objects that changed after the cursor `after`; 0 is before the first. A run has its
    /// answer only if its policy let that go to status, and comes once more, without it, when it is erased.
    async fn changes(&self, after: u64, wait: Duration) -> Result<Changes, Error>;

    /// The unfinished runs of Run objects, and a cursor from before they were read. With
    /// [`runs_of`](Self::runs_of), this lets a reader join the feed without going through its history.
    async fn unfinished(&self) -> Result<Changes, Error>;

    /// The runs of those of the Run objects that have one, as `changes` shows them.
    async fn runs_of(&self, objects: Vec<ObjectId>) -> Result<Vec<RunView>, Error>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectId {
    pub namespace: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    pub version: u64,
    /// Organisations that were left as they were, because of [`Error::Diverged`].
    pub diverged: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// Each run once, as it is now.
    pub runs: Vec<RunView>,
    /// The next call's `after`.
    pub cursor: u64,
}
