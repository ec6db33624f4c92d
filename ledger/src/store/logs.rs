//! Each log's head and the stored part of its tree.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::columns::{FromRow, Json, Row};
use super::{Db, chunks};
use crate::merkle::{Frontier, Subtree};
use crate::meter::Quotas;
use crate::{Digest, Error};

/// Lower subtrees are hashed again from their leaves, at most 16, when a proof needs one.
pub const LOWEST_STORED_LEVEL: u32 = 5;
const POSITION_BITS: u32 = 40;
const HEADS: &str = "SELECT id, org, generation, closed, size, frontier, pending, turn, quotas FROM logs";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogId(i64);

impl LogId {
    /// Keys keep each log's entries together and in order, with no index.
    pub(super) fn key(self, position: u64) -> i64 {
        (self.0 << POSITION_BITS) + position.cast_signed()
    }

    /// The log and the position.
    pub(super) fn split(key: i64) -> (Self, u64) {
        (Self(key >> POSITION_BITS), key.cast_unsigned() & ((1 << POSITION_BITS) - 1))
    }
}

#[derive(Clone, Debug)]
pub struct Head {
    pub id: LogId,
    pub org: String,
    /// 0 for an organisation's first log, and higher after each recovery.
    pub generation: u32,
    pub closed: bool,
    pub tree: Frontier,
    pub pending: u64,
    pub turn: i64,
    pub quotas: Quotas,
}

impl FromRow for Head {
    fn from_row(row: &Row) -> Result<Self, Error> {
        let (id, org, generation, closed) = FromRow::from_row(row)?;
        let roots = row.bytes(5).unwrap_or_default().as_chunks().0.iter().copied().map(Digest).collect();
        let tree = Frontier::from_parts(row.get(4)?, roots)
            .ok_or_else(|| Error::Unusable(format!("the head of the log of {org:?} is damaged")))?;
        let quotas = row.get::<Option<_>>(8)?.map(|Json(quotas)| quotas).unwrap_or_default();
        Ok(Self {
            id: LogId(id),
            org,
            generation,
            closed,
            tree,
            pending: row.get(6)?,
            turn: row.get(7)?,
            quotas,
        })
    }
}

/// Of the log that the organisation writes to.
pub async fn head(db: &mut Db, org: &str) -> Result<Option<Head>, Error> {
    db.query(HEADS).push(" WHERE org = $1 AND NOT closed").bind(org).optional().await
}

/// Of the organisation's closed logs, oldest first.
pub async fn closed(db: &mut Db, org: &str) -> Result<Vec<Head>, Error> {
    db.query(HEADS).push(" WHERE org = $1 AND closed ORDER BY generation").bind(org).all().await
}

pub async fn all(db: &mut Db) -> Result<Vec<Head>, Error> {
    db.query(HEADS).push(" ORDER BY org, generation").all().await
}

/// Closes the organisation's present log, if it has one.
pub async fn create(db: &mut Db, org: &str, generation: u32) -> Result<Head, Error> {
    db.query("UPDATE logs SET closed = true WHERE org = $1").bind(org).execute().await?;
    let insert = db.query(
        "INSERT INTO logs SELECT coalesce(max(id), 0) + 1, $1, $2, false, 0, $3, 0, 0, NULL FROM logs RETURNING *",
    );
    insert.bind(org).bind(generation).bind(Vec::new()).one().await
}

pub async fn save(db: &mut Db, head: &Head) -> Result<(), Error> {
    db.query("UPDATE logs SET size = $1, frontier = $2, pending = $3, turn = $4, quotas = $5 WHERE id = $6")
        .bind(head.tree.size())
        .bind(head.tree.roots().iter().flat_map(|root| root.0).collect::<Vec<u8>>())
        .bind(head.pending)
        .bind(head.turn)
        .bind(Json(head.quotas))
        .bind(head.id.0)
        .execute()
        .await
}

pub async fn insert_subtrees(db: &mut Db, log: LogId, subtrees: &[(Subtree, Digest)]) -> Result<(), Error> {
    for chunk in chunks(subtrees) {
        let rows = (chunk.iter())
            .map(|(subtree, root)| [log.key(subtree.end - 1).into(), subtree.level.into(), (*root).into()]);
        db.query("INSERT INTO subtrees").values(rows).execute().await?;
    }
    Ok(())
}

/// `None` if a row that it needs is gone.
pub async fn subtree_root(db: &mut Db, log: LogId, subtree: Subtree) -> Result<Option<Digest>, Error> {
    if subtree.level >= LOWEST_STORED_LEVEL {
        let select = db.query("SELECT root FROM subtrees WHERE last = $1 AND level = $2");
        return select.bind(log.key(subtree.end - 1)).bind(subtree.level).optional().await;
    }
    let mut tree = Frontier::default();
    leaves(db, log, subtree.leaves()).await?.into_iter().for_each(|leaf| tree.push(leaf));
    Ok((tree.size() == 1 << subtree.level).then(|| tree.root()))
}

pub async fn leaves(db: &mut Db, log: LogId, range: Range<u64>) -> Result<Vec<Digest>, Error> {
    let select = db.query("SELECT leaf FROM entries WHERE id >= $1 AND id < $2 ORDER BY id");
    select.bind(log.key(range.start)).bind(log.key(range.end)).all().await
}
