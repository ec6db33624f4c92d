//! What a log's entries say, once their bytes are known to be signed.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet};

use aedile_crds::Phase;
use serde::{Deserialize, Serialize};

use super::Problem;
use crate::api::Cause;
use crate::chain::KeyChain;
use crate::entry::{Recovery, Stop};
use crate::history::{History, InForce};
use crate::{Digest, Entry, Event, PublicKey, Reason, RunId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub runs: u64,
    /// Those that were made again: placements, permissions, analyses and answers let into a status.
    pub decisions: u64,
    pub policies: u64,
    pub nodes: u64,
    pub erasures: u64,
}

pub(super) struct Audit {
    /// The ledger's keys, and the place among them of the oldest that may still sign.
    keys: Vec<PublicKey>,
    pub signer: usize,
    awaits_recovery: bool,
    pub recovery: Option<Recovery>,
    nodes: HashSet<PublicKey>,
    policies: HashMap<String, InForce>,
    open_runs: HashMap<RunId, OpenRun>,
    pub counts: Counts,
}

struct OpenRun {
    history: History,
    /// The latest fence, and the node that wrote under it.
    lease: Option<(u32, PublicKey)>,
}

impl Audit {
    pub fn new(chain: &KeyChain, generation: u32) -> Self {
        let (nodes, policies, open_runs, counts) = Default::default();
        let (keys, awaits_recovery) = (chain.keys().collect(), generation > 0);
        Self { keys, signer: 0, awaits_recovery, recovery: None, nodes, policies, open_runs, counts }
    }

    pub fn entry(&mut self, entry: Entry, leaf: Digest, signer: PublicKey) -> Result<(), Problem> {
        if entry.fence.is_none() {
            self.move_on_to(signer)?;
        } else if !self.nodes.contains(&signer) {
            return Err(Problem::WrongSigner);
        }
        if std::mem::take(&mut self.awaits_recovery) != matches!(entry.event, Event::Recovered(_)) {
            return Err(Problem::MisplacedRecovery);
        }
        match (entry.run, entry.fence) {
            (Some(run), _) => self.of_run(run, &entry, signer),
            (None, None) => self.of_log(entry, leaf),
            (None, Some(_)) => Err(Problem::WrongSigner),
        }
    }

    /// Once a key has signed or been handed the log, none before it may sign.
    fn move_on_to(&mut self, key: PublicKey) -> Result<(), Problem> {
        self.signer +=
            self.keys[self.signer..].iter().position(|own| *own == key).ok_or(Problem::WrongSigner)?;
        Ok(())
    }

    fn of_log(&mut self, entry: Entry, leaf: Digest) -> Result<(), Problem> {
        match (entry.event, entry.namespace) {
            (Event::Enrolled { key, .. }, None) => self.counts.nodes += u64::from(self.nodes.insert(key)),
            (Event::Policy { rules, .. }, Some(namespace)) => {
                self.policies.insert(namespace, InForce { digest: leaf, rules });
                self.counts.policies += 1;
            }
            (Event::Rotated { key }, None) => self.move_on_to(key)?,
            (Event::Recovered(recovery), None) => self.recovery = Some(*recovery),
            _ => return Err(Problem::Breach(Cause::NotAllowed)),
        }
        Ok(())
    }

    fn of_run(&mut self, run: RunId, entry: &Entry, signer: PublicKey) -> Result<(), Problem> {
        let mut slot = match self.open_runs.entry(run) {
            Occupied(slot) => slot,
            Vacant(_) if needs_no_open_run(entry, self.recovery.is_some()) => {
                self.counts.erasures += u64::from(matches!(entry.event, Event::Erased { .. }));
                return Ok(());
            }
            Vacant(slot) => {
                slot.insert(OpenRun {
                    history: History::begin(entry).map_err(|_| Problem::NoOpenRun)?,
                    lease: None,
                });
                self.counts.runs += 1;
                return Ok(());
            }
        };
        let OpenRun { history, lease } = slot.get_mut();
        history.follow(entry, self.policies.get(&history.namespace)).map_err(Problem::Breach)?;
        if let Some(fence) = entry.fence
            && lease.replace((fence, signer)).is_some_and(|(last, holder)| last == fence && holder != signer)
        {
            return Err(Problem::Breach(Cause::LeaseLost));
        }
        self.counts.decisions += u64::from(entry.event.policy().is_some());
        if history.phase.is_finished() {
            slot.remove();
        }
        Ok(())
    }
}

/// An erasure comes after its run has been forgotten here, and a recovery cancels runs of the log before.
fn needs_no_open_run(entry: &Entry, recovered: bool) -> bool {
    let by_ledger = entry.fence.is_none() && entry.seq > Some(0);
    match entry.event {
        Event::Erased { .. } => by_ledger,
        Event::Stopped(Stop { phase: Phase::Cancelled, reason: Some(Reason::Recovered), .. }) => {
            by_ledger && recovered
        }
        _ => false,
    }
}
