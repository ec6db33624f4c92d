use std::collections::BTreeMap;
use std::time::Duration;

use aedile_policies::catalog::Catalog;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Batch, Digest, Error, PublicKey, Receipt, Record, RunId};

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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeartbeatReply {
    /// How long, from when the heartbeat was sent, no other node will be given this node's runs.
    pub lease: Duration,
    /// Those of `holding` that the node no longer holds.
    pub lost: Vec<Lease>,
    /// By managed substrate, the live nodes of its model pool that report it Ready.
    pub endpoints: BTreeMap<String, Vec<Endpoint>>,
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
    /// Take this run or none.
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
