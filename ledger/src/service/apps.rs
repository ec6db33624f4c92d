//! API keys, and what an app may learn of a run.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::submit::identity;
use super::transaction::Transaction;
use super::{Ledger, now};
use crate::api::{API_KEY_PREFIX, ApiKey, AppApi, Exposed, Home, NewKey, RunView};
use crate::keys::random;
use crate::run::Run;
use crate::store::{apps, catalog};
use crate::{Digest, Error, Event, RunId, UserApi};

const MAX_NAME_BYTES: usize = 63;

impl Ledger {
    /// The key that has this secret, unless it was revoked.
    pub async fn key_with(&self, secret: &str) -> Result<Option<ApiKey>, Error> {
        let key =
            apps::key_with(&mut self.shared.store.reader().await?, Digest::of(&[secret.as_bytes()])).await?;
        Ok(key.filter(|key| key.revoked.is_none()))
    }

    pub async fn home(&self, namespace: &str) -> Result<Home, Error> {
        let mut db = self.shared.store.reader().await?;
        let found = catalog::namespace(&mut db, namespace).await?;
        let found = found.ok_or_else(|| Error::UnknownNamespace { namespace: namespace.to_owned() })?;
        let pods = apps::pods(&mut db, &found.pool, self.shared.lapse_time(now())).await?;
        Ok(Home { org: found.org, pool: found.pool, pods })
    }

    /// The run of anybody else looks as if it did not exist.
    async fn started_by(&self, run: RunId, by: &str) -> Result<Run, Error> {
        Some(self.load_run(run).await?)
            .filter(|run| run.by == by && run.parent().is_none())
            .ok_or(Error::UnknownRun(run))
    }

    /// Only the recorded decision lets an answer out. The catalog in force can take that back.
    async fn may_go_to_an_app(&self, run: &Run) -> Result<bool, Error> {
        let cleared = run.stop.as_ref().is_some_and(|stop| stop.exposed.is_some());
        if !cleared || self.exposed(run.namespace(), Some(&run.agent)).await?.is_empty() {
            return Ok(false);
        }
        let in_force = self.in_force(run.namespace()).await?.entry.event;
        Ok(
            matches!(in_force, Event::Policy { rules: Some(rules), .. } if run.history.class <= rules.exposed_max_class),
        )
    }
}

#[async_trait]
impl AppApi for Ledger {
    async fn create_key(&self, namespace: &str, name: &str, by: &str) -> Result<NewKey, Error> {
        let is_legal = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_legal) {
            return Err(Error::Invalid(format!(
                "a key's name is 1 to {MAX_NAME_BYTES} lower-case letters, digits and dashes"
            )));
        }
        let (namespace, name, created_by) = (namespace.to_owned(), name.to_owned(), identity(by)?);
        let key = ApiKey {
            namespace,
            name,
            created: Timestamp::now(),
            created_by,
            revoked: None,
            revoked_by: None,
        };
        let secret = format!("{API_KEY_PREFIX}{}", const_hex::encode(random::<32>()));
        let digest = Digest::of(&[secret.as_bytes()]);
        let key =
            self.write(Vec::new(), move |transaction| Box::pin(transaction.add_key(digest, key))).await?;
        Ok(NewKey { key, secret })
    }

    async fn keys(&self, namespace: &str) -> Result<Vec<ApiKey>, Error> {
        apps::keys(&mut self.shared.store.reader().await?, namespace, None).await
    }

    async fn revoke_key(&self, namespace: &str, name: &str, by: &str) -> Result<ApiKey, Error> {
        let (namespace, name, by) = (namespace.to_owned(), name.to_owned(), identity(by)?);
        self.write(Vec::new(), |transaction| Box::pin(transaction.revoke_key(namespace, name, by))).await
    }

    async fn exposed(&self, namespace: &str, target: Option<&str>) -> Result<Vec<Exposed>, Error> {
        apps::exposed(&mut self.shared.store.reader().await?, namespace, target).await
    }

    async fn outcome(&self, run: RunId, wait: Duration, by: &str) -> Result<RunView, Error> {
        let mut waiter = self.shared.signals.for_stop(run, wait);
        loop {
            let run = self.started_by(run, by).await?;
            let view = run.view();
            if view.has_stopped() || !waiter.again().await {
                let with_answer = view.phase.is_finished() && self.may_go_to_an_app(&run).await?;
                // A substrate's error text may quote anything that the run sent.
                return Ok(RunView { detail: None, ..self.view(&run, with_answer).await? });
            }
        }
    }

    async fn withdraw(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.started_by(run, by).await?;
        UserApi::cancel(self, run, by).await
    }
}

impl Transaction {
    async fn add_key(&mut self, digest: Digest, key: ApiKey) -> Result<ApiKey, Error> {
        if self.namespace(&key.namespace).await?.is_none() {
            return Err(Error::UnknownNamespace { namespace: key.namespace });
        }
        if !apps::keys(&mut self.db, &key.namespace, Some(&key.name)).await?.is_empty() {
            return Err(Error::Invalid(format!(
                "the namespace has or had a key named {:?}; choose another name",
                key.name
            )));
        }
        apps::add_key(&mut self.db, digest, &key).await.map(|()| key)
    }

    async fn revoke_key(&mut self, namespace: String, name: String, by: String) -> Result<ApiKey, Error> {
        let absent = || {
            Error::Invalid(format!(
                "the namespace {namespace:?} has no such key; `aedile key list` shows its keys"
            ))
        };
        let mut key = apps::keys(&mut self.db, &namespace, Some(&name)).await?.pop().ok_or_else(absent)?;
        if key.revoked.is_none() {
            (key.revoked, key.revoked_by) = (Some(Timestamp::now()), Some(by));
            apps::update_key(&mut self.db, &key).await?;
        }
        Ok(key)
    }
}
