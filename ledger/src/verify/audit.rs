//! What a log's entries say, once their bytes are known to be signed.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::api::Cause;
use crate::history::{History, InForce};
use crate::{Digest, Entry, Event, PublicKey, RunId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub runs: u64,
    /// Those that were made again: placements, permissions, analyses and answers let into a status.
    pub decisions: u64,
    pub policies: u64,
    pub nodes: u64,
}

pub(super) struct Audit {
    ledger: PublicKey,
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
    pub fn new(ledger: PublicKey) -> Self {
        let (nodes, policies, open_runs, counts) = Default::default();
        Self { ledger, nodes, policies, open_runs, counts }
    }

    pub fn entry(&mut self, entry: Entry, leaf: Digest, signer: PublicKey) -> Result<(), Problem> {
        let may_sign =
            if entry.fence.is_some() { self.nodes.contains(&signer) } else { signer == self.ledger };
        if !may_sign {
            return Err(Problem::WrongSigner);
        }
        match (entry.run, entry.fence) {
            (Some(run), _) => self.of_run(run, &entry, signer),
            (None, None) => self.of_log(entry, leaf),
            (None, Some(_)) => Err(Problem::WrongSigner),
        }
    }

    fn of_log(&mut self, entry: Entry, leaf: Digest) -> Result<(), Problem> {
        match (entry.event, entry.namespace) {
            (Event::Enrolled { key, .. }, None) => self.counts.nodes += u64::from(self.nodes.insert(key)),
            (Event::Policy { rules, .. }, Some(namespace)) => {
                self.policies.insert(namespace, InForce { digest: leaf, rules });
                self.counts.policies += 1;
            }
            _ => return Err(Problem::Breach(Cause::NotAllowed)),
        }
        Ok(())
    }

    fn of_run(&mut self, run: RunId, entry: &Entry, signer: PublicKey) -> Result<(), Problem> {
        let mut slot = match self.open_runs.entry(run) {
            Occupied(slot) => slot,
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
