//! The catalog, in rows small enough that an edit rewrites only what it touched.

use std::collections::{BTreeMap, HashMap};

use aedile_crds::AgentSpec;
use aedile_policies::catalog::{Catalog, NamespaceCatalog};
use sqlx::{query, query_as, query_scalar};

use super::Db;
use super::columns::Json;
use crate::api::EVERY_POOL;
use crate::{Digest, Error};

/// Where a namespace's entries go, who may write them, and under which policy.
#[derive(Clone)]
pub struct Namespace {
    pub org: String,
    pub pool: String,
    pub policy: Digest,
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
    query("INSERT INTO catalog VALUES (0, $1)").bind(Json(Catalog::default())).execute(db).await?;
    Ok(())
}

pub async fn version(db: &mut Db) -> Result<u64, Error> {
    Ok(query_scalar("SELECT version FROM catalog").fetch_one(db).await?)
}

/// The version, and the catalog without its namespaces.
pub async fn shared(db: &mut Db) -> Result<(u64, Catalog), Error> {
    let (version, Json(shared)) = query_as("SELECT version, shared FROM catalog").fetch_one(db).await?;
    Ok((version, shared))
}

pub async fn save_shared(db: &mut Db, version: u64, shared: &Catalog) -> Result<(), Error> {
    query("UPDATE catalog SET version = $1, shared = $2")
        .bind(version.cast_signed())
        .bind(Json(shared))
        .execute(db)
        .await?;
    Ok(())
}

pub async fn namespace(db: &mut Db, name: &str) -> Result<Option<Namespace>, Error> {
    let row = query_as("SELECT org, pool, policy FROM namespaces WHERE name = $1")
        .bind(name)
        .fetch_optional(db)
        .await?;
    Ok(row.map(|(org, pool, policy)| Namespace { org, pool, policy }))
}

pub async fn prints(db: &mut Db) -> Result<BTreeMap<String, Prints>, Error> {
    let rows: Vec<(String, Digest, Digest)> =
        query_as("SELECT name, policy_print, print FROM namespaces").fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, policy, whole)| (name, Prints { policy, whole })).collect())
}

/// Each of the pool's namespaces, without its agents, and its policy's digest.
pub async fn namespaces_of(
    db: &mut Db,
    pool: &str,
) -> Result<Vec<(String, NamespaceCatalog, Digest)>, Error> {
    let select = query_as("SELECT name, content, policy FROM namespaces WHERE $1 IN (pool, $2)");
    let rows: Vec<(String, Json<_>, Digest)> = select.bind(pool).bind(EVERY_POOL).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, Json(content), policy)| (name, content, policy)).collect())
}

pub async fn save_namespace(
    db: &mut Db,
    name: &str,
    mut content: NamespaceCatalog,
    policy: Digest,
    prints: Prints,
) -> Result<(), Error> {
    save_agents(db, name, std::mem::take(&mut content.agents)).await?;
    let upsert = query(
        "INSERT INTO namespaces VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (name) DO UPDATE \
         SET org = $2, pool = $3, policy = $4, policy_print = $5, print = $6, content = $7",
    );
    let upsert = upsert.bind(name).bind(&content.org).bind(&content.pool).bind(policy);
    upsert.bind(prints.policy).bind(prints.whole).bind(Json(&content)).execute(db).await?;
    Ok(())
}

pub async fn delete_namespace(db: &mut Db, name: &str) -> Result<(), Error> {
    query("DELETE FROM agents WHERE namespace = $1").bind(name).execute(&mut *db).await?;
    query("DELETE FROM namespaces WHERE name = $1").bind(name).execute(db).await?;
    Ok(())
}

async fn save_agents(db: &mut Db, namespace: &str, agents: BTreeMap<String, AgentSpec>) -> Result<(), Error> {
    let select = query_as("SELECT name, spec FROM agents WHERE namespace = $1");
    let rows: Vec<(String, Json<AgentSpec>)> = select.bind(namespace).fetch_all(&mut *db).await?;
    let mut stored: HashMap<_, _> = rows.into_iter().collect();
    for (name, spec) in agents {
        if stored.remove(&name).is_none_or(|Json(old)| old != spec) {
            let upsert = query(
                "INSERT INTO agents VALUES ($1, $2, $3) ON CONFLICT (namespace, name) DO UPDATE SET spec = $3",
            );
            upsert.bind(namespace).bind(name).bind(Json(spec)).execute(&mut *db).await?;
        }
    }
    for name in stored.into_keys() {
        query("DELETE FROM agents WHERE namespace = $1 AND name = $2")
            .bind(namespace)
            .bind(name)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

pub async fn agent(db: &mut Db, namespace: &str, name: &str) -> Result<Option<AgentSpec>, Error> {
    let select = query_scalar("SELECT spec FROM agents WHERE namespace = $1 AND name = $2");
    Ok(select.bind(namespace).bind(name).fetch_optional(db).await?.map(|Json(spec)| spec))
}

pub async fn agent_names(db: &mut Db, namespace: &str, limit: u32) -> Result<Vec<String>, Error> {
    let select = query_scalar("SELECT name FROM agents WHERE namespace = $1 ORDER BY name LIMIT $2");
    Ok(select.bind(namespace).bind(limit).fetch_all(db).await?)
}
