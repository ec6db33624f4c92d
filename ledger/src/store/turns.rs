//! The turns of chats, stored so that a chat grows by no more than what is said.
//!
//! The first payload of each turn holds all the turns before it. Once a turn has been continued, its copy is
//! cut out, and whoever reads it gets the same bytes back from the chat's latest turn. So a run that is at work
//! needs no other, and erasing the oldest turns first, as a retention does, copies nothing.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Db, chunks, payloads};
use crate::{Error, Payload, RunId};

/// Less than a page is not given back.
const WORTH_CUTTING: usize = 8 << 10;
const OPENING: &str = r#","earlier":["#;
const CLOSING: &str = "]}";

/// A turn's first payload without the earlier turns, and how many those were.
pub struct Cut {
    rest: Payload,
    earlier: usize,
}

impl Cut {
    /// `None` unless it is worth it, and `next` would give back the very same bytes.
    pub fn of(whole: &Payload, next: &Payload) -> Option<Self> {
        let earlier = earlier_turns(whole)?.len();
        let copy = copy_from(next, earlier).filter(|copy| copy.len() >= WORTH_CUTTING)?;
        let rest = [whole.json().strip_suffix(&copy)?, "}"].concat();
        Some(Self { rest: Payload::from_parts(whole.salt, rest.as_bytes())?, earlier })
    }

    fn mend(&self, later: &Payload) -> Option<Payload> {
        let whole = [self.rest.json().strip_suffix('}')?, &copy_from(later, self.earlier)?].concat();
        Payload::from_parts(self.rest.salt, whole.as_bytes())
    }
}

fn earlier_turns(payload: &Payload) -> Option<Vec<&RawValue>> {
    #[derive(Deserialize)]
    struct Chat<'a> {
        #[serde(borrow)]
        earlier: Vec<&'a RawValue>,
    }
    payload.parse::<Chat>().ok().map(|chat| chat.earlier)
}

/// How a payload ends that has the first `count` of the turns that `later` has.
fn copy_from(later: &Payload, count: usize) -> Option<String> {
    let turns: Vec<_> = earlier_turns(later)?.get(..count)?.iter().map(|turn| turn.get()).collect();
    Some([OPENING, &turns.join(","), CLOSING].concat())
}

/// Does nothing to a turn that was continued before.
pub async fn cut(db: &mut Db, run: RunId, next: RunId, Cut { rest, earlier }: Cut) -> Result<(), Error> {
    let insert = db.query("INSERT INTO turns VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING run");
    match insert.bind(run).bind(next).bind(earlier as u64).optional::<RunId>().await? {
        Some(_) => payloads::replace_first(db, run, &rest).await,
        None => Ok(()),
    }
}

/// The run's first payload as it was submitted, unless it is gone or damaged.
pub async fn whole(db: &mut Db, run: RunId) -> Result<Option<Payload>, Error> {
    // One statement, so that a new turn or an erasure comes before all of it or after.
    let select = db.query(
        "WITH RECURSIVE chat (run) AS (SELECT $1 UNION SELECT next FROM chat JOIN turns ON turns.run = chat.run) \
         SELECT salt, json, earlier FROM chat LEFT JOIN turns ON turns.run = chat.run \
         CROSS JOIN entries CROSS JOIN payloads \
         WHERE (chat.run = $1 OR next IS NULL) AND entries.run = chat.run AND seq = 0 AND payloads.id = payload",
    );
    let (mut cut, mut latest) = (None, None);
    for row in select.bind(run).rows().await? {
        let payload = row.bytes(1).and_then(|json| Payload::from_parts(row.get(0).ok()?, json));
        let Some(payload) = payload else { return Ok(None) };
        match row.get::<Option<u32>>(2)? {
            Some(earlier) => cut = Some(Cut { rest: payload, earlier: earlier as usize }),
            None => latest = Some(payload),
        }
    }
    Ok(match cut {
        Some(cut) => latest.and_then(|latest| cut.mend(&latest)),
        None => latest,
    })
}

/// Before these runs are erased: gives each turn that one of them continues its own copy back.
pub async fn release(db: &mut Db, erased: &[RunId]) -> Result<(), Error> {
    let mut continued = Vec::new();
    for chunk in chunks(erased) {
        let select = db.query("SELECT run FROM turns WHERE next IN ").list(chunk.iter().copied());
        continued.extend(select.all::<RunId>().await?);
    }
    for run in continued.into_iter().filter(|run| !erased.contains(run)) {
        if let Some(whole) = whole(db, run).await? {
            payloads::replace_first(db, run, &whole).await?;
        }
        db.query("DELETE FROM turns WHERE run = $1").bind(run).execute().await?;
    }
    for chunk in chunks(erased) {
        db.query("DELETE FROM turns WHERE run IN ").list(chunk.iter().copied()).execute().await?;
    }
    Ok(())
}
