//! Agents and workflows. Both are in the table `agents`, a workflow under `workflow/NAME`.

use std::collections::BTreeMap;

use aedile_crds::Target;
use aedile_policies::catalog::NamespaceCatalog;
use serde::de::DeserializeOwned;

use super::columns::{Json, Row};
use super::{Db, consents};
use crate::Error;

/// By name, rows whose second column is the spec.
async fn stored(db: &mut Db, namespace: &str) -> Result<BTreeMap<String, Row>, Error> {
    let rows = db.query("SELECT name, spec FROM agents WHERE namespace = $1").bind(namespace).rows().await?;
    rows.into_iter().map(|row| Ok((row.get(0)?, row))).collect()
}

pub async fn load_into(db: &mut Db, namespace: &str, content: &mut NamespaceCatalog) -> Result<(), Error> {
    for (name, row) in stored(db, namespace).await? {
        match Target::parse(&name) {
            Target::Agent(name) => drop(content.agents.insert(name.into(), row.get::<Json<_>>(1)?.0)),
            Target::Workflow(name) => drop(content.workflows.insert(name.into(), row.get::<Json<_>>(1)?.0)),
        }
    }
    Ok(())
}

/// Makes the content's the stored ones. One that is gone takes its standing consents with it.
pub(super) async fn move_out_of(
    db: &mut Db,
    namespace: &str,
    content: &mut NamespaceCatalog,
) -> Result<(), Error> {
    let agents =
        std::mem::take(&mut content.agents).into_iter().map(|(name, spec)| (name, Json(spec).text()));
    let workflows = (std::mem::take(&mut content.workflows).into_iter())
        .map(|(name, spec)| (Target::Workflow(&name).to_string(), Json(spec).text()));
    let mut stored = stored(db, namespace).await?;
    for (name, spec) in agents.chain(workflows) {
        if stored.remove(&name).is_none_or(|old| old.bytes(1) != Some(spec.as_bytes())) {
            let upsert = db.query(
                "INSERT INTO agents VALUES ($1, $2, $3) ON CONFLICT (namespace, name) DO UPDATE SET spec = $3",
            );
            upsert.bind(namespace).bind(&name).bind(&spec).execute().await?;
        }
    }
    for name in stored.into_keys() {
        let delete = db.query("DELETE FROM agents WHERE namespace = $1 AND name = $2");
        delete.bind(namespace).bind(&name).execute().await?;
        consents::delete_all(db, namespace, Some(&name)).await?;
    }
    Ok(())
}

pub(super) async fn delete_all(db: &mut Db, namespace: &str) -> Result<(), Error> {
    db.query("DELETE FROM agents WHERE namespace = $1").bind(namespace).execute().await
}

/// An `AgentSpec` or a `WorkflowSpec`, as the target says.
pub async fn spec<T: DeserializeOwned>(
    db: &mut Db,
    namespace: &str,
    target: Target<'_>,
) -> Result<Option<T>, Error> {
    let select = db.query("SELECT spec FROM agents WHERE namespace = $1 AND name = $2");
    Ok(select.bind(namespace).bind(&target.to_string()).optional().await?.map(|Json(spec)| spec))
}

pub async fn names(db: &mut Db, namespace: &str, limit: u32) -> Result<Vec<String>, Error> {
    let select = db.query("SELECT name FROM agents WHERE namespace = $1 ORDER BY name LIMIT $2");
    select.bind(namespace).bind(limit).all().await
}
