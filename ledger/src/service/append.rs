//! A node's batch, from its signature to its receipt.

use std::collections::HashSet;

use super::Ledger;
use super::admit::{Sender, Staged};
use super::leases::MAX_NAME_BYTES;
use super::transaction::Transaction;
use crate::entry::{MAX_ENTRY_BYTES, MAX_PAYLOAD_BYTES};
use crate::store::entries::StoredEntry;
use crate::{
    Batch, Digest, Entry, Error, Event, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, PublicKey, Receipt, Record,
    RunId, StepId, store,
};

/// Room for the name of any Kubernetes object, with its kind.
const MAX_OBJECT_NAME_BYTES: usize = 320;
/// The ledger repeats a child's label in an entry of its own, which must fit too.
const MAX_SPAWNED_BYTES: usize = MAX_ENTRY_BYTES / 2;

/// A batch whose bytes are known to be well formed and signed by `node`.
struct Checked {
    batch: Batch,
    node: PublicKey,
    entries: Vec<(StepId, Entry)>,
    leaves: Vec<Digest>,
}

impl Checked {
    fn ids(&self) -> impl Iterator<Item = RunId> {
        self.entries.iter().map(|(step, _)| step.run)
    }
}

impl Ledger {
    pub(super) async fn append(&self, node: PublicKey, batch: Batch) -> Result<Receipt, Error> {
        let checked = check(batch, node)?;
        let children = checked.entries.iter().filter_map(|(_, entry)| match &entry.event {
            Event::Spawned(spawn) => Some(spawn.child),
            Event::Joined { child, .. } | Event::Abandoned { child } => Some(*child),
            _ => None,
        });
        let runs = checked.ids().filter(|id| !id.is_call()).chain(children).collect();
        let result = self.write(runs, |transaction| Box::pin(transaction.append(checked))).await;
        if let Err(Error::Refused(refusals)) = &result {
            refusals.iter().for_each(|refusal| self.shared.metrics.count_refusal(refusal.cause));
        }
        result
    }
}

/// Everything that needs no state, so that it takes none of the writer's time.
fn check(mut batch: Batch, node: PublicKey) -> Result<Checked, Error> {
    if !(1..=MAX_BATCH_ENTRIES).contains(&batch.records.len()) {
        return Err(Error::Invalid(format!("a batch must have from 1 to {MAX_BATCH_ENTRIES} entries")));
    }
    Error::check_size("a batch", batch.records.iter().map(Record::size).sum(), MAX_BATCH_BYTES)?;
    let leaves = batch
        .leaves_signed_by(node)
        .ok_or_else(|| Error::Invalid("the batch is not signed by the key that the node enrolled".into()))?;
    let entries = batch.records.iter().map(check_record).collect::<Result<_, _>>()?;
    Ok(Checked { batch, node, entries, leaves })
}

fn check_record(record: &Record) -> Result<(StepId, Entry), Error> {
    Error::check_size("an entry", record.body.len(), MAX_ENTRY_BYTES)?;
    Error::check_size("a payload", record.size() - record.body.len(), MAX_PAYLOAD_BYTES)?;
    if record.body.contains('\n') {
        return Err(Error::Invalid("an entry must be one line".into()));
    }
    let entry = record.entry()?;
    if entry.payload.is_some() && record.payload.is_none() {
        return Err(Error::Invalid("an entry came without its payload".into()));
    }
    check_names(&entry.event, record)?;
    let step = entry.step().ok_or_else(|| Error::Invalid("a node may only write entries of a run".into()))?;
    Ok((step, entry))
}

/// What is copied into a run's row or an index must be short.
fn check_names(event: &Event, record: &Record) -> Result<(), Error> {
    match event {
        Event::Stopped(stop) => {
            let longest = stop.awaits.iter().map(String::len).max().unwrap_or(0);
            Error::check_size("the name of an awaited substrate", longest, MAX_NAME_BYTES)
        }
        Event::Spawned(spawn) => {
            Error::check_size("a `spawned` entry", record.body.len(), MAX_SPAWNED_BYTES)?;
            Error::check_size(
                "a child's name",
                spawn.target.as_ref().map_or(0, String::len),
                MAX_OBJECT_NAME_BYTES,
            )
        }
        Event::Progress { step, .. } => {
            Error::check_size("a step's name", step.name.len(), MAX_OBJECT_NAME_BYTES)
        }
        Event::Served(served) => {
            Error::check_size("the caller's name", served.by.len(), MAX_NAME_BYTES)?;
            Error::check_size("a substrate's name", served.substrate.len(), MAX_OBJECT_NAME_BYTES)
        }
        _ => Ok(()),
    }
}

impl Transaction {
    async fn append(&mut self, checked: Checked) -> Result<Receipt, Error> {
        self.shared.check_writable(&checked.batch.org)?;
        let signature = checked.batch.signature;
        let staged = match self.stage(&checked).await {
            Ok(staged) => staged,
            // A batch that is sent again is always out of sequence, so only a refused one can be a repeat.
            Err(refused @ (Error::Refused(_) | Error::UnknownNode)) => {
                let first = self.already_stored(&checked).await?.ok_or(refused)?;
                return Ok(Receipt { first, batch: signature });
            }
            Err(error) => return Err(error),
        };
        // A node needs no claim to serve the gateway, so the log may not know its key yet.
        if !staged.calls.is_empty() {
            let mut node = self.node(checked.node).await?;
            if self.introduce(&mut node, &checked.batch.org).await? {
                self.save_node(node).await?;
            } else {
                self.keep_node(node);
            }
        }
        self.take(staged, &checked).await?;

        let Checked { batch, node, entries, leaves } = checked;
        let payloads: Vec<_> = batch.records.iter().map(|record| record.payload.clone()).collect();
        let steps = entries.iter().map(|(step, _)| *step);
        let rows = batch
            .records
            .into_iter()
            .zip(steps)
            .zip(leaves)
            .map(|((record, step), leaf)| (record, step, leaf));
        let shared = self.shared.clone();
        let first = self.log(&batch.org).await?.add_batch(rows, (node, signature), &shared.config.key);
        for (entry, payload) in entries.into_iter().zip(payloads) {
            self.carry_out(entry, payload).await?;
        }
        Ok(Receipt { first, batch: signature })
    }

    /// What the batch would change.
    async fn stage(&mut self, checked: &Checked) -> Result<Staged, Error> {
        let calls: Vec<_> = checked.ids().filter(|id| id.is_call()).collect();
        let node = self.node(checked.node).await?;
        let pool = node.enrolment.pool.clone();
        self.keep_node(node);
        self.calls.extend(store::entries::of_calls(&mut self.db, &calls).await?);
        let ancestors = checked.ids().filter_map(|id| self.loaded(id)).flat_map(|run| &run.history.ancestors);
        let ancestors = ancestors.copied().collect();
        self.preload(ancestors).await?;

        let (from, mut staged) =
            (Sender { key: checked.node, pool: &pool, org: &checked.batch.org }, Staged::default());
        for (entry, record) in checked.entries.iter().zip(&checked.batch.records) {
            self.admit(entry, record.size(), &from, &mut staged).await?;
        }
        if staged.refusals.is_empty() {
            Ok(staged)
        } else {
            Err(Error::Refused(staged.refusals.into_values().collect()))
        }
    }

    async fn take(&mut self, staged: Staged, checked: &Checked) -> Result<(), Error> {
        let writers: HashSet<_> = checked.ids().filter(|id| !id.is_call()).collect();
        for (id, run) in staged.runs {
            if writers.contains(&id) {
                self.put(run).await?;
            } else {
                self.put_quietly(run);
            }
        }
        if let Some(quotas) = staged.quotas {
            self.log(&checked.batch.org).await?.head_mut().quotas = quotas;
        }
        staged.usage.into_iter().for_each(|(key, amount)| self.usage.add(key, amount));
        self.calls.extend(staged.calls);
        Ok(())
    }

    /// The position of the batch, if the log has exactly these entries one after another.
    async fn already_stored(&mut self, checked: &Checked) -> Result<Option<u64>, Error> {
        self.flush().await?;
        let StepId { run, seq } = checked.entries[0].0;
        let found = store::entries::of_run(&mut self.db, run, seq..seq.saturating_add(1), false).await?.pop();
        let Some(StoredEntry { log, position: first, .. }) = found else { return Ok(None) };
        let stored =
            store::logs::leaves(&mut self.db, log, first..first + checked.leaves.len() as u64).await?;
        Ok((stored == checked.leaves).then_some(first))
    }
}
