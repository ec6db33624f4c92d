use std::collections::BTreeMap;
use std::time::Duration;

use aedile_crds::{Class, Phase, StepStatus};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Enrolment, Granted, Health, LiveText, Reply, Request, RequestFilter, Servers, Spent, Standing,
    UsageFilter, UsageReport,
};
use crate::entry::{Answer, Usage};
use crate::{Checkpoint, Digest, Entry, Error, Payload, Reason, RunId, VerifierKey};

/// An export's bytes, in pieces.
pub type Export = BoxStream<'static, Result<Bytes, Error>>;

/// Pieces of a run's answers. It may end before the run does, or outlast it.
pub type Live = BoxStream<'static, LiveText>;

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

    /// The entries of a run or a gateway call, from number `from` on.
    async fn entries(&self, run: RunId, from: u32, payloads: bool) -> Result<Vec<Logged>, Error>;

    /// What models say to the run from now on, as it comes. It is material, and pieces may be missing.
    async fn live(&self, run: RunId) -> Result<Live, Error>;

    /// The `policy` entry that a decision cites.
    async fn policy(&self, digest: Digest) -> Result<Logged, Error>;

    /// The namespace's latest `policy` entry.
    async fn in_force(&self, namespace: &str) -> Result<Logged, Error>;

    /// Continues a Held or Queued run, or those of its descendants that it waits for. One that is Pending or Running is left as it is.
    async fn resume(&self, run: RunId, by: &str) -> Result<RunView, Error>;

    /// What waits for a person, oldest run first.
    async fn requests(&self, filter: RequestFilter, payloads: bool) -> Result<Vec<Request>, Error>;

    /// Settles a request of the run or of a descendant, and answers with `run`. Repeating it changes nothing.
    async fn reply(&self, run: RunId, reply: Reply, by: &str) -> Result<RunView, Error>;

    /// A [`reply`](Self::reply) with no text, to whichever request is open.
    async fn answer(&self, run: RunId, answer: Answer, by: &str) -> Result<RunView, Error> {
        self.reply(run, answer.into(), by).await
    }

    /// The standing consents of a namespace, or of all.
    async fn consents(&self, namespace: Option<&str>) -> Result<Vec<Granted>, Error>;

    /// Says whether there was such a consent. Once this answers, no call is cleared under it.
    async fn revoke(&self, consent: Standing, by: &str) -> Result<bool, Error>;

    async fn usage(&self, filter: UsageFilter) -> Result<UsageReport, Error>;

    /// Ends the run and its descendants; the ledger takes no more of their entries. One that has ended is left as it is.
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
    /// An agent's name, or `workflow/NAME`.
    pub agent: String,
    /// For a workflow, its inputs as a JSON object.
    pub message: String,
    /// The turn before, in a chat: a run of the same agent that Succeeded.
    pub continues: Option<RunId>,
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
    /// An agent's name, or `workflow/NAME`.
    pub agent: String,
    pub by: String,
    pub object: Option<RunObject>,
    /// The run that started it.
    pub parent: Option<RunId>,
    pub phase: Phase,
    pub class: Class,
    /// Of a run that waits for its children, the reason of the descendant that gave it its phase.
    pub reason: Option<Reason>,
    /// The substrates that a Queued run waits for.
    pub awaits: Vec<String>,
    /// When a parked run goes on by itself, or its request expires.
    pub until: Option<Timestamp>,
    /// A workflow's steps, in the order that they began.
    #[serde(default)]
    pub progress: Vec<StepStatus>,
    /// By the run and its descendants. The next four are the run's own.
    #[serde(default)]
    pub spent: Spent,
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
    /// Only the runs of Run objects with this name.
    pub object: Option<String>,
    /// Only the descendants of this run, which has no parent.
    pub root: Option<RunId>,
    /// Only runs that have no parent.
    #[serde(default)]
    pub roots: bool,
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
    /// What live nodes report of MCP servers. A list of tools wins over a failure.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: Servers,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeView {
    pub enrolment: Enrolment,
    /// Whether its lease has not run out.
    pub live: bool,
    pub health: BTreeMap<String, Health>,
}
