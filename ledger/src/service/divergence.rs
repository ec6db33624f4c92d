//! Telling whether a log extends its anchored checkpoint, and starting afresh when it does not.

use super::Ledger;
use super::transaction::Transaction;
use crate::api::Recovered;
use crate::chain::KeyChain;
use crate::entry::Recovery;
use crate::merkle::{self, Frontier};
use crate::store::logs::{self, Head};
use crate::store::{Db, entries, runs};
use crate::{Checkpoint, Entry, Error, Event, Reason, Record, RunId};

/// Whether the organisation's present log may go on from its anchored checkpoint.
pub(super) async fn is_sound(
    db: &mut Db,
    chain: &KeyChain,
    head: Option<&Head>,
    anchored: Option<&Checkpoint>,
) -> Result<bool, Error> {
    let Some(anchored) = anchored else { return Ok(true) };
    let Some(head) = head else { return Ok(false) };
    if anchored.origin() == chain.origin(&head.org, head.generation) {
        return extends(db, head, anchored).await;
    }
    // A recovery is committed before it is anchored.
    let first = entries::of_log(db, head.id, 0..1, None, 1).await?.pop().and_then(|first| first.open().ok());
    Ok(head.generation > anchored.generation()
        && matches!(
            first.map(|first| first.entry.event),
            Some(Event::Recovered(recovery)) if !anchored.is_after(&recovery.lost)
        ))
}

/// Rebuilds the old tree and then the head's from the same stored subtrees. Both roots can come out right
/// only if the one is a prefix of the other.
async fn extends(db: &mut Db, head: &Head, old: &Checkpoint) -> Result<bool, Error> {
    if head.tree.size() <= old.size() {
        return Ok((head.tree.size(), head.tree.root()) == (old.size(), old.root()));
    }
    let mut tree = Frontier::default();
    for (size, root) in [(old.size(), old.root()), (head.tree.size(), head.tree.root())] {
        for subtree in merkle::cover(tree.size()..size) {
            let Some(stored) = logs::subtree_root(db, head.id, subtree).await? else { return Ok(false) };
            tree.push_subtree(subtree.level, stored, |_, _| {});
        }
        if tree.root() != root {
            return Ok(false);
        }
    }
    Ok(true)
}

fn nothing_to_recover(org: &str) -> Error {
    Error::Invalid(format!("the log of {org:?} extends its last checkpoint, so there is nothing to recover"))
}

impl Ledger {
    pub(super) async fn start_afresh(&self, org: &str, by: String) -> Result<Recovered, Error> {
        let Some(lost) = self.shared.anchored().await?.remove(org) else {
            self.shared.head(org).await?;
            return Err(nothing_to_recover(org));
        };
        let name = org.to_owned();
        let (recovery, cancelled) = self.write(Vec::new(), |tx| Box::pin(tx.recover(name, by, lost))).await?;
        let checkpoint = self.shared.checkpoint(org).await?;
        Ok(Recovered { checkpoint, lost: recovery.lost, kept: recovery.kept, cancelled })
    }
}

impl Transaction {
    async fn recover(
        &mut self,
        org: String,
        by: String,
        lost: Checkpoint,
    ) -> Result<(Recovery, Vec<RunId>), Error> {
        self.flush().await?;
        let old = logs::head(&mut self.db, &org).await?;
        if is_sound(&mut self.db, &self.shared.keyring.chain, old.as_ref(), Some(&lost)).await? {
            return Err(nothing_to_recover(&org));
        }
        let generation = old.as_ref().map_or(0, |old| old.generation).max(lost.generation());
        self.start_log(&org, generation.saturating_add(1)).await?;
        let recovery = Recovery { by, lost, kept: old.map(|old| self.shared.sign(&old)) };
        let entry = Entry::new(Event::Recovered(Box::new(recovery.clone())));
        self.record(&org, &entry, Record::new(entry.clone(), None)?).await?;

        // The lost entries may have taken any of these further, even one that has not begun here. To go on
        // from what is left of its journal could repeat a side effect.
        let unfinished = runs::unfinished(&mut self.db, &org).await?;
        self.cancel(unfinished.clone(), Some(Reason::Recovered), None).await?;
        self.restate_policies(&org).await?;
        Ok((recovery, unfinished))
    }
}
