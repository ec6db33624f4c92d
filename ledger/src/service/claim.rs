//! Handing runs to nodes.

use std::collections::HashSet;

use aedile_crds::Phase;

use super::Ledger;
use super::transaction::Transaction;
use crate::api::{Claim, ClaimRequest, Enrolment, Lease, MAX_PAGE};
use crate::run::Run;
use crate::store::entries::{self, StoredEntry};
use crate::store::nodes::Node;
use crate::store::runs;
use crate::{Entry, Error, Event, PublicKey, Record, RunId};

/// A claim takes no further run once their journals come to this. One run is handed out whatever its size.
const REPLY_BYTES: u64 = 16 << 20;

impl Ledger {
    pub(super) async fn claim(&self, node: PublicKey, request: ClaimRequest) -> Result<Vec<Claim>, Error> {
        let ClaimRequest { max, holding, only, wait } = request;
        let mut waiter = self.shared.signals.for_work(wait);
        let mut watched: HashSet<_> = holding.into_iter().collect();
        // What the node said that it holds is out of date by the second try.
        let mut holding = Some(watched.clone());
        loop {
            let (is_first, holding, max) = (holding.is_some(), holding.take(), max.min(MAX_PAGE));
            let claim =
                self.write(Vec::from_iter(only), move |tx| Box::pin(tx.claim(node, holding, only, max)));
            let claims = claim.await?;
            if !claims.is_empty() {
                return self.with_journals(claims).await;
            }
            // A loss from before the call is not news, or a node that keeps naming it would never wait.
            if (self.has_lost_any(node, &mut watched).await? && !is_first) || !waiter.again().await {
                return Ok(claims);
            }
        }
    }

    /// Forgets the leases that have ended, and says whether one did so other than by the node's own stop.
    async fn has_lost_any(&self, node: PublicKey, watched: &mut HashSet<Lease>) -> Result<bool, Error> {
        if watched.is_empty() {
            return Ok(false);
        }
        let mut db = self.shared.store.reader().await?;
        let held: HashSet<_> =
            runs::held_by(&mut db, node).await?.into_iter().map(|(lease, _)| lease).collect();
        let ended: Vec<_> =
            watched.extract_if(|lease| !held.contains(lease)).map(|lease| lease.run).collect();
        let ended = runs::load(&mut db, &ended).await?;
        Ok(ended.iter().any(|run| run.phase() == Phase::Cancelled || run.holder.is_some()))
    }

    async fn with_journals(&self, mut claims: Vec<Claim>) -> Result<Vec<Claim>, Error> {
        self.shared.metrics.claims.inc_by(claims.len() as u64);
        let runs: Vec<_> = claims.iter().map(|claim| claim.lease.run).collect();
        let mut journals = entries::journals(&mut self.shared.store.reader().await?, &runs).await?;
        for claim in &mut claims {
            let stored = journals.remove(&claim.lease.run).unwrap_or_default().into_iter();
            let intact = stored.take(claim.next as usize).take_while(StoredEntry::is_intact);
            claim.journal = intact.map(|stored| stored.record).collect();
        }
        Ok(claims)
    }
}

/// What a namespace's `concurrent_runs` leaves.
struct Room {
    free: usize,
    /// Their holders may yet come back, so these count as held, and taking one over needs no room.
    lapsed: HashSet<RunId>,
}

impl Transaction {
    async fn claim(
        &mut self,
        key: PublicKey,
        holding: Option<HashSet<Lease>>,
        only: Option<RunId>,
        max: u32,
    ) -> Result<Vec<Claim>, Error> {
        let mut node = self.node(key).await?;
        let lapsed = node.expires <= self.now;
        if holding.is_some() || lapsed {
            let held = self.keep_runs(key).await?;
            let dropped = holding.iter().flat_map(|holding| held.difference(holding));
            self.update(dropped.map(|lease| lease.run).collect(), Run::release).await?;
        }
        self.flush().await?;
        let orphans = runs::lapsed(&mut self.db, self.shared.lapse_time(self.now), key).await?;
        self.update(orphans, |run| run.claimable = true).await?;
        self.flush().await?;

        let chosen = match only {
            _ if max == 0 => Vec::new(),
            Some(run) => self.choose_relatives(run, &node.enrolment.pool, max).await?,
            None => self.choose_fairly(&node.enrolment.pool, max).await?,
        };
        let mut claims = Vec::with_capacity(chosen.len());
        let mut runs = self.runs(chosen).await?;
        runs.retain(|run| self.shared.check_writable(&run.org).is_ok());
        let (mut bytes, mut introduced) = (0, false);
        for mut run in runs {
            bytes += run.bytes;
            if bytes > REPLY_BYTES && !claims.is_empty() {
                break;
            }
            introduced |= self.introduce(&mut node, &run.org).await?;
            let lease = run.claim(key);
            let (org, namespace) = (run.org.clone(), run.namespace().to_owned());
            claims.push(Claim { lease, org, namespace, next: run.history.next, journal: Vec::new() });
            self.put(run).await?;
        }
        // A claim that finds nothing writes nothing, so an idle node costs no disk.
        if lapsed || introduced || !(claims.is_empty() || self.is_fresh(&node)) {
            self.renew(node).await?;
        } else {
            self.keep_node(node);
        }
        Ok(claims)
    }

    async fn choose_relatives(&mut self, id: RunId, pool: &str, max: u32) -> Result<Vec<RunId>, Error> {
        let Ok(run) = self.run(id) else { return Ok(Vec::new()) };
        if !self.namespace(run.namespace()).await?.is_some_and(|found| found.is_served_by(pool)) {
            return Ok(Vec::new());
        }
        let offered = self.offered(run.namespace(), Some(run.root()), max).await?;
        let relatives = self.runs(offered).await?.into_iter().filter(|offered| offered.root() == run.root());
        Ok(relatives.map(|relative| relative.id).take(max as usize).collect())
    }

    /// `None` for a namespace with no limit.
    async fn room(&mut self, namespace: &str) -> Result<Option<Room>, Error> {
        let Some(limit) = self.namespace(namespace).await?.and_then(|found| found.concurrent_runs) else {
            return Ok(None);
        };
        let active = runs::active(&mut self.db, namespace).await?;
        let lapsed = active.iter().filter(|(_, claimable)| *claimable).map(|(run, _)| *run).collect();
        Ok(Some(Room { free: (limit as usize).saturating_sub(active.len()), lapsed }))
    }

    /// What the namespace may start of its oldest `max` runs, or those of `root`, and under a limit every run to take over.
    async fn offered(&mut self, namespace: &str, root: Option<RunId>, max: u32) -> Result<Vec<RunId>, Error> {
        let Some(Room { free, lapsed }) = self.room(namespace).await? else {
            return runs::claimable(&mut self.db, namespace, root, max).await;
        };
        let free = free.min(max as usize);
        let mut offered =
            runs::claimable(&mut self.db, namespace, root, (free + lapsed.len()) as u32).await?;
        offered.retain(|run| !lapsed.contains(run));
        offered.truncate(free);
        offered.extend(lapsed);
        Ok(offered)
    }

    /// Organisations take turns, within a claim and from one claim to the next. Each gives its oldest runs.
    async fn choose_fairly(&mut self, pool: &str, max: u32) -> Result<Vec<RunId>, Error> {
        let mut busy = runs::namespaces_with_work(&mut self.db, pool).await?;
        busy.retain(|(org, _)| self.shared.check_writable(org).is_ok());
        let Some((last_org, _)) = busy.last() else { return Ok(Vec::new()) };
        let last_turn = self.log(last_org).await?.head().turn;

        let mut queues = Vec::new();
        for namespaces in busy.chunk_by(|a, b| a.0 == b.0) {
            let (mut queue, mut offering) = (Vec::new(), 0);
            for (_, namespace) in namespaces {
                let offered = self.offered(namespace, None, max).await?;
                offering += u32::from(!offered.is_empty());
                queue.extend(offered);
                if offering == max {
                    break;
                }
            }
            queue.sort_unstable();
            queues.extend((offering > 0).then_some((&namespaces[0].0, queue)));
            if queues.len() == max as usize {
                break;
            }
        }
        let chosen = take_turns(&queues, max as usize);
        for (turn, (org, _)) in (last_turn + 1..).zip(&chosen) {
            self.log(org).await?.head_mut().turn = turn;
        }
        Ok(chosen.into_iter().map(|(_, run)| run).collect())
    }

    /// Writes the node's `enrolled` entry before it can write in this log, and says whether it had none.
    pub(super) async fn introduce(&mut self, node: &mut Node, org: &str) -> Result<bool, Error> {
        let is_new = node.logs.insert(self.log(org).await?.head().id);
        if is_new {
            let Enrolment { node: name, key, pool, identity, .. } = node.enrolment.clone();
            let entry = Entry::new(Event::Enrolled { node: name, key, pool, identity });
            self.record(org, &entry, Record::new(entry.clone(), None)?).await?;
        }
        Ok(is_new)
    }
}

/// The first of each queue, then the second of each, and so on.
fn take_turns<Owner: Copy>(queues: &[(Owner, Vec<RunId>)], max: usize) -> Vec<(Owner, RunId)> {
    let round =
        |index| queues.iter().filter_map(move |(owner, queue)| Some((*owner, *queue.get::<usize>(index)?)));
    (0..max).flat_map(round).take(max).collect()
}
