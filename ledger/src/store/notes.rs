use std::collections::BTreeMap;

use super::columns::{Json, Value};
use super::{Db, chunks};
use crate::api::{MAX_PAGE, Note, NoteKind};
use crate::ranking::{Corpus, Posting};
use crate::{Digest, Error, RunId};

pub fn id(space: &str, key: &str) -> Digest {
    Digest::of(&[space.as_bytes(), &[0], key.as_bytes()])
}

/// There must be no note of its key.
pub async fn insert(
    db: &mut Db,
    space: &str,
    note: &Note,
    words: &BTreeMap<String, u32>,
    run: RunId,
) -> Result<(), Error> {
    let (id, length) = (id(space, &note.draft.key), words.values().sum::<u32>());
    let row: [Value; 6] =
        [id.into(), space.into(), (&note.draft.key).into(), length.into(), run.into(), Json(note).into()];
    db.query("INSERT INTO notes").values([row]).execute().await?;
    let (weight, kind) = (u32::from(note.draft.weight), note.draft.kind.name());
    for chunk in chunks(&words.iter().collect::<Vec<_>>()) {
        let rows = chunk.iter().map(|(word, times)| -> [Value; 7] {
            [
                space.into(),
                (*word).into(),
                id.into(),
                (**times).into(),
                length.into(),
                weight.into(),
                kind.into(),
            ]
        });
        db.query("INSERT INTO note_words").values(rows).execute().await?;
    }
    Ok(())
}

/// Whether there was such a note.
pub async fn remove(db: &mut Db, id: Digest) -> Result<bool, Error> {
    db.query("DELETE FROM note_words WHERE note = $1").bind(id).execute().await?;
    Ok(!db.query("DELETE FROM notes WHERE id = $1 RETURNING id").bind(id).rows().await?.is_empty())
}

pub async fn erase(db: &mut Db, run: RunId) -> Result<(), Error> {
    for id in db.query("SELECT id FROM notes WHERE run = $1").bind(run).all().await? {
        remove(db, id).await?;
    }
    Ok(())
}

pub async fn get(db: &mut Db, id: Digest) -> Result<Option<Note>, Error> {
    let found = db.query("SELECT note FROM notes WHERE id = $1").bind(id).optional().await?;
    Ok(found.map(|Json(note)| note))
}

pub async fn page(db: &mut Db, space: &str, after: &str) -> Result<Vec<Note>, Error> {
    let select = db.query("SELECT note FROM notes WHERE space = $1 AND key > $2 ORDER BY key LIMIT $3");
    let rows = select.bind(space).bind(after).bind(MAX_PAGE).all().await?;
    Ok(rows.into_iter().map(|Json(note)| note).collect())
}

pub(crate) async fn corpus(db: &mut Db, spaces: &[String]) -> Result<Corpus, Error> {
    let select =
        db.query("SELECT count(*), CAST(coalesce(sum(words), 0) AS BIGINT) FROM notes WHERE space IN ");
    let (notes, words) = select.list(spaces).one().await?;
    Ok(Corpus { notes, words })
}

pub(crate) async fn postings(
    db: &mut Db,
    spaces: &[String],
    word: &str,
    kind: Option<NoteKind>,
) -> Result<Vec<Posting>, Error> {
    let select = db.query("SELECT note, times, words, weight FROM note_words WHERE space IN ").list(spaces);
    let rows = select
        .push(" AND word = ")
        .param(word)
        .filter(" AND kind = ", kind.map(NoteKind::name))
        .all()
        .await?;
    Ok(rows
        .into_iter()
        .map(|(note, times, length, weight)| Posting { note, times, length, weight })
        .collect())
}
