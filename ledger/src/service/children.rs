//! What a run's entries do to its children, and what a node learns of them.

use std::collections::VecDeque;

use aedile_crds::Phase;

use super::Ledger;
use super::transaction::Transaction;
use crate::api::{Cause, Children, ChildrenRequest, Outcome, Refusal};
use crate::entry::{MAX_OPEN_CHILDREN, Origin, Spawn, Stop};
use crate::run::Run;
use crate::store::{entries, runs};
use crate::{Entry, Error, Event, Payload, PublicKey, Reason, Record, RunId, StepId};

/// The cause in the label of a child's outcome.
const CHILD: &str = "child";
/// A reply takes no further outcome once their journals come to this.
const REPLY_BYTES: u64 = 16 << 20;

impl Ledger {
    pub(super) async fn children(
        &self,
        node: PublicKey,
        request: ChildrenRequest,
    ) -> Result<Children, Error> {
        let ChildrenRequest { parent, children: mut ids, wait } = request;
        if ids.len() > MAX_OPEN_CHILDREN {
            return Err(Error::Invalid(Cause::TooManyChildren.to_string()));
        }
        let mut waiter = self.shared.signals.for_run(parent, wait);
        ids.sort_unstable();
        ids.dedup();
        loop {
            let mut stopped =
                runs::with_stopped(&mut self.shared.store.reader().await?, parent, &ids).await?;
            let held = stopped.iter().find(|run| run.id == parent && run.holder == Some(node));
            let lost = || Error::Refused(vec![Refusal { run: parent, seq: 0, cause: Cause::LeaseLost }]);
            let spent = held.ok_or_else(lost)?.history.account.spent;
            stopped.retain(|run| run.parent() == Some(parent));
            let parked = most_in_need(&stopped).filter(|_| stopped.len() == ids.len()).map(Run::phase);
            stopped.retain(|run| run.phase().is_finished());
            if !stopped.is_empty() || parked.is_some() || !waiter.again().await {
                return Ok(Children { ended: self.outcomes(stopped).await?, parked, spent });
            }
        }
    }

    async fn outcomes(&self, mut ended: Vec<Run>) -> Result<Vec<Outcome>, Error> {
        ended.sort_unstable_by_key(|run| run.id);
        let mut bytes = 0;
        ended.retain(|run| {
            let fits = bytes < REPLY_BYTES;
            bytes += run.bytes;
            fits
        });
        let details: Vec<_> = ended.iter().filter_map(Run::detail).collect();
        let mut payloads = entries::payloads_of(&mut self.shared.store.reader().await?, &details).await?;
        let outcome = |run: Run| Outcome {
            child: run.id,
            phase: run.phase(),
            reason: run.reason(),
            label: run.history.outcome().label(CHILD),
            text: payloads.remove(&run.id).and_then(|payload| payload.text()),
        };
        Ok(ended.into_iter().map(outcome).collect())
    }
}

/// If all of the runs are parked, the one that gives their parent its phase.
fn most_in_need(runs: &[Run]) -> Option<&Run> {
    let urgency =
        |run: &&Run| [Phase::Waiting, Phase::Held, Phase::Queued].iter().position(|it| *it == run.phase());
    runs.iter().min_by_key(urgency).filter(|_| runs.iter().all(Run::is_parked))
}

impl Transaction {
    /// Does what follows from an entry that a node has appended.
    pub(super) async fn carry_out(
        &mut self,
        (step, entry): (StepId, Entry),
        payload: Option<Payload>,
    ) -> Result<(), Error> {
        match entry.event {
            Event::Spawned(spawn) => self.start_child(step, *spawn, payload).await,
            Event::Abandoned { child } => self.cancel(vec![child], Some(Reason::Abandoned), None).await,
            Event::Stopped(stop) if stop.phase.is_finished() => {
                let children = self.loaded(step.run).map(|run| Vec::from_iter(run.history.children.clone()));
                self.cancel(children.unwrap_or_default(), Some(Reason::ParentEnded), None).await
            }
            Event::Stopped(Stop { reason: Some(Reason::Children), .. }) => self.park_parent(step.run).await,
            _ => Ok(()),
        }
    }

    async fn start_child(
        &mut self,
        parent: StepId,
        spawn: Spawn,
        payload: Option<Payload>,
    ) -> Result<(), Error> {
        let of = self.loaded(parent.run).ok_or(Error::UnknownRun(parent.run))?;
        let origin = Origin { label: spawn.label, parent: Some(parent), continues: None };
        let agent = spawn.target.unwrap_or_else(|| of.agent.clone());
        let event =
            Event::Submitted { agent, by: of.by.clone(), class: None, origin: Some(Box::new(origin)) };
        let entry = Entry::by_ledger(of.namespace(), StepId { run: spawn.child, seq: 0 }, event);
        let run = Run::submitted(&entry, &of.org, of.history.lineage(parent.run))?;
        self.put_with(run, &entry, Record::new(entry.clone(), payload)?).await.map(drop)
    }

    /// A child may have gone on or ended since the parent's node last looked.
    async fn park_parent(&mut self, id: RunId) -> Result<(), Error> {
        let mut parent = self.run(id)?;
        if parent.waits_for_children() {
            let children = self.runs(Vec::from_iter(parent.history.children.clone())).await?;
            match most_in_need(&children) {
                Some(child) => parent.child_reason = child.reason(),
                None => parent.wake(),
            }
            self.put(parent).await?;
        }
        Ok(())
    }

    /// Cancels those of the runs that have not ended, and then their descendants.
    pub(super) async fn cancel(
        &mut self,
        ids: Vec<RunId>,
        reason: Option<Reason>,
        by: Option<String>,
    ) -> Result<(), Error> {
        let mut rounds = VecDeque::from([(ids, reason)]);
        while let Some((ids, reason)) = rounds.pop_front() {
            self.preload(ids.clone()).await?;
            for id in ids {
                let Some(run) = self.run(id).ok().filter(|run| !run.phase().is_finished()) else { continue };
                rounds.push_back((Vec::from_iter(run.history.children.clone()), Some(Reason::ParentEnded)));
                let stop = Stop { reason, by: by.clone(), ..Stop::new(Phase::Cancelled, run.history.class) };
                self.intervene(run, Event::Stopped(stop), None).await?;
            }
        }
        Ok(())
    }
}
