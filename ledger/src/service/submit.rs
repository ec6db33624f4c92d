//! Accepting a run, exactly once.

use aedile_crds::Phase;

use super::Ledger;
use super::definitions::{check_inputs, snapshot};
use super::transaction::Transaction;
use crate::api::{RunObject, RunView, Submission};
use crate::entry::{Origin, Submitted, Turn};
use crate::run::Run;
use crate::store::turns::{self, Cut};
use crate::store::{entries, runs};
use crate::{Digest, Entry, Error, Event, Payload, Record, RunId, StepId};

/// Room for any Kubernetes user name.
const MAX_IDENTITY_BYTES: usize = 1024;
/// The cause in the label of a chat's earlier turns.
const EARLIER: &str = "earlier";

pub(super) fn identity(by: &str) -> Result<String, Error> {
    Error::check_size("the caller's name", by.len(), MAX_IDENTITY_BYTES).map(|()| by.to_owned())
}

struct NewRun {
    namespace: String,
    entry: Entry,
    record: Record,
    key: Option<Digest>,
    object: Option<RunObject>,
    /// The turn that it continues, if that can now be stored short.
    shortens: Option<(RunId, Cut)>,
}

/// A chat up to the end of one of its turns.
struct Chat {
    turns: Vec<Turn>,
    /// The first payload of that turn.
    asked: Payload,
    /// Where a run that continues it comes from.
    origin: Origin,
}

enum Accepted {
    New(Box<RunView>),
    Repeat(RunId),
}

impl Ledger {
    pub(super) async fn accept(&self, submission: Submission) -> Result<RunView, Error> {
        let by = identity(&submission.by)?;
        let key = self.key_of(&submission);
        let mut db = self.shared.store.reader().await?;
        // A repeat gets its run even if the agent has since been deleted.
        if let Some(key) = key
            && let Some(first) = runs::by_key(&mut db, key).await?
        {
            drop(db);
            return self.repeat(first, &submission).await;
        }
        let Submission { namespace, agent, class, message, object, continues, .. } = submission.clone();
        let mut submitted = Submitted { text: message, ..snapshot(&mut db, &namespace, &agent).await? };
        drop(db);
        check_inputs(&submitted)?;
        let (mut origin, mut asked) = (None, None);
        if let Some(last) = continues {
            let chat = self.chat(last, &namespace, &agent).await?;
            (submitted.earlier, origin, asked) = (chat.turns, Some(Box::new(chat.origin)), Some(chat.asked));
        }

        let first = StepId { run: RunId::generate(), seq: 0 };
        let entry = Entry::by_ledger(&namespace, first, Event::Submitted { agent, by, class, origin });
        let payload = Payload::new(&submitted)?;
        let shortens = continues.zip(asked.and_then(|asked| Cut::of(&asked, &payload)));
        let record = Record::new(entry.clone(), Some(payload))?;
        let new = NewRun { namespace, entry, record, key, object, shortens };
        match self.write(Vec::from_iter(continues), |transaction| Box::pin(transaction.submit(new))).await? {
            Accepted::New(view) => Ok(*view),
            Accepted::Repeat(first) => self.repeat(first, &submission).await,
        }
    }

    async fn chat(&self, last: RunId, namespace: &str, agent: &str) -> Result<Chat, Error> {
        let run = self.load_run(last).await?;
        if run.namespace() != namespace {
            return Err(Error::UnknownRun(last));
        }
        if run.phase() != Phase::Succeeded {
            return Err(Error::WrongPhase { phase: run.phase(), action: "continued".into() });
        }
        let first = entries::of_run(&mut self.shared.store.reader().await?, last, 0..1, true).await?.pop();
        let asked = first.and_then(|first| first.open().ok()?.payload);
        let Some((asked, answer)) = asked.zip(self.view(&run, true).await?.answer) else {
            return Err(Error::Invalid(format!("the text of the run {last} is gone; start a new chat")));
        };
        let Submitted { text: message, mut earlier, workflow, .. } = asked.parse()?;
        if run.agent != agent || workflow.is_some() || run.parent().is_some() {
            return Err(Error::Invalid(format!(
                "the run {last} is not a turn of a chat with the agent {agent:?}"
            )));
        }
        earlier.push(Turn { message, answer });
        let label = run.history.outcome().label(EARLIER);
        Ok(Chat { turns: earlier, asked, origin: Origin { label, parent: None, continues: Some(last) } })
    }

    /// A caller chooses the key's text, so only a digest of it is kept.
    fn key_of(&self, Submission { namespace, by, key, object, .. }: &Submission) -> Option<Digest> {
        Some(match object {
            Some(object) => self.object_key(namespace, &object.uid),
            None => self.scoped_key(&[namespace, by, key.as_ref()?]),
        })
    }

    pub(super) fn object_key(&self, namespace: &str, uid: &str) -> Digest {
        self.scoped_key(&[namespace, uid])
    }

    fn scoped_key(&self, parts: &[&str]) -> Digest {
        self.shared.keyring.digest(serde_json::json!(parts).to_string().as_bytes())
    }

    async fn repeat(&self, first: RunId, submission: &Submission) -> Result<RunView, Error> {
        let stored = entries::of_run(&mut self.shared.store.reader().await?, first, 0..1, true).await?;
        let logged = stored.into_iter().next().ok_or(Error::UnknownRun(first))?.open()?;
        let same_request = matches!(
            &logged.entry.event,
            Event::Submitted { agent, class, origin, .. }
                if (agent, class) == (&submission.agent, &submission.class)
                    && origin.as_ref().and_then(|origin| origin.continues) == submission.continues
        );
        // No digest of the message is kept, so after an erasure any message is taken for the same.
        let message = logged.payload.and_then(|payload| payload.text());
        if !same_request || message.is_some_and(|message| message != submission.message) {
            return Err(Error::KeyReused(first));
        }
        Ok(self.load_run(first).await?.view())
    }
}

impl Transaction {
    async fn submit(&mut self, new: NewRun) -> Result<Accepted, Error> {
        let NewRun { namespace, entry, record, key, object, shortens } = new;
        if let Some(key) = key
            && let Some(first) = runs::by_key(&mut self.db, key).await?.or(self.keys.get(&key).copied())
        {
            return Ok(Accepted::Repeat(first));
        }
        let org = self.namespace(&namespace).await?.map(|found| found.org.clone());
        let org = org.ok_or(Error::UnknownNamespace { namespace })?;
        self.shared.check_writable(&org)?;
        let pending = self.log(&org).await?.head().pending;
        if pending >= self.shared.config.max_pending {
            return Err(Error::Backlog { pending });
        }

        let mut run = Run::submitted(&entry, &org, Vec::new())?;
        (run.key, run.object) = (key, object);
        if let Some((last, cut)) = shortens
            && self.loaded(last).is_some_and(|last| !last.history.erased)
        {
            turns::cut(&mut self.db, last, run.id, cut).await?;
        }
        self.keys.extend(key.map(|key| (key, run.id)));
        Ok(Accepted::New(Box::new(self.put_with(run, &entry, record).await?.view())))
    }
}
