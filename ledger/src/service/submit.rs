//! Accepting a run, exactly once.

use super::Ledger;
use super::transaction::Transaction;
use crate::api::{RunObject, RunView, Submission};
use crate::entry::Submitted;
use crate::run::Run;
use crate::store::{catalog, entries, runs};
use crate::{Digest, Entry, Error, Event, Payload, Record, RunId};

/// Room for any Kubernetes user name.
const MAX_IDENTITY_BYTES: usize = 1024;
/// How many agents an error lists.
const AGENTS_LISTED: u32 = 20;

pub(super) fn identity(by: &str) -> Result<String, Error> {
    Error::check_size("the caller's name", by.len(), MAX_IDENTITY_BYTES).map(|()| by.to_owned())
}

struct NewRun {
    namespace: String,
    entry: Entry,
    record: Record,
    key: Option<Digest>,
    object: Option<RunObject>,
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
        let Submission { namespace, agent, class, message, object, .. } = submission.clone();
        let Some(spec) = catalog::agent(&mut db, &namespace, &agent).await? else {
            let known = catalog::agent_names(&mut db, &namespace, AGENTS_LISTED).await?;
            return Err(Error::UnknownAgent { namespace, agent, known });
        };
        drop(db);

        let entry = Entry {
            namespace: Some(namespace.clone()),
            run: Some(RunId::generate()),
            seq: Some(0),
            ..Entry::new(Event::Submitted { agent, by, class })
        };
        let record =
            Record::new(entry.clone(), Some(Payload::new(&Submitted { text: message, agent: spec })?))?;
        let new = NewRun { namespace, entry, record, key, object };
        match self.write(Vec::new(), |transaction| Box::pin(transaction.submit(new))).await? {
            Accepted::New(view) => Ok(*view),
            Accepted::Repeat(first) => self.repeat(first, &submission).await,
        }
    }

    /// A caller chooses the key's text, so only a digest of it is kept.
    fn key_of(&self, Submission { namespace, by, key, object, .. }: &Submission) -> Option<Digest> {
        let scoped = match object {
            Some(object) => serde_json::json!([namespace, object.uid]),
            None => serde_json::json!([namespace, by, key.as_ref()?]),
        };
        Some(self.shared.keyring.digest(scoped.to_string().as_bytes()))
    }

    async fn repeat(&self, first: RunId, submission: &Submission) -> Result<RunView, Error> {
        let stored = entries::of_run(&mut self.shared.store.reader().await?, first, 0..1, true).await?;
        let logged = stored.into_iter().next().ok_or(Error::UnknownRun(first))?.open()?;
        let same_request = matches!(
            &logged.entry.event,
            Event::Submitted { agent, class, .. } if (agent, class) == (&submission.agent, &submission.class)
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
        let NewRun { namespace, entry, record, key, object } = new;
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

        let mut run = Run::submitted(&entry, &org).map_err(|cause| Error::Invalid(cause.to_string()))?;
        (run.key, run.object, run.bytes) = (key, object, record.size() as u64);
        self.keys.extend(key.map(|key| (key, run.id)));
        self.record(&org, &entry, record).await?;
        Ok(Accepted::New(Box::new(self.put(run).await?.view())))
    }
}
