//! Posting, leasing and acknowledging messages.

use aedile_crds::Target;
use aedile_policies::Label;
use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::keeping::{Caller, Shelf};
use super::transaction::Transaction;
use crate::api::{MAX_KEPT, MAX_KEPT_BYTES, Mail};
use crate::store::{definitions, mail};
use crate::{Error, RunId};

pub(super) struct Letter {
    pub from: String,
    pub text: String,
    pub label: Label,
    /// A second letter with this key, from the same sender, is the first.
    pub key: Option<String>,
    pub sender: Option<RunId>,
}

impl Transaction {
    pub(super) async fn post(&mut self, shelf: &Shelf, to: &str, letter: Letter) -> Result<u64, Error> {
        let Letter { from, text, label, key, sender } = letter;
        Error::check_size("a message", text.len(), MAX_KEPT_BYTES)?;
        let mailbox = shelf.of(to);
        let once = key.map(|key| {
            self.shared.keyring.digest(serde_json::json!([mailbox, from, key]).to_string().as_bytes())
        });
        if let Some(once) = once
            && let Some(first) = mail::posted_as(&mut self.db, once).await?
        {
            return Ok(first);
        }
        if to.contains('/')
            || definitions::spec::<IgnoredAny>(&mut self.db, &shelf.namespace, Target::Agent(to))
                .await?
                .is_none()
        {
            return Err(Error::Invalid(format!(
                "the namespace {:?} has no agent of that name",
                shelf.namespace
            )));
        }
        if mail::waiting(&mut self.db, &mailbox).await? >= MAX_KEPT {
            return Err(Error::Invalid(format!(
                "the mailbox has {MAX_KEPT} messages; its agent must take some first"
            )));
        }
        let number = mail::next_number(&mut self.db, &mailbox).await?;
        let posted = Timestamp::from_millisecond(self.now).unwrap_or_default();
        mail::insert(&mut self.db, &mailbox, &Mail { number, from, text, label, posted }, once, sender)
            .await?;
        Ok(number)
    }

    /// As many as fit one tool result whole, so that none is acknowledged half read.
    pub(super) async fn pull(
        &mut self,
        caller: &Caller,
        limit: u8,
        seconds: u32,
    ) -> Result<Vec<Mail>, Error> {
        let mailbox = caller.shelf.of(&caller.agent);
        let mut pulled = mail::available(&mut self.db, &mailbox, caller.run, self.now, limit.into()).await?;
        let mut bytes = 0;
        pulled.retain(|mail| {
            bytes += mail.text.len();
            bytes <= MAX_KEPT_BYTES
        });
        let until = self.now + i64::from(seconds) * 1000;
        for message in &pulled {
            mail::hold(&mut self.db, &mailbox, message.number, Some(caller.run), until).await?;
        }
        Ok(pulled)
    }

    /// A lease that has run out still serves until another run pulls the message.
    pub(super) async fn acknowledge(
        &mut self,
        caller: &Caller,
        number: u64,
        requeue: bool,
    ) -> Result<(), Error> {
        let mailbox = caller.shelf.of(&caller.agent);
        match mail::holder(&mut self.db, &mailbox, number).await? {
            None => Ok(()),
            Some(None) if requeue => Ok(()),
            Some(holder) if holder != Some(caller.run) => Err(Error::Invalid(
                "this run does not hold that message: it never pulled it, or another run has since".into(),
            )),
            Some(_) if requeue => mail::hold(&mut self.db, &mailbox, number, None, 0).await,
            Some(_) => mail::acknowledge(&mut self.db, &mailbox, number).await,
        }
    }
}
