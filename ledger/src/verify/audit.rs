//! What a log's entries say, and whether each one's signer may say it.

use std::collections::{HashMap, HashSet};

use aedile_crds::{Consent, Phase};
use serde::{Deserialize, Serialize};

use super::Problem;
use super::family::Families;
use crate::api::Cause;
use crate::chain::KeyChain;
use crate::entry::{Recovery, Stop};
use crate::history::{History, InForce, check_call, require};
use crate::{Digest, Entry, Event, PublicKey, Reason, RunId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub runs: u64,
    /// Those that were made again: placements, permissions, analyses and answers let into a status.
    pub decisions: u64,
    pub policies: u64,
    pub nodes: u64,
    pub erasures: u64,
    /// Through the gateway.
    #[serde(default)]
    pub calls: u64,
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
    families: Families,
    /// By namespace, agent and family.
    consents: HashSet<(String, String, Consent)>,
    pub counts: Counts,
}

struct OpenRun {
    agent: String,
    history: History,
    /// The latest fence, and the node that wrote under it.
    lease: Option<(u32, PublicKey)>,
}

impl Audit {
    pub fn new(chain: &KeyChain, generation: u32) -> Self {
        let (nodes, policies, open_runs, families, consents, counts) = Default::default();
        let (keys, awaits_recovery) = (chain.keys().collect(), generation > 0);
        Self {
            keys,
            signer: 0,
            awaits_recovery,
            recovery: None,
            nodes,
            policies,
            open_runs,
            families,
            consents,
            counts,
        }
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
            (Some(call), _) if call.is_call() => self.of_call(&entry).map_err(Problem::Breach),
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
            (Event::Consent { agent, family, granted: true, .. }, Some(namespace)) => {
                self.consents.insert((namespace, agent, family));
            }
            (Event::Consent { agent, family, granted: false, .. }, Some(namespace)) => {
                self.consents.remove(&(namespace, agent, family));
            }
            (Event::Rotated { key }, None) => self.move_on_to(key)?,
            (Event::Recovered(recovery), None) => self.recovery = Some(*recovery),
            _ => return Err(Problem::Breach(Cause::NotAllowed)),
        }
        Ok(())
    }

    fn of_call(&mut self, entry: &Entry) -> Result<(), Cause> {
        check_call(entry, self.policies.get(entry.namespace.as_ref().ok_or(Cause::WrongNamespace)?))?;
        self.counts.calls += u64::from(matches!(entry.event, Event::Call(_)));
        self.counts.decisions += u64::from(entry.event.policy().is_some());
        Ok(())
    }

    fn of_run(&mut self, id: RunId, entry: &Entry, signer: PublicKey) -> Result<(), Problem> {
        if self.open_runs.contains_key(&id) {
            return self.follow(id, entry, signer).map_err(Problem::Breach);
        }
        if needs_no_open_run(entry, self.recovery.is_some()) {
            self.counts.erasures += u64::from(matches!(entry.event, Event::Erased { .. }));
            return Ok(());
        }
        let Event::Submitted { agent, .. } = &entry.event else { return Err(Problem::NoOpenRun) };
        let ancestors = self.families.submitted(id, entry).map_err(Problem::Breach)?;
        let history = History::begin(entry, ancestors).map_err(|_| Problem::NoOpenRun)?;
        self.open_runs.insert(id, OpenRun { agent: agent.clone(), history, lease: None });
        self.counts.runs += 1;
        Ok(())
    }

    fn follow(&mut self, id: RunId, entry: &Entry, signer: PublicKey) -> Result<(), Cause> {
        let OpenRun { agent, history, lease } = self.open_runs.get_mut(&id).ok_or(Cause::NotAllowed)?;
        let policy = self.policies.get(&history.namespace);
        let needs = history.follow(entry, policy)?;
        if let Some(fence) = entry.fence
            && lease.replace((fence, signer)).is_some_and(|(last, holder)| last == fence && holder != signer)
        {
            return Err(Cause::LeaseLost);
        }
        if let Some(family) = needs.consent {
            require(
                self.consents.contains(&(history.namespace.clone(), agent.clone(), family)),
                Cause::NoConsent,
            )?;
        }
        self.families.follow(id, entry, history)?;
        self.counts.decisions += u64::from(entry.event.policy().is_some());

        let rules = policy.and_then(|policy| policy.rules.as_deref());
        if history.phase.is_finished() {
            self.open_runs.remove(&id);
        } else if let Some(charge) = needs.charge {
            for ancestor in history.ancestors.clone() {
                if let Some(OpenRun { history, .. }) = self.open_runs.get_mut(&ancestor) {
                    history.account.check(&charge, rules)?;
                    history.account.add(&charge);
                }
            }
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
