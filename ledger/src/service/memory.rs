//! Writing and searching notes.

use jiff::Timestamp;

use super::keeping::Caller;
use super::transaction::Transaction;
use crate::api::{Draft, MAX_KEPT, MAX_KEPT_BYTES, MAX_KEY_BYTES, Note, NoteKind};
use crate::store::{Db, notes};
use crate::{Error, ranking};

/// Each costs a query.
const MOST_QUERY_WORDS: usize = 64;
const MOST_SPACES: usize = 32;

impl Transaction {
    pub(super) async fn remember(
        &mut self,
        caller: &Caller,
        shared: Option<&str>,
        draft: Draft,
    ) -> Result<(), Error> {
        let trigger = draft.trigger.as_deref().unwrap_or_default();
        Error::check_size("a note's key", draft.key.len(), MAX_KEY_BYTES)?;
        Error::check_size("a note", draft.text.len() + trigger.len(), MAX_KEPT_BYTES)?;
        if draft.key.is_empty() || draft.key.contains(char::is_control) {
            return Err(Error::Invalid("a note's key must be one line of text".into()));
        }
        let words = ranking::words(&[&draft.key, trigger, &draft.text].join("\n"));
        let space = caller.space(shared);
        let stored = [caller.shelf.of(&space.0)];
        let replaced = notes::remove(&mut self.db, notes::id(&stored[0], &draft.key)).await?;
        if !replaced && notes::corpus(&mut self.db, &stored).await?.notes >= MAX_KEPT {
            return Err(Error::Invalid(format!("the space has {MAX_KEPT} notes; forget one first")));
        }
        let written = Timestamp::from_millisecond(self.now).unwrap_or_default();
        let note = Note { draft, space, label: caller.label.clone(), written };
        notes::insert(&mut self.db, &stored[0], &note, &words, caller.run).await
    }
}

impl Caller {
    pub(super) async fn search(
        &self,
        db: &mut Db,
        spaces: &[Option<String>],
        query: &str,
        kind: Option<NoteKind>,
        limit: u8,
    ) -> Result<Vec<Note>, Error> {
        let words = ranking::words(query);
        if words.len() > MOST_QUERY_WORDS || !(1..=MOST_SPACES).contains(&spaces.len()) {
            return Err(Error::Invalid(format!("a search takes at most {MOST_QUERY_WORDS} different words")));
        }
        let spaces: Vec<_> =
            spaces.iter().map(|shared| self.shelf.of(&self.space(shared.as_deref()).0)).collect();
        let mut by_word = Vec::new();
        for word in words.keys() {
            by_word.push(notes::postings(db, &spaces, word, kind).await?);
        }
        let mut found = Vec::new();
        for id in ranking::rank(&notes::corpus(db, &spaces).await?, &by_word).into_iter().take(limit.into()) {
            found.extend(notes::get(db, id).await?);
        }
        Ok(found)
    }
}
