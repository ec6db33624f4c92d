//! A node's batch, from its signature to its receipt.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};

use super::Ledger;
use super::leases::MAX_NAME_BYTES;
use super::transaction::Transaction;
use crate::api::{Cause, Refusal};
use crate::entry::{MAX_ENTRY_BYTES, MAX_PAYLOAD_BYTES};
use crate::history::require;
use crate::run::Run;
use crate::store::entries::StoredEntry;
use crate::{
    Batch, Digest, Entry, Error, Event, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, PublicKey, Receipt, Record,
    RunId, StepId, batch, store,
};

/// A batch whose bytes are known to be well formed and signed by `node`.
struct Checked {
    batch: Batch,
    node: PublicKey,
    entries: Vec<(StepId, Entry)>,
    leaves: Vec<Digest>,
}

impl Ledger {
    pub(super) async fn append(&self, node: PublicKey, batch: Batch) -> Result<Receipt, Error> {
        let checked = check(batch, node)?;
        let runs = checked.entries.iter().map(|(step, _)| step.run).collect();
        let result = self.write(runs, |transaction| Box::pin(transaction.append(checked))).await;
        if let Err(Error::Refused(refusals)) = &result {
            refusals.iter().for_each(|refusal| self.shared.metrics.count_refusal(refusal.cause));
        }
        result
    }
}

/// Everything that needs no state, so that it takes none of the writer's time.
fn check(batch: Batch, node: PublicKey) -> Result<Checked, Error> {
    if !(1..=MAX_BATCH_ENTRIES).contains(&batch.records.len()) {
        return Err(Error::Invalid(format!("a batch must have from 1 to {MAX_BATCH_ENTRIES} entries")));
    }
    Error::check_size("a batch", batch.records.iter().map(Record::size).sum(), MAX_BATCH_BYTES)?;
    let leaves: Vec<_> = batch.records.iter().map(Record::leaf).collect();
    if !node.verifies(&batch::signed_message(&batch.org, &leaves), &batch.signature) {
        return Err(Error::Invalid("the batch is not signed by the key that the node enrolled".into()));
    }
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
    if let Event::Stopped(stop) = &entry.event {
        let longest = stop.awaits.iter().map(String::len).max().unwrap_or(0);
        Error::check_size("the name of an awaited substrate", longest, MAX_NAME_BYTES)?;
    }
    let step = entry.step().ok_or_else(|| Error::Invalid("a node may only write entries of a run".into()))?;
    Ok((step, entry))
}

impl Transaction {
    async fn append(&mut self, checked: Checked) -> Result<Receipt, Error> {
        self.shared.check_writable(&checked.batch.org)?;
        let signature = checked.batch.signature;
        let runs = match self.admit(&checked).await {
            Ok(runs) => runs,
            // A batch that is sent again is always out of sequence, so only a refused one can be a repeat.
            Err(refused @ (Error::Refused(_) | Error::UnknownNode)) => {
                let first = self.already_stored(&checked).await?.ok_or(refused)?;
                return Ok(Receipt { first, batch: signature });
            }
            Err(error) => return Err(error),
        };
        for run in runs {
            self.put(run).await?;
        }
        let Checked { batch, node, entries, leaves } = checked;
        let steps = entries.iter().map(|(step, _)| *step);
        let rows = batch
            .records
            .into_iter()
            .zip(steps)
            .zip(leaves)
            .map(|((record, step), leaf)| (record, step, leaf));
        let shared = self.shared.clone();
        let first = self.log(&batch.org).await?.add_batch(rows, (node, signature), &shared.config.key);
        Ok(Receipt { first, batch: signature })
    }

    /// The batch's runs as they would be after it.
    async fn admit(&mut self, checked: &Checked) -> Result<Vec<Run>, Error> {
        let pool = store::nodes::pool(&mut self.db, checked.node).await?;
        let mut staged = BTreeMap::<RunId, Result<Run, Refusal>>::new();
        for ((step, entry), record) in checked.entries.iter().zip(&checked.batch.records) {
            let refuse = |cause| Refusal { run: step.run, seq: step.seq, cause };
            let slot = match staged.entry(step.run) {
                Occupied(slot) => slot.into_mut(),
                Vacant(slot) => slot.insert(self.run(step.run).map_err(|_| refuse(Cause::LeaseLost))),
            };
            if let Ok(run) = slot {
                run.bytes += record.size() as u64;
                if let Err(cause) = self.admit_entry(run, entry, checked, &pool).await? {
                    *slot = Err(refuse(cause));
                }
            }
        }
        let refusals: Vec<_> = staged.values().filter_map(|slot| slot.as_ref().err().cloned()).collect();
        if refusals.is_empty() {
            Ok(staged.into_values().flatten().collect())
        } else {
            Err(Error::Refused(refusals))
        }
    }

    async fn admit_entry(
        &mut self,
        run: &mut Run,
        entry: &Entry,
        from: &Checked,
        pool: &str,
    ) -> Result<Result<(), Cause>, Error> {
        let held =
            run.check_lease(entry, from.node).and(require(run.org == from.batch.org, Cause::WrongNamespace));
        if held.is_err() {
            return Ok(held);
        }
        // A node that has lost the namespace may still say what came of a step, and may still stop the run.
        if entry.event.policy().is_none() {
            return Ok(run.follow(entry, None));
        }
        let namespace = self.namespace(run.namespace()).await?.filter(|found| found.org == run.org);
        let Some(digest) = namespace.filter(|found| found.is_served_by(pool)).map(|found| found.policy)
        else {
            return Ok(Err(Cause::WrongPool));
        };
        let policy = self.policy(run.namespace(), digest).await?;
        Ok(run.follow(entry, Some(&policy)))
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
