use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aedile_crds::Phase;
use aedile_policies::Label;
use aedile_policies::catalog::Catalog;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Spent, Standing};
use crate::entry::Submitted;
use crate::{Batch, Digest, Error, PublicKey, Reason, Receipt, Record, RunId, StepId};

/// The pool of an embedded node, which serves every namespace.
pub const EVERY_POOL: &str = "*";

/// The ledger as one enrolled node sees it.
#[async_trait]
pub trait NodeApi: Send + Sync {
    /// Renews the node's lease and wakes the Queued runs of its pool that await a Ready substrate.
    /// Call it three times a lease, and at once when health changes.
    async fn heartbeat(&self, heartbeat: Heartbeat) -> Result<HeartbeatReply, Error>;

    /// The part of the catalog that this node's pool may have, or `None` if it is still at version `known`.
    async fn catalog(&self, known: Option<u64>, wait: Duration) -> Result<Option<NodeCatalog>, Error>;

    /// Takes runs, sharing them fairly between organisations. Keep at most one claim in flight.
    /// It stops waiting, with no runs, when one of `holding` is cancelled or taken: send a heartbeat then.
    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claim>, Error>;

    /// Answers once the whole batch is on disk. After [`Error::Unavailable`], send the same batch again: if
    /// it was committed, that succeeds and adds nothing. Keep one batch in flight for each organisation.
    async fn append(&self, batch: Batch) -> Result<Receipt, Error>;

    /// Answers once one of the children has ended or all are parked, or after `wait` with neither.
    async fn children(&self, request: ChildrenRequest) -> Result<Children, Error>;

    /// Each of `targets`, which are agents' names or `workflow/NAME`, as a run of it would be submitted now,
    /// with no text. One that the namespace lacks is left out.
    async fn definitions(
        &self,
        namespace: &str,
        targets: Vec<String>,
    ) -> Result<BTreeMap<String, Submitted>, Error>;

    /// Whether this standing consent is in force. An append that relies on it is checked again.
    async fn consented(&self, consent: Standing) -> Result<bool, Error>;

    /// Passes pieces of answers on to whoever follows their runs here and now. Nothing is kept.
    async fn live(&self, pieces: Vec<LiveText>) -> Result<(), Error>;

    /// Carries out a memory or mail call. It is forbidden once the node no longer holds the run.
    async fn errand(&self, errand: super::Errand) -> Result<super::Done, Error>;

    /// Gives the node's runs back and ends its enrolment.
    async fn leave(&self) -> Result<(), Error>;
}

/// A node, as established by whoever authenticated it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enrolment {
    /// The pod's name, or any short name for an embedded node.
    pub node: String,
    pub key: PublicKey,
    pub pool: String,
    /// Who the node proved to be: its ServiceAccount, or the local user.
    pub identity: String,
    /// `HOST:PORT` of the relay, for a node of a model pool.
    pub address: Option<String>,
}

/// The right to write one run's entries. Each claim of a run has a higher fence than the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lease {
    pub run: RunId,
    pub fence: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Ready,
    Loading,
    /// `reason` is a code such as `Unreachable`, never a server's own words.
    Down {
        reason: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heartbeat {
    /// By substrate.
    pub health: BTreeMap<String, Health>,
    pub holding: Vec<Lease>,
    #[serde(default)]
    pub servers: Servers,
}

/// By a key that names an MCP server: the names of its tools, or a code for why they are not known.
pub type Servers = BTreeMap<String, Result<BTreeSet<String>, String>>;

/// For a namespace's webhooks: a run began to wait for a person or was held, or one with no parent ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub run: RunId,
    pub namespace: String,
    pub phase: Phase,
    pub reason: Option<Reason>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeartbeatReply {
    /// How long, from when the heartbeat was sent, no other node will be given this node's runs.
    pub lease: Duration,
    /// Those of `holding` that the node no longer holds.
    pub lost: Vec<Lease>,
    /// By managed substrate, the live nodes of its model pool that report it Ready.
    pub endpoints: BTreeMap<String, Vec<Endpoint>>,
    /// Each is given to one node, once.
    #[serde(default)]
    pub notices: Vec<Notice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: String,
    pub key: PublicKey,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NodeCatalog {
    pub version: u64,
    /// Its namespaces have no agents: a run's first payload holds its own.
    pub catalog: Catalog,
    /// By namespace, the digest that decisions must cite.
    pub policies: BTreeMap<String, Digest>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClaimRequest {
    pub max: u32,
    /// Every lease that the node is working under, until the receipt for its `stopped` has come. Any other
    /// run that the ledger has down to this node, such as one from a lost reply, is put back in the queue.
    pub holding: Vec<Lease>,
    /// Take only this run and its relatives: those with the same first ancestor.
    pub only: Option<RunId>,
    pub wait: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub lease: Lease,
    pub org: String,
    pub namespace: String,
    /// The `seq` of the next entry.
    pub next: u32,
    /// Every entry of the run so far, in order and with payloads. Shorter than `next` only if it was damaged.
    pub journal: Vec<Record>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChildrenRequest {
    /// A run that the node holds.
    pub parent: RunId,
    /// Those of its children whose outcome the node has not had yet.
    pub children: Vec<RunId>,
    pub wait: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Children {
    pub ended: Vec<Outcome>,
    /// If every one of them is parked: Waiting if any is, else Held if any is, else Queued. Stop the parent in
    /// that phase for [`Reason::Children`]. The ledger wakes it as soon as a child goes on or ends.
    pub parked: Option<Phase>,
    /// By the parent and all its descendants.
    pub spent: Spent,
}

/// How a child ended. It has no `Debug`, because the text is material.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub child: RunId,
    pub phase: Phase,
    pub reason: Option<Reason>,
    /// The least that its `joined` entry may have.
    pub label: Label,
    /// Its answer, or what else its stop had to say.
    pub text: Option<String>,
}

/// A piece of a model's answer, before the answer is recorded. It has no `Debug`, because it is material.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveText {
    /// The `inference` entry that it answers.
    pub step: StepId,
    /// How many bytes of that answer come before it. Pieces may be lost, and this shows where.
    pub offset: u64,
    pub text: String,
}
