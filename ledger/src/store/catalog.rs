//! The catalog, in rows small enough that an edit rewrites only what it touched.

use std::collections::BTreeMap;

use aedile_policies::catalog::{Catalog, NamespaceCatalog};

use super::columns::Json;
use super::{Db, definitions, notices};
use crate::api::EVERY_POOL;
use crate::{Digest, Error};

/// Where a namespace's entries go, who may write them, and under which policy.
#[derive(Clone)]
pub struct Namespace {
    pub org: String,
    pub pool: String,
    pub policy: Digest,
    pub concurrent_runs: Option<u32>,
    pub notifies: bool,
}

impl Namespace {
    pub fn is_served_by(&self, pool: &str) -> bool {
        pool == self.pool || pool == EVERY_POOL
    }
}

/// Keyed digests of what was last published for a namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Prints {
    pub policy: Digest,
    pub whole: Digest,
}

pub(super) async fn create(db: &mut Db) -> Result<(), Error> {
    db.query("INSERT INTO catalog VALUES (0, $1)").bind(Json(Catalog::default())).execute().await
}

pub async fn version(db: &mut Db) -> Result<u64, Error> {
    db.query("SELECT version FROM catalog").one().await
}

/// The version, and the catalog without its namespaces.
pub async fn shared(db: &mut Db) -> Result<(u64, Catalog), Error> {
    let (version, Json(shared)) = db.query("SELECT version, shared FROM catalog").one().await?;
    Ok((version, shared))
}

pub async fn save_shared(db: &mut Db, version: u64, shared: &Catalog) -> Result<(), Error> {
    db.query("UPDATE catalog SET version = $1, shared = $2").bind(version).bind(Json(shared)).execute().await
}

pub async fn namespace(db: &mut Db, name: &str) -> Result<Option<Namespace>, Error> {
    let select =
        db.query("SELECT org, pool, policy, concurrent_runs, notifies FROM namespaces WHERE name = $1");
    let row = select.bind(name).optional().await?;
    Ok(row.map(|(org, pool, policy, concurrent_runs, notifies)| Namespace {
        org,
        pool,
        policy,
        concurrent_runs,
        notifies,
    }))
}

pub async fn prints(db: &mut Db) -> Result<BTreeMap<String, Prints>, Error> {
    let rows = db.query("SELECT name, policy_print, print FROM namespaces").all().await?;
    Ok(rows.into_iter().map(|(name, policy, whole)| (name, Prints { policy, whole })).collect())
}

/// Each of the pool's namespaces, or `only` one, without its agents and workflows, and its policy's digest.
pub async fn namespaces_of(
    db: &mut Db,
    pool: &str,
    only: Option<&str>,
) -> Result<Vec<(String, NamespaceCatalog, Digest)>, Error> {
    let select = db.query("SELECT name, content, policy FROM namespaces WHERE ").param(pool);
    let rows =
        select.push(" IN (pool, ").param(EVERY_POOL).push(")").filter(" AND name = ", only).all().await?;
    Ok(rows.into_iter().map(|(name, Json(content), policy)| (name, content, policy)).collect())
}

pub async fn save_namespace(
    db: &mut Db,
    name: &str,
    mut content: NamespaceCatalog,
    policy: Digest,
    prints: Prints,
) -> Result<(), Error> {
    definitions::move_out_of(db, name, &mut content).await?;
    let rules = content.policy.as_ref().ok().map(|effective| &effective.rules);
    // Deleting a team's manifests must not leave its payloads stored for ever.
    if let Some(rules) = rules.filter(|rules| !rules.policies.is_empty()) {
        save_retention(db, name, rules.retention_ms).await?;
    }
    let upsert = db.query(
        "INSERT INTO namespaces VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (name) DO UPDATE \
         SET org = $2, pool = $3, policy = $4, concurrent_runs = $5, policy_print = $6, print = $7, content = $8, \
         notifies = $9",
    );
    let upsert = upsert.bind(name).bind(&content.org).bind(&content.pool).bind(policy);
    let upsert = upsert.bind(rules.and_then(|rules| rules.limits.concurrent_runs));
    let notifies = content.policy.as_ref().is_ok_and(|effective| !effective.material.webhooks.is_empty());
    upsert.bind(prints.policy).bind(prints.whole).bind(Json(&content)).bind(notifies).execute().await
}

pub async fn delete_namespace(db: &mut Db, name: &str) -> Result<(), Error> {
    definitions::delete_all(db, name).await?;
    notices::delete_all(db, name).await?;
    db.query("DELETE FROM namespaces WHERE name = $1").bind(name).execute().await
}

async fn save_retention(db: &mut Db, namespace: &str, milliseconds: Option<u64>) -> Result<(), Error> {
    let Some(milliseconds) = milliseconds else {
        return db.query("DELETE FROM retentions WHERE namespace = $1").bind(namespace).execute().await;
    };
    let upsert = db.query(
        "INSERT INTO retentions VALUES ($1, $2) ON CONFLICT (namespace) DO UPDATE SET milliseconds = $2",
    );
    upsert.bind(namespace).bind(milliseconds).execute().await
}
