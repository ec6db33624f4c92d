//! API keys, and the parts of the catalog that concern apps.

use serde::Deserialize;

use super::Db;
use super::columns::Json;
use super::nodes::Node;
use crate::api::{ApiKey, Exposed};
use crate::{Digest, Error};

pub async fn add_key(db: &mut Db, digest: Digest, key: &ApiKey) -> Result<(), Error> {
    let insert = db.query("INSERT INTO api_keys VALUES ($1, $2, $3, $4)");
    insert.bind(digest).bind(&key.namespace).bind(&key.name).bind(Json(key)).execute().await
}

pub async fn update_key(db: &mut Db, key: &ApiKey) -> Result<(), Error> {
    let update = db.query("UPDATE api_keys SET state = $1 WHERE namespace = $2 AND name = $3");
    update.bind(Json(key)).bind(&key.namespace).bind(&key.name).execute().await
}

pub async fn key_with(db: &mut Db, digest: Digest) -> Result<Option<ApiKey>, Error> {
    let select = db.query("SELECT state FROM api_keys WHERE digest = $1");
    Ok(select.bind(digest).optional().await?.map(|Json(key)| key))
}

/// The namespace's keys, or the one with this name.
pub async fn keys(db: &mut Db, namespace: &str, name: Option<&str>) -> Result<Vec<ApiKey>, Error> {
    let select = db.query("SELECT state FROM api_keys WHERE namespace = ").param(namespace);
    let rows = select.filter(" AND name = ", name).push(" ORDER BY name").all().await?;
    Ok(rows.into_iter().map(|Json(key)| key).collect())
}

pub async fn exposed(db: &mut Db, namespace: &str, target: Option<&str>) -> Result<Vec<Exposed>, Error> {
    /// What the specs of agents and workflows have in common.
    #[derive(Deserialize)]
    struct Spec {
        #[serde(default)]
        exposed: bool,
        #[serde(flatten)]
        about: Exposed,
    }
    // The pattern only spares parsing the rest.
    let select =
        db.query(r#"SELECT name, spec FROM agents WHERE spec LIKE '%"exposed":true%' AND namespace = "#);
    let rows: Vec<(String, Json<Spec>)> =
        select.param(namespace).filter(" AND name = ", target).push(" ORDER BY name").all().await?;
    let exposed = rows.into_iter().filter(|(_, Json(spec))| spec.exposed);
    Ok(exposed.map(|(target, Json(spec))| Exposed { target, ..spec.about }).collect())
}

/// The addresses of the pool's nodes whose lease runs past `time`.
pub async fn pods(db: &mut Db, pool: &str, time: i64) -> Result<Vec<String>, Error> {
    let select = db.query("SELECT state FROM nodes WHERE pool = $1 AND expires > $2 ORDER BY key");
    let nodes: Vec<Node> = select.bind(pool).bind(time).all().await?;
    Ok(nodes.into_iter().filter_map(|node| node.enrolment.address).collect())
}
