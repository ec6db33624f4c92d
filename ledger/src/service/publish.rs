//! The catalog: taking it from the operator, and giving each pool its part.

use std::collections::{BTreeMap, BTreeSet};

use aedile_policies::catalog::{Catalog, NamespaceCatalog, model_pool};
use serde::Serialize;

use super::Ledger;
use super::keyring::Keyring;
use super::transaction::Transaction;
use crate::api::{EVERY_POOL, NodeCatalog, Published};
use crate::store::catalog::{self, Prints};
use crate::store::{consents, definitions, entries, runs};
use crate::{Digest, Entry, Error, Event, Reason, Record};

/// A namespace, with all that can be worked out before the transaction.
struct Prepared {
    content: NamespaceCatalog,
    prints: Prints,
    policy: Entry,
}

impl Ledger {
    pub(super) async fn replace_catalog(&self, mut catalog: Catalog) -> Result<Published, Error> {
        let namespaces = (std::mem::take(&mut catalog.namespaces).into_iter())
            .map(|(name, content)| {
                Ok((name.clone(), prepare(&self.shared.keyring, name, content, &catalog)?))
            })
            .collect::<Result<_, Error>>()?;
        self.write(Vec::new(), |transaction| Box::pin(transaction.publish(catalog, namespaces))).await
    }

    /// The part of the catalog that nodes of `pool` may have.
    pub async fn catalog(&self, pool: &str) -> Result<NodeCatalog, Error> {
        let mut db = self.shared.store.reader().await?;
        let (version, mut catalog, namespaces) = loop {
            let (version, shared) = catalog::shared(&mut db).await?;
            let namespaces = catalog::namespaces_of(&mut db, pool, None).await?;
            // Otherwise the two parts are from different publications.
            if catalog::version(&mut db).await? == version {
                break (version, shared, namespaces);
            }
        };
        if pool != EVERY_POOL {
            catalog.pools.retain(|name, _| name == pool);
            let uses = |substrate| {
                catalog.pools.get(pool).is_some_and(|own| own.substrates.contains::<str>(substrate))
            };
            let allowed: BTreeSet<_> = catalog
                .substrates
                .keys()
                .filter(|name| uses(name) || model_pool(name) == pool)
                .cloned()
                .collect();
            catalog.substrates.retain(|name, _| allowed.contains(name));
        }
        let mut policies = BTreeMap::new();
        for (name, content, policy) in namespaces {
            policies.insert(name.clone(), policy);
            catalog.namespaces.insert(name, content);
        }
        let usable = catalog.namespaces.values().filter_map(|namespace| namespace.policy.as_ref().ok());
        let listed: BTreeSet<_> =
            usable.flat_map(|policy| policy.material.skills.values()).map(|skill| skill.source()).collect();
        catalog.skills.retain(|source, _| listed.contains(source.as_str()));
        Ok(NodeCatalog { version, catalog, policies })
    }
}

fn prepare(
    keyring: &Keyring,
    name: String,
    content: NamespaceCatalog,
    shared: &Catalog,
) -> Result<Prepared, Error> {
    // The name becomes a part of its log's origin.
    if content.org.is_empty() || !content.org.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/') {
        return Err(Error::Invalid(format!(
            "the organisation of the namespace {name:?} must be a label value, such as `legal`"
        )));
    }
    let effective = content.policy.as_ref().ok();
    // With the substrates' specs, so that pointing one at another address supersedes the policy.
    let material = effective.map(|policy| {
        let substrates: Vec<_> =
            policy.rules.substrates.keys().map(|name| shared.substrates.get(name)).collect();
        (&policy.material, substrates)
    });
    let material = print(keyring, &material)?;
    let event = Event::Policy { rules: effective.map(|policy| Box::new(policy.rules.clone())), material };
    let prints =
        Prints { policy: print(keyring, &(&content.org, &event))?, whole: print(keyring, &content)? };
    let policy = Entry { namespace: Some(name), ..Entry::new(event) };
    // Refuse a policy that is too large for an entry now, while nothing has been written.
    Record::new(policy.clone(), None)?;
    Ok(Prepared { content, prints, policy })
}

fn print(keyring: &Keyring, value: &impl Serialize) -> Result<Digest, Error> {
    let json = serde_json::to_vec(value)
        .map_err(|_| Error::Invalid("the catalog cannot be written as JSON".into()))?;
    Ok(keyring.digest(&json))
}

impl Transaction {
    async fn publish(
        &mut self,
        shared: Catalog,
        namespaces: BTreeMap<String, Prepared>,
    ) -> Result<Published, Error> {
        let (mut version, stored_shared) = catalog::shared(&mut self.db).await?;
        let stored = catalog::prints(&mut self.db).await?;
        let mut changed = shared != stored_shared;
        let mut diverged = BTreeSet::new();

        for name in stored.keys().filter(|name| !namespaces.contains_key(*name)) {
            self.remove_namespace(name).await?;
            changed = true;
        }
        for (name, prepared) in namespaces {
            let old = stored.get(&name).copied();
            if self.shared.check_writable(&prepared.content.org).is_err() {
                diverged.insert(prepared.content.org.clone());
                changed |= self.keep_for_recovery(&name, prepared, old).await?;
            } else if old != Some(prepared.prints) {
                self.replace_namespace(&name, prepared, old).await?;
                changed = true;
            }
        }
        if changed {
            version += 1;
            catalog::save_shared(&mut self.db, version, &shared).await?;
            self.news.catalog = true;
        }
        Ok(Published { version, diverged: diverged.into_iter().collect() })
    }

    /// Stores a namespace whose log takes no entries, under no policy, so that a recovery starts from what
    /// was last published and not from what the restored database had. Says whether anything changed.
    async fn keep_for_recovery(
        &mut self,
        name: &str,
        new: Prepared,
        old: Option<Prints>,
    ) -> Result<bool, Error> {
        let unrecorded = Prints { policy: Digest::ZERO, ..new.prints };
        if old == Some(new.prints) || old == Some(unrecorded) {
            return Ok(false);
        }
        self.leave_other_log(name, &new.content.org).await?;
        catalog::save_namespace(&mut self.db, name, new.content, Digest::ZERO, unrecorded).await?;
        self.forget_namespace(name);
        Ok(true)
    }

    /// Gives a new log the policy of each of its organisation's namespaces.
    pub(super) async fn restate_policies(&mut self, org: &str) -> Result<(), Error> {
        let (version, shared) = catalog::shared(&mut self.db).await?;
        for (name, mut content, _) in catalog::namespaces_of(&mut self.db, EVERY_POOL, None).await? {
            if content.org == org {
                // The lost entries may have revoked any of them.
                consents::delete_all(&mut self.db, &name, None).await?;
                definitions::load_into(&mut self.db, &name, &mut content).await?;
                let prepared = prepare(&self.shared.keyring, name.clone(), content, &shared)?;
                self.replace_namespace(&name, prepared, None).await?;
            }
        }
        self.news.catalog = true;
        catalog::save_shared(&mut self.db, version + 1, &shared).await
    }

    /// Ends what the namespace has in any other log than `org`'s.
    async fn leave_other_log(&mut self, name: &str, org: &str) -> Result<(), Error> {
        if self.namespace(name).await?.is_none_or(|current| current.org != org) {
            self.withdraw_policy(name).await?;
            self.cancel_strays(name, org).await?;
        }
        Ok(())
    }

    async fn replace_namespace(
        &mut self,
        name: &str,
        new: Prepared,
        old: Option<Prints>,
    ) -> Result<(), Error> {
        let Prepared { content, prints, policy } = new;
        self.leave_other_log(name, &content.org).await?;
        let digest = match self.namespace(name).await?.cloned() {
            Some(current) if old.is_some_and(|old| old.policy == prints.policy) => current.policy,
            _ => {
                self.flush().await?;
                let parked = runs::awaiting_policy(&mut self.db, name).await?;
                self.update(parked, |run| run.claimable = true).await?;
                self.record_policy(&content.org, name, policy).await?
            }
        };
        catalog::save_namespace(&mut self.db, name, content, digest, prints).await?;
        self.forget_namespace(name);
        Ok(())
    }

    /// Its unfinished runs stay, and go on if it comes back.
    async fn remove_namespace(&mut self, name: &str) -> Result<(), Error> {
        self.withdraw_policy(name).await?;
        catalog::delete_namespace(&mut self.db, name).await?;
        self.forget_namespace(name);
        Ok(())
    }

    /// Says in the namespace's present log, if it has one, that no policy is in force there any more.
    /// Its standing consents were given in that log, and end too.
    async fn withdraw_policy(&mut self, name: &str) -> Result<(), Error> {
        consents::delete_all(&mut self.db, name, None).await?;
        if let Some(current) = self.namespace(name).await?.cloned()
            && self.shared.check_writable(&current.org).is_ok()
        {
            let event = Event::Policy { rules: None, material: print(&self.shared.keyring, &())? };
            let entry = Entry { namespace: Some(name.to_owned()), ..Entry::new(event) };
            self.record_policy(&current.org, name, entry).await?;
        }
        Ok(())
    }

    /// A run cannot change logs, and its old log will never again have a policy for it.
    async fn cancel_strays(&mut self, name: &str, org: &str) -> Result<(), Error> {
        self.flush().await?;
        let strays = runs::strays(&mut self.db, name, org).await?;
        let (mut writable, mut diverged) = (Vec::new(), Vec::new());
        for run in self.runs(strays).await? {
            if self.shared.check_writable(&run.org).is_ok() { &mut writable } else { &mut diverged }
                .push(run.id);
        }
        self.update(diverged, |run| run.claimable = false).await?;
        self.cancel(writable, Some(Reason::OrganisationChanged), None).await
    }

    async fn record_policy(&mut self, org: &str, name: &str, entry: Entry) -> Result<Digest, Error> {
        let place = self.record(org, &entry, Record::new(entry.clone(), None)?).await?;
        let log = self.log(org).await?.head().id;
        entries::index_policy(&mut self.db, log, &place, org, name).await?;
        Ok(place.leaf)
    }
}
