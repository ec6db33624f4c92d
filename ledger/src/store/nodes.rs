//! Enrolled nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Db;
use super::columns::{Column, Json, Row};
use super::logs::LogId;
use crate::api::{Enrolment, Health, Servers};
use crate::{Error, PublicKey};

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub enrolment: Enrolment,
    /// The end of its lease, in milliseconds since 1970.
    pub expires: i64,
    pub health: BTreeMap<String, Health>,
    #[serde(default)]
    pub servers: Servers,
    /// The logs that hold its `enrolled` entry.
    pub logs: BTreeSet<LogId>,
}

impl Column for Node {
    fn read(row: &Row, column: usize) -> Option<Self> {
        Column::read(row, column).map(|Json(node)| node)
    }
}

pub async fn load(db: &mut Db, key: PublicKey) -> Result<Option<Node>, Error> {
    db.query("SELECT state FROM nodes WHERE key = $1").bind(key).optional().await
}

pub async fn pool(db: &mut Db, key: PublicKey) -> Result<String, Error> {
    db.query("SELECT pool FROM nodes WHERE key = $1").bind(key).optional().await?.ok_or(Error::UnknownNode)
}

pub async fn all(db: &mut Db) -> Result<Vec<Node>, Error> {
    db.query("SELECT state FROM nodes ORDER BY pool, key").all().await
}

/// The nodes of model pools that have an address, and a lease that runs past `time`.
pub async fn relays(db: &mut Db, time: i64) -> Result<Vec<Node>, Error> {
    db.query("SELECT state FROM nodes WHERE relays AND expires > $1 ORDER BY key").bind(time).all().await
}

pub async fn save(db: &mut Db, node: &Node) -> Result<(), Error> {
    let upsert = db.query(
        "INSERT INTO nodes VALUES ($1, $2, $3, $4, $5) \
         ON CONFLICT (key) DO UPDATE SET relays = $3, expires = $4, state = $5",
    );
    let Enrolment { key, pool, address, .. } = &node.enrolment;
    let relays = address.is_some() && pool.starts_with("model-");
    upsert.bind(*key).bind(pool).bind(relays).bind(node.expires).bind(Json(node)).execute().await
}

pub async fn delete(db: &mut Db, key: PublicKey) -> Result<(), Error> {
    db.query("DELETE FROM nodes WHERE key = $1").bind(key).execute().await
}

/// Forgets the nodes whose lease ended before `time` and that hold no run.
pub async fn prune(db: &mut Db, time: i64) -> Result<(), Error> {
    let delete = db.query(
        "DELETE FROM nodes WHERE expires < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE holder = nodes.key)",
    );
    delete.bind(time).execute().await
}
