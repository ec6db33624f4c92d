//! Standing consents.

use super::Db;
use super::columns::Json;
use crate::Error;
use crate::api::{Granted, Standing};

/// Says whether it is new.
pub async fn insert(db: &mut Db, granted: &Granted) -> Result<bool, Error> {
    let insert = "INSERT INTO consents VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING agent";
    let Standing { namespace, agent, family } = &granted.consent;
    let insert = db.query(insert).bind(namespace).bind(agent).bind(Json(family)).bind(Json(granted));
    Ok(!insert.rows().await?.is_empty())
}

pub async fn exists(db: &mut Db, consent: &Standing) -> Result<bool, Error> {
    finds(db, "SELECT agent FROM consents WHERE namespace = $1 AND agent = $2 AND family = $3", consent).await
}

/// Says whether there was one.
pub async fn delete(db: &mut Db, consent: &Standing) -> Result<bool, Error> {
    let delete = "DELETE FROM consents WHERE namespace = $1 AND agent = $2 AND family = $3 RETURNING agent";
    finds(db, delete, consent).await
}

async fn finds(db: &mut Db, sql: &'static str, consent: &Standing) -> Result<bool, Error> {
    let query = db.query(sql).bind(&consent.namespace).bind(&consent.agent).bind(Json(consent.family));
    Ok(!query.rows().await?.is_empty())
}

/// Those of one agent, or of the whole namespace.
pub async fn delete_all(db: &mut Db, namespace: &str, agent: Option<&str>) -> Result<(), Error> {
    let delete = db.query("DELETE FROM consents WHERE namespace = ").param(namespace);
    delete.filter(" AND agent = ", agent).execute().await
}

pub async fn list(db: &mut Db, namespace: Option<&str>) -> Result<Vec<Granted>, Error> {
    let select = db.query("SELECT state FROM consents").filter(" WHERE namespace = ", namespace);
    let rows = select.push(" ORDER BY namespace, agent, family").all().await?;
    Ok(rows.into_iter().map(|Json(granted)| granted).collect())
}
