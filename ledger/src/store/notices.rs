//! What webhooks have yet to be told.

use super::columns::Json;
use super::{Db, chunks};
use crate::Error;
use crate::api::{EVERY_POOL, Notice};

/// Each with the number of the entry that it is about.
pub async fn insert(db: &mut Db, notices: &[(u32, Notice)]) -> Result<(), Error> {
    for chunk in chunks(notices) {
        let rows = (chunk.iter()).map(|(seq, notice)| {
            [(&notice.namespace).into(), notice.run.into(), (*seq).into(), Json(notice).into()]
        });
        db.query("INSERT INTO notices").values(rows).push(" ON CONFLICT DO NOTHING").execute().await?;
    }
    Ok(())
}

/// Deletes and returns some of those of the pool's namespaces. Those of one run are in order.
pub async fn take(db: &mut Db, pool: &str, limit: u32) -> Result<Vec<Notice>, Error> {
    let delete = db.query(
        "DELETE FROM notices WHERE (namespace, run, seq) IN ( \
             SELECT namespace, run, seq FROM notices CROSS JOIN namespaces \
             WHERE name = namespace AND $1 IN (pool, $2) ORDER BY namespace, run, seq LIMIT $3) \
         RETURNING seq, state",
    );
    let mut rows: Vec<(u32, Json<Notice>)> = delete.bind(pool).bind(EVERY_POOL).bind(limit).all().await?;
    rows.sort_by_key(|(seq, Json(notice))| (notice.run, *seq));
    Ok(rows.into_iter().map(|(_, Json(notice))| notice).collect())
}

pub(super) async fn delete_all(db: &mut Db, namespace: &str) -> Result<(), Error> {
    db.query("DELETE FROM notices WHERE namespace = $1").bind(namespace).execute().await
}
