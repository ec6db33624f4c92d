//! Each log's head and the stored part of its tree.

use std::ops::Range;

use sqlx::{QueryBuilder, query, query_as, query_scalar};

use super::{Db, chunks};
use crate::merkle::{Frontier, Subtree};
use crate::{Digest, Error};

/// Lower subtrees are hashed again from their leaves, at most 16, when a proof needs one.
pub const LOWEST_STORED_LEVEL: u32 = 5;
const POSITION_BITS: u32 = 40;

#[derive(Clone, Copy, Debug)]
pub struct LogId(i64);

impl LogId {
    /// Keys keep each log's entries together and in order, with no index.
    pub(super) fn key(self, position: u64) -> i64 {
        (self.0 << POSITION_BITS) + position.cast_signed()
    }
}

pub(super) fn position_of(key: i64) -> u64 {
    key.cast_unsigned() & ((1 << POSITION_BITS) - 1)
}

#[derive(Clone, Debug)]
pub struct Head {
    pub id: LogId,
    pub tree: Frontier,
    pub pending: u64,
    pub turn: i64,
}

pub async fn head(db: &mut Db, org: &str) -> Result<Option<Head>, Error> {
    let row: Option<(i64, u64, Vec<u8>, u64, i64)> =
        query_as("SELECT id, size, frontier, pending, turn FROM logs WHERE org = $1")
            .bind(org)
            .fetch_optional(db)
            .await?;
    row.map(|(id, size, frontier, pending, turn)| {
        let roots = frontier.as_chunks().0.iter().copied().map(Digest).collect();
        let tree = Frontier::from_parts(size, roots)
            .ok_or_else(|| Error::Unusable(format!("the head of the log of {org:?} is damaged")))?;
        Ok(Head { id: LogId(id), tree, pending, turn })
    })
    .transpose()
}

pub async fn create(db: &mut Db, org: &str) -> Result<Head, Error> {
    let id = query_scalar(
        "INSERT INTO logs (org, size, frontier, pending, turn) VALUES ($1, 0, $2, 0, 0) RETURNING id",
    )
    .bind(org)
    .bind(Vec::<u8>::new())
    .fetch_one(db)
    .await?;
    Ok(Head { id: LogId(id), tree: Frontier::default(), pending: 0, turn: 0 })
}

pub async fn save(db: &mut Db, head: &Head) -> Result<(), Error> {
    query("UPDATE logs SET size = $1, frontier = $2, pending = $3, turn = $4 WHERE id = $5")
        .bind(head.tree.size().cast_signed())
        .bind(head.tree.roots().iter().flat_map(|root| root.0).collect::<Vec<u8>>())
        .bind(head.pending.cast_signed())
        .bind(head.turn)
        .bind(head.id.0)
        .execute(db)
        .await?;
    Ok(())
}

/// Every organisation that has a log, with the log's size.
pub async fn sizes(db: &mut Db) -> Result<Vec<(String, u64)>, Error> {
    Ok(query_as("SELECT org, size FROM logs").fetch_all(db).await?)
}

pub async fn insert_subtrees(db: &mut Db, log: LogId, subtrees: &[(Subtree, Digest)]) -> Result<(), Error> {
    for chunk in chunks(subtrees) {
        let mut insert = QueryBuilder::new("INSERT INTO subtrees ");
        insert.push_values(chunk, |mut row, (subtree, root)| {
            row.push_bind(log.key(subtree.end - 1)).push_bind(subtree.level).push_bind(*root);
        });
        insert.build().execute(&mut *db).await?;
    }
    Ok(())
}

/// `None` if a row that it needs is gone.
pub async fn subtree_root(db: &mut Db, log: LogId, subtree: Subtree) -> Result<Option<Digest>, Error> {
    if subtree.level >= LOWEST_STORED_LEVEL {
        let select = query_scalar("SELECT root FROM subtrees WHERE last = $1 AND level = $2");
        return Ok(select.bind(log.key(subtree.end - 1)).bind(subtree.level).fetch_optional(db).await?);
    }
    let mut tree = Frontier::default();
    leaves(db, log, subtree.leaves()).await?.into_iter().for_each(|leaf| tree.push(leaf));
    Ok((tree.size() == 1 << subtree.level).then(|| tree.root()))
}

pub async fn leaves(db: &mut Db, log: LogId, range: Range<u64>) -> Result<Vec<Digest>, Error> {
    let select = query_scalar("SELECT leaf FROM entries WHERE id >= $1 AND id < $2 ORDER BY id");
    Ok(select.bind(log.key(range.start)).bind(log.key(range.end)).fetch_all(db).await?)
}
