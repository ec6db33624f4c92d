//! One write transaction. Rows are read once, changed in memory, and written in few statements.

mod known;

use std::collections::{BTreeMap, HashMap, HashSet, btree_map};
use std::sync::Arc;
use std::time::Instant;

use aedile_crds::Phase;

pub(super) use self::known::Known;
use super::open_log::OpenLog;
use super::signals::News;
use super::{Shared, lock};
use crate::api::Notice;
use crate::export::Place;
use crate::history::InForce;
use crate::run::Run;
use crate::store::catalog::Namespace;
use crate::store::runs::{Indexed, Unsaved};
use crate::store::usage::Tally;
use crate::store::{self, Db};
use crate::{Digest, Entry, Error, Event, Record, RunId, StepId};

pub(super) struct Transaction {
    pub shared: Arc<Shared>,
    /// A query on runs or entries sees this transaction's changes only after [`flush`](Self::flush).
    pub db: Db,
    pub now: i64,
    pub known: Known,
    unsaved: BTreeMap<RunId, Unsaved>,
    /// Each with the number of its entry.
    notices: Vec<(u32, Notice)>,
    pub usage: Tally,
    /// The entries that are known of gateway calls: those that were looked up, and those that were added.
    pub calls: HashSet<StepId>,
    /// The idempotency keys of the runs that this transaction has added.
    pub keys: HashMap<Digest, RunId>,
    pub news: News,
}

impl Transaction {
    pub fn new(shared: Arc<Shared>, db: Db, known: Known) -> Self {
        let (unsaved, notices, usage, calls, keys, news) = Default::default();
        Self { shared, db, now: 0, known, unsaved, notices, usage, calls, keys, news }
    }

    /// What is known is valid only after a commit.
    pub fn into_parts(self) -> (Db, Known) {
        (self.db, self.known)
    }

    pub async fn begin(&mut self) -> Result<(), Error> {
        let asked = Instant::now();
        let begun = self.db.begin().await?;
        self.now = begun.now;
        // No node could renew its lease while another process sat on the lock.
        if asked.elapsed() > self.shared.config.lease / 3 {
            self.shared.restart_grace();
        }
        if self.known.keep_if(begun.version) { Ok(()) } else { self.shared.keyring.check(&mut self.db).await }
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        self.flush().await?;
        let Shared { signals, metrics, unanchored, .. } = &*self.shared;
        if !self.news.is_empty() {
            self.db.announce(|| signals.tell(&self.news)).await?;
        }
        self.db.commit().await?;

        for (org, log) in self.known.logs.iter_mut().filter(|(_, log)| log.added > 0) {
            metrics.entries.inc_by(std::mem::take(&mut log.added));
            lock(unanchored).insert(org.clone());
        }
        signals.wake(&self.news);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Error> {
        for log in self.known.logs.values_mut() {
            log.flush(&mut self.db, &self.shared.config.key).await?;
        }
        store::notices::insert(&mut self.db, &std::mem::take(&mut self.notices)).await?;
        store::usage::add(&mut self.db, std::mem::take(&mut self.usage)).await?;
        let runs =
            std::mem::take(&mut self.unsaved).into_iter().map(|(id, stored)| (&self.known.runs[&id], stored));
        store::runs::save(&mut self.db, runs.collect()).await
    }

    pub async fn preload(&mut self, mut ids: Vec<RunId>) -> Result<(), Error> {
        ids.retain(|id| !self.known.runs.contains_key(id));
        ids.sort_unstable();
        ids.dedup();
        let loaded = store::runs::load(&mut self.db, &ids).await?;
        self.known.runs.extend(loaded.into_iter().map(|run| (run.id, run)));
        Ok(())
    }

    pub fn loaded(&self, id: RunId) -> Option<&Run> {
        self.known.runs.get(&id)
    }

    /// A copy of a run that was preloaded or added. Changes to it count once it is [`put`](Self::put).
    pub fn run(&self, id: RunId) -> Result<Run, Error> {
        self.known.runs.get(&id).cloned().ok_or(Error::UnknownRun(id))
    }

    /// Copies of those of the runs that exist.
    pub async fn runs(&mut self, ids: Vec<RunId>) -> Result<Vec<Run>, Error> {
        self.preload(ids.clone()).await?;
        Ok(ids.iter().filter_map(|id| self.known.runs.get(id).cloned()).collect())
    }

    /// If the run was parked and no longer is, this also wakes the ancestors that were parked because of it.
    pub async fn put(&mut self, run: Run) -> Result<&Run, Error> {
        let (id, unparked) = (run.id, !run.is_parked() && self.loaded(run.id).is_some_and(Run::is_parked));
        let mut above = run.parent().filter(|_| unparked);
        self.put_alone(run).await?;
        while let Some(id) = above {
            let Some(mut parent) = self.runs(vec![id]).await?.pop().filter(Run::waits_for_children) else {
                break;
            };
            above = parent.parent();
            parent.wake();
            self.put_alone(parent).await?;
        }
        Ok(&self.known.runs[&id])
    }

    /// For a run of which only the account has changed. That is no new revision, and wakes nobody.
    pub fn put_quietly(&mut self, run: Run) {
        self.unsaved.entry(run.id).or_insert_with(|| Unsaved { stored: Some(Indexed::of(&run)), fed: false });
        self.known.runs.insert(run.id, run);
    }

    async fn put_alone(&mut self, mut run: Run) -> Result<(), Error> {
        let old = self.known.runs.remove(&run.id);
        if old.as_ref().is_some_and(|old| old.phase() != run.phase())
            && let Some(notice) = run.notice()
            && self.namespace(run.namespace()).await?.is_some_and(|found| found.notifies)
        {
            self.notices.push((run.history.next, notice));
        }
        let was_pending = old.as_ref().is_some_and(|old| old.phase() == Phase::Pending);
        let gained = i64::from(run.phase() == Phase::Pending) - i64::from(was_pending);
        if gained != 0 {
            let head = self.log(&run.org).await?.head_mut();
            head.pending = head.pending.saturating_add_signed(gained);
        }
        // Its node should hear of a cancellation, and a namespace at its limit now has room.
        if old.as_ref().is_some_and(|old| old.holder.is_some()) && run.holder.is_none() {
            let limited =
                self.namespace(run.namespace()).await?.is_some_and(|found| found.concurrent_runs.is_some());
            self.news.work |= limited || run.phase() == Phase::Cancelled;
        }
        self.news.work |= run.claimable;
        self.news.feed |= run.object.is_some();
        self.news.add(run.id);
        if run.stop.is_some() {
            self.news.add_stop(run.id);
            run.parent().inspect(|parent| self.news.add(*parent));
        }
        let stored = || Unsaved { stored: old.as_ref().map(Indexed::of), fed: false };
        self.unsaved.entry(run.id).or_insert_with(stored).fed = run.object.is_some();
        run.revision += 1;
        if !run.history.erased {
            run.updated = self.now;
        }
        self.known.runs.insert(run.id, run);
        Ok(())
    }

    /// Changes each of the runs without adding an entry.
    pub async fn update(&mut self, ids: Vec<RunId>, change: impl Fn(&mut Run)) -> Result<(), Error> {
        self.preload(ids.clone()).await?;
        for id in ids {
            let Ok(mut run) = self.run(id) else { continue };
            change(&mut run);
            self.put(run).await?;
        }
        Ok(())
    }

    /// Makes the log if there is none.
    pub async fn log(&mut self, org: &str) -> Result<&mut OpenLog, Error> {
        Ok(match self.known.logs.entry(org.to_owned()) {
            btree_map::Entry::Occupied(open) => open.into_mut(),
            btree_map::Entry::Vacant(closed) => {
                let head = match store::logs::head(&mut self.db, org).await? {
                    Some(head) => head,
                    None => store::logs::create(&mut self.db, org, 0).await?,
                };
                closed.insert(OpenLog::new(head))
            }
        })
    }

    /// Closes the organisation's log, which must have been flushed, and makes another.
    pub async fn start_log(&mut self, org: &str, generation: u32) -> Result<(), Error> {
        let head = store::logs::create(&mut self.db, org, generation).await?;
        self.known.logs.insert(org.to_owned(), OpenLog::new(head));
        Ok(())
    }

    /// Adds an entry under the ledger's own key.
    pub async fn record(&mut self, org: &str, entry: &Entry, record: Record) -> Result<Place, Error> {
        let shared = self.shared.clone();
        Ok(self.log(org).await?.add_own(record, entry.step(), &shared.config.key))
    }

    pub async fn namespace(&mut self, name: &str) -> Result<Option<&Namespace>, Error> {
        if !self.known.namespaces.contains_key(name) {
            self.known
                .namespaces
                .insert(name.to_owned(), store::catalog::namespace(&mut self.db, name).await?);
        }
        Ok(self.known.namespaces[name].as_ref())
    }

    /// To be called when a namespace's row has been written.
    pub fn forget_namespace(&mut self, name: &str) {
        self.known.namespaces.remove(name);
        self.known.policies.remove(name);
    }

    /// The policy with this digest, read from the very entry that a verifier will read it from.
    pub async fn policy(&mut self, namespace: &str, digest: Digest) -> Result<Arc<InForce>, Error> {
        if let Some(cached) = self.known.policies.get(namespace).filter(|cached| cached.digest == digest) {
            return Ok(cached.clone());
        }
        self.flush().await?;
        let stored = store::entries::policy(&mut self.db, digest).await?;
        // If that entry was damaged, its namespace clears nothing and the others go on.
        let rules = match stored.and_then(|stored| stored.open().ok()).map(|logged| logged.entry.event) {
            Some(Event::Policy { rules, .. }) => rules,
            _ => None,
        };
        let policy = Arc::new(InForce { digest, rules });
        self.known.policies.insert(namespace.to_owned(), policy.clone());
        Ok(policy)
    }
}
