//! Who may reach which notes and mail: a run through a call that was allowed, or a person.

use aedile_policies::{Label, Permission};
use async_trait::async_trait;

use super::Ledger;
use super::mail::Letter;
use super::submit::identity;
use super::transaction::Transaction;
use crate::api::{Act, Done, Errand, KeepingApi, Mail, Note, Post, Space};
use crate::store::{entries, mail, notes};
use crate::{Error, Event, PublicKey, RunId};

/// The namespace whose notes and mail are meant.
#[derive(Clone)]
pub(super) struct Shelf {
    org: String,
    pub namespace: String,
}

impl Shelf {
    /// The stored name of a space or a mailbox.
    pub fn of(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.org, self.namespace)
    }
}

/// A run whose call was allowed.
pub(super) struct Caller {
    pub shelf: Shelf,
    pub run: RunId,
    pub agent: String,
    /// Of the call's arguments.
    pub label: Label,
}

impl Caller {
    pub fn space(&self, shared: Option<&str>) -> Space {
        shared.map_or_else(|| Space(self.agent.clone()), Space::shared)
    }
}

impl Ledger {
    pub(super) async fn errand(
        &self,
        node: PublicKey,
        Errand { lease, seq, act }: Errand,
    ) -> Result<Done, Error> {
        let uncleared =
            || Error::Forbidden("the node holds no such run, or no entry allows this call".into());
        let holds = move |run: &crate::run::Run| (run.holder, run.fence) == (Some(node), lease.fence);
        let run = Some(self.load_run(lease.run).await?).filter(holds).ok_or_else(uncleared)?;
        let mut db = self.shared.store.reader().await?;
        let stored = entries::of_run(&mut db, lease.run, seq..seq.saturating_add(1), false).await?;
        let entry = stored.into_iter().next().ok_or_else(uncleared)?.open()?.entry;
        let Event::Tool { label, facts, permission: Permission::Allowed, .. } = entry.event else {
            return Err(uncleared());
        };
        if facts.tool.as_deref() != Some(act.tool()) || entry.fence != Some(lease.fence) {
            return Err(uncleared());
        }
        let shelf = Shelf { org: run.org.clone(), namespace: run.namespace().to_owned() };
        let caller = Caller { shelf, run: run.id, agent: run.agent, label };
        if let Act::Search { spaces, query, kind, limit } = act {
            return caller.search(&mut db, &spaces, &query, kind, limit).await.map(Done::Notes);
        }
        drop(db);
        self.write(vec![lease.run], move |transaction| {
            Box::pin(async move {
                if !holds(&transaction.run(lease.run)?) {
                    return Err(uncleared());
                }
                transaction.act(caller, act).await
            })
        })
        .await
    }

    async fn shelf(&self, namespace: &str) -> Result<Shelf, Error> {
        Ok(Shelf { org: self.home(namespace).await?.org, namespace: namespace.to_owned() })
    }
}

impl Transaction {
    async fn act(&mut self, caller: Caller, act: Act) -> Result<Done, Error> {
        match act {
            Act::Remember { shared, draft } => self.remember(&caller, shared.as_deref(), draft).await?,
            Act::Forget { shared, key } => {
                let space = caller.shelf.of(&caller.space(shared.as_deref()).0);
                notes::remove(&mut self.db, notes::id(&space, &key)).await?;
            }
            Act::Post { to, text, call } => {
                let Caller { shelf, run, agent: from, label } = caller;
                let key = Some(format!("{run} {call} {text}"));
                self.post(&shelf, &to, Letter { from, text, label, key, sender: Some(run) }).await?;
            }
            Act::Pull { limit, seconds } => return self.pull(&caller, limit, seconds).await.map(Done::Mail),
            Act::Acknowledge { number, requeue } => self.acknowledge(&caller, number, requeue).await?,
            Act::Search { .. } => return Err(Error::Invalid("a search changes nothing".into())),
        }
        Ok(Done::Stored)
    }
}

#[async_trait]
impl KeepingApi for Ledger {
    async fn notes(&self, namespace: &str, space: &Space, after: Option<String>) -> Result<Vec<Note>, Error> {
        let space = self.shelf(namespace).await?.of(&space.0);
        notes::page(&mut self.shared.store.reader().await?, &space, &after.unwrap_or_default()).await
    }

    async fn forget(&self, namespace: &str, space: &Space, key: &str) -> Result<bool, Error> {
        let id = notes::id(&self.shelf(namespace).await?.of(&space.0), key);
        let found = self.write(Vec::new(), move |transaction| {
            Box::pin(async move {
                crate::store::ledger::count_erasure(&mut transaction.db).await?;
                notes::remove(&mut transaction.db, id).await
            })
        });
        let found = found.await?;
        self.shared.scrub(&self.queue).await?;
        Ok(found)
    }

    async fn post(&self, namespace: &str, agent: &str, post: Post, by: &str) -> Result<u64, Error> {
        let (shelf, agent) = (self.shelf(namespace).await?, agent.to_owned());
        let label = post.class.map_or_else(Label::default, |class| Label::from_source("mail", class));
        let letter = Letter { from: identity(by)?, text: post.text, label, key: post.key, sender: None };
        self.write(Vec::new(), |tx| Box::pin(async move { tx.post(&shelf, &agent, letter).await })).await
    }

    async fn mail(&self, namespace: &str, agent: &str, after: u64) -> Result<Vec<Mail>, Error> {
        let mailbox = self.shelf(namespace).await?.of(agent);
        mail::page(&mut self.shared.store.reader().await?, &mailbox, after).await
    }
}
