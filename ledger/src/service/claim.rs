//! Handing runs to nodes.

use std::collections::HashSet;

use super::Ledger;
use super::signals::Waiter;
use super::transaction::Transaction;
use crate::api::{Claim, ClaimRequest, Enrolment, Lease, MAX_PAGE};
use crate::run::Run;
use crate::store::entries::{self, StoredEntry};
use crate::store::nodes::Node;
use crate::store::runs;
use crate::{Entry, Error, Event, PublicKey, Record, RunId};

impl Ledger {
    pub(super) async fn claim(&self, node: PublicKey, request: ClaimRequest) -> Result<Vec<Claim>, Error> {
        let ClaimRequest { max, holding, only, wait } = request;
        let mut waiter = Waiter::new(&self.shared.signals.work, wait);
        // What the node said that it holds is out of date by the second try.
        let mut holding = Some(holding.into_iter().collect());
        loop {
            let (holding, max) = (holding.take(), max.min(MAX_PAGE));
            let claim =
                self.write(Vec::from_iter(only), move |tx| Box::pin(tx.claim(node, holding, only, max)));
            let claims = claim.await?;
            if !claims.is_empty() {
                return self.with_journals(claims).await;
            }
            if !waiter.again().await {
                return Ok(claims);
            }
        }
    }

    async fn with_journals(&self, mut claims: Vec<Claim>) -> Result<Vec<Claim>, Error> {
        self.shared.metrics.claims.inc_by(claims.len() as u64);
        let runs: Vec<_> = claims.iter().map(|claim| claim.lease.run).collect();
        let mut journals = entries::journals(&mut *self.shared.store.reader().await?, &runs).await?;
        for claim in &mut claims {
            let stored = journals.remove(&claim.lease.run).unwrap_or_default().into_iter();
            let intact = stored.take(claim.next as usize).take_while(StoredEntry::is_intact);
            claim.journal = intact.map(|stored| stored.record).collect();
        }
        Ok(claims)
    }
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
            Some(run) => self.choose_one(run, &node.enrolment.pool).await?,
            None => self.choose_fairly(&node.enrolment.pool, max).await?,
        };
        let mut claims = Vec::with_capacity(chosen.len());
        let mut runs = self.runs(chosen).await?;
        runs.retain(|run| self.shared.check_writable(&run.org).is_ok());
        for mut run in runs {
            self.introduce(&mut node, &run.org).await?;
            let lease = run.claim(key);
            let (org, namespace) = (run.org.clone(), run.namespace().to_owned());
            claims.push(Claim { lease, org, namespace, next: run.history.next, journal: Vec::new() });
            self.put(run).await?;
        }
        // A claim that finds nothing writes nothing, so an idle node costs no disk.
        if lapsed || !claims.is_empty() {
            self.renew(node).await?;
        }
        Ok(claims)
    }

    async fn choose_one(&mut self, id: RunId, pool: &str) -> Result<Vec<RunId>, Error> {
        let Ok(run) = self.run(id) else { return Ok(Vec::new()) };
        let served = self.namespace(run.namespace()).await?.is_some_and(|found| found.is_served_by(pool));
        Ok(if run.claimable && served { vec![id] } else { Vec::new() })
    }

    /// Organisations take turns, within a claim and from one claim to the next. Each gives its oldest runs.
    async fn choose_fairly(&mut self, pool: &str, max: u32) -> Result<Vec<RunId>, Error> {
        let mut busy = runs::namespaces_with_work(&mut self.db, pool).await?;
        busy.retain(|(org, _)| self.shared.check_writable(org).is_ok());
        let Some((last_org, _)) = busy.last() else { return Ok(Vec::new()) };
        let last_turn = self.log(last_org).await?.head().turn;

        let mut queues = Vec::new();
        for namespaces in busy.chunk_by(|a, b| a.0 == b.0).take(max as usize) {
            let mut queue = Vec::new();
            for (_, namespace) in namespaces.iter().take(max as usize) {
                queue.extend(runs::claimable(&mut self.db, namespace, max).await?);
            }
            queue.sort_unstable();
            queues.push((&namespaces[0].0, queue));
        }
        let chosen = take_turns(&queues, max as usize);
        for (turn, (org, _)) in (last_turn + 1..).zip(&chosen) {
            self.log(org).await?.head_mut().turn = turn;
        }
        Ok(chosen.into_iter().map(|(_, run)| run).collect())
    }

    /// Writes the node's `enrolled` entry before it can have a lease in this log.
    async fn introduce(&mut self, node: &mut Node, org: &str) -> Result<(), Error> {
        if !node.logs.contains(org) {
            let Enrolment { node: name, key, pool, identity, .. } = node.enrolment.clone();
            let entry = Entry::new(Event::Enrolled { node: name, key, pool, identity });
            self.record(org, &entry, Record::new(entry.clone(), None)?).await?;
            node.logs.insert(org.to_owned());
        }
        Ok(())
    }
}

/// The first of each queue, then the second of each, and so on.
fn take_turns<Owner: Copy>(queues: &[(Owner, Vec<RunId>)], max: usize) -> Vec<(Owner, RunId)> {
    let round =
        |index| queues.iter().filter_map(move |(owner, queue)| Some((*owner, *queue.get::<usize>(index)?)));
    (0..max).flat_map(round).take(max).collect()
}
