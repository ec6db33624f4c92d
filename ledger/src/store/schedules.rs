use aedile_crds::{Schedule, WorkflowSpec};

use super::Db;
use super::columns::Json;
use crate::{Error, RunId};

/// How far a schedule has been followed. Times are in milliseconds since 1970.
#[derive(Clone, Default, PartialEq)]
pub struct Cursor {
    /// What of the schedule decides its times.
    pub print: String,
    pub seen: i64,
    pub previous: Option<i64>,
    pub run: Option<RunId>,
}

pub async fn cursor(db: &mut Db, namespace: &str, workflow: &str) -> Result<Option<Cursor>, Error> {
    let select =
        db.query("SELECT print, seen, previous, run FROM schedules WHERE namespace = $1 AND workflow = $2");
    let found = select.bind(namespace).bind(workflow).optional().await?;
    Ok(found.map(|(print, seen, previous, run)| Cursor { print, seen, previous, run }))
}

pub async fn save(db: &mut Db, namespace: &str, workflow: &str, cursor: &Cursor) -> Result<(), Error> {
    let upsert = db.query(
        "INSERT INTO schedules VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (namespace, workflow) \
         DO UPDATE SET print = $3, seen = $4, previous = $5, run = $6",
    );
    let upsert = upsert.bind(namespace).bind(workflow).bind(&cursor.print);
    upsert.bind(cursor.seen).bind(cursor.previous).bind(cursor.run).execute().await
}

pub async fn followed(db: &mut Db) -> Result<Vec<(String, String)>, Error> {
    db.query("SELECT namespace, workflow FROM schedules").all().await
}

pub async fn remove(db: &mut Db, namespace: &str, workflow: &str) -> Result<(), Error> {
    let delete = db.query("DELETE FROM schedules WHERE namespace = $1 AND workflow = $2");
    delete.bind(namespace).bind(workflow).execute().await
}

/// Each schedule in the catalog, with its namespace and workflow.
pub async fn all(db: &mut Db) -> Result<Vec<(String, String, Schedule)>, Error> {
    let select = db.query("SELECT namespace, name, spec FROM agents WHERE name LIKE 'workflow/%' AND spec LIKE '%\"schedule\":%'");
    let rows: Vec<(_, String, Json<WorkflowSpec>)> = select.all().await?;
    Ok(rows
        .into_iter()
        .filter_map(|(namespace, name, Json(spec))| {
            Some((namespace, name.split_once('/')?.1.to_owned(), spec.schedule?))
        })
        .collect())
}
