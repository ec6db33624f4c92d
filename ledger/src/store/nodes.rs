//! Enrolled nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar};

use super::Db;
use super::columns::Json;
use crate::api::{Enrolment, Health};
use crate::{Error, PublicKey};

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub enrolment: Enrolment,
    /// The end of its lease, in milliseconds since 1970.
    pub expires: i64,
    pub health: BTreeMap<String, Health>,
    /// The organisations whose logs hold its `enrolled` entry.
    pub logs: BTreeSet<String>,
}

pub async fn load(db: &mut Db, key: PublicKey) -> Result<Option<Node>, Error> {
    let row = query_scalar("SELECT state FROM nodes WHERE key = $1").bind(key).fetch_optional(db).await?;
    Ok(row.map(|Json(node)| node))
}

pub async fn pool(db: &mut Db, key: PublicKey) -> Result<String, Error> {
    query_scalar("SELECT pool FROM nodes WHERE key = $1")
        .bind(key)
        .fetch_optional(db)
        .await?
        .ok_or(Error::UnknownNode)
}

pub async fn all(db: &mut Db) -> Result<Vec<Node>, Error> {
    let rows = query_scalar("SELECT state FROM nodes ORDER BY pool, key").fetch_all(db).await?;
    Ok(rows.into_iter().map(|Json(node)| node).collect())
}

/// The nodes that have an address, and a lease that runs past `time`.
pub async fn relays(db: &mut Db, time: i64) -> Result<Vec<Node>, Error> {
    let select = query_scalar("SELECT state FROM nodes WHERE relays AND expires > $1 ORDER BY key");
    Ok(select.bind(time).fetch_all(db).await?.into_iter().map(|Json(node)| node).collect())
}

pub async fn save(db: &mut Db, node: &Node) -> Result<(), Error> {
    let upsert = query(
        "INSERT INTO nodes VALUES ($1, $2, $3, $4, $5) \
         ON CONFLICT (key) DO UPDATE SET relays = excluded.relays, expires = excluded.expires, state = excluded.state",
    );
    let Enrolment { key, pool, address, .. } = &node.enrolment;
    upsert
        .bind(key)
        .bind(pool)
        .bind(address.is_some())
        .bind(node.expires)
        .bind(Json(node))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn delete(db: &mut Db, key: PublicKey) -> Result<(), Error> {
    query("DELETE FROM nodes WHERE key = $1").bind(key).execute(db).await?;
    Ok(())
}

/// Forgets the nodes whose lease ended before `time` and that hold no run.
pub async fn prune(db: &mut Db, time: i64) -> Result<(), Error> {
    let delete = query(
        "DELETE FROM nodes WHERE expires < $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE holder = nodes.key)",
    );
    delete.bind(time).execute(db).await?;
    Ok(())
}
