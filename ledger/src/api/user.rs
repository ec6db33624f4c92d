use std::collections::BTreeMap;
use std::time::Duration;

use aedile_crds::{Class, Phase};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Enrolment, Health};
use crate::entry::{Answer, Usage};
use crate::{Checkpoint, Digest, Entry, Error, Payload, Reason, RunId, VerifierKey};

/// An export's bytes, in pieces.
pub type Export = BoxStream<'static, Result<Bytes, Error>>;

/// The ledger as people see it. `by` is the caller's identity; `payloads` says whether they may read material.
#[async_trait]
pub trait UserApi: Send + Sync {
    /// Answers once the run is on disk. A repeat with the same key answers with the first run.
    async fn submit(&self, submission: Submission) -> Result<RunView, Error>;

    async fn run(&self, run: RunId, payloads: bool) -> Result<RunView, Error>;

    /// The run once its `revision` is above `seen`, or as it is after `wait`.
    async fn wait(&self, run: RunId, seen: u64, wait: Duration, payloads: bool) -> Result<RunView, Error>;

    /// Newest first, without answers.
    async fn runs(&self, filter: RunFilter) -> Result<Vec<RunView>, Error>;

    /// The run's entries from number `from` on.
    async fn entries(&self, run: RunId, from: u32, payloads: bool) -> Result<Vec<Logged>, Error>;

    /// The `policy` entry that a decision cites.
    async fn policy(&self, digest: Digest) -> Result<Logged, Error>;

    /// The namespace's latest `policy` entry.
    async fn in_force(&self, namespace: &str) -> Result<Logged, Error>;

    /// Continues a Held or Queued run. One that is Pending or Running is left as it is.
    async fn resume(&self, run: RunId, by: &str) -> Result<RunView, Error>;

    /// Continues a Waiting run.
    async fn answer(&self, run: RunId, answer: Answer, by: &str) -> Result<RunView, Error>;

    /// Ends the run; the ledger takes no more of its entries. One that has ended is left as it is.
    async fn cancel(&self, run: RunId, by: &str) -> Result<RunView, Error>;

    async fn organisations(&self) -> Result<Vec<Organisation>, Error>;

    /// The log up to its [`checkpoint`](Self::checkpoint), without payloads.
    async fn export(&self, org: &str) -> Result<Export, Error>;

    /// A checkpoint of the log as it is now. If the log does not extend its anchored checkpoint, the ledger
    /// signs nothing and answers with that one, so that the export fails verification.
    async fn checkpoint(&self, org: &str) -> Result<Checkpoint, Error>;

    async fn verifier_key(&self) -> Result<VerifierKey, Error>;

    async fn fleet(&self) -> Result<Fleet, Error>;
}

/// It has no `Debug`, because the message is material.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submission {
    pub namespace: String,
    pub agent: String,
    pub message: String,
    pub class: Option<Class>,
    pub by: String,
    /// An idempotency key, scoped to the namespace and to `by`. A Run object needs none: its UID is the key.
    pub key: Option<String>,
    /// Set by the operator alone. It puts the run in the change feed.
    pub object: Option<RunObject>,
}

/// The Run resource that a run was submitted for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunObject {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub run: RunId,
    pub org: String,
    pub namespace: String,
    pub agent: String,
    pub by: String,
    pub object: Option<RunObject>,
    pub phase: Phase,
    pub class: Class,
    pub reason: Option<Reason>,
    /// The substrates that a Queued run waits for.
    pub awaits: Vec<String>,
    /// Model calls that were placed.
    pub steps: u32,
    /// Tool calls that were allowed.
    pub tool_calls: u32,
    /// Tool calls that were refused.
    pub refusals: u32,
    pub usage: Usage,
    /// How many entries the run has.
    pub entries: u32,
    /// Rises with every change to the run.
    pub revision: u64,
    pub submitted: Timestamp,
    /// Once the run has ended, the time of its end.
    pub updated: Timestamp,
    /// Its payloads are gone, and with them its answer and detail.
    #[serde(default)]
    pub erased: bool,
    /// Of a run that Succeeded, for a caller who may have it.
    pub answer: Option<String>,
    /// What else a stopped run has to say, such as a substrate's error text. Only with `payloads`.
    pub detail: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunFilter {
    /// Every namespace, if absent.
    pub namespace: Option<String>,
    pub agent: Option<String>,
    pub phase: Option<Phase>,
    /// Only runs older than this one: the last of the previous page.
    pub before: Option<RunId>,
    /// At most, and by default, [`MAX_PAGE`](super::MAX_PAGE).
    pub limit: Option<u32>,
}

/// An entry at its place in a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    pub position: u64,
    pub leaf: Digest,
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Payload>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Organisation {
    pub name: String,
    /// Every namespace that its log speaks of, including those that have since left the catalog or moved.
    pub namespaces: Vec<String>,
    pub entries: u64,
    /// Its log is behind or differs from its anchored checkpoint, and takes no entries.
    pub diverged: bool,
    /// The generations of its earlier logs, which recoveries closed.
    pub closed: Vec<u32>,
}

/// The enrolled nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    pub nodes: Vec<NodeView>,
    /// By substrate, the best health that a live node reports. One that no live node reports on is absent.
    pub substrates: BTreeMap<String, Health>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeView {
    pub enrolment: Enrolment,
    /// Whether its lease has not run out.
    pub live: bool,
    pub health: BTreeMap<String, Health>,
}
