//! Whether a batch may be appended. Nothing is written until every entry has passed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use aedile_crds::Target;
use aedile_policies::{Placement, Rules};

use super::transaction::Transaction;
use crate::api::{Cause, Refusal, Standing};
use crate::history::{InForce, check_call, require};
use crate::meter::{Amount, Charge, Quotas, Reserved, Settled, day_of};
use crate::run::Run;
use crate::store::{consents, usage};
use crate::{Entry, Error, Event, PublicKey, RunId, StepId};

/// The node that signed a batch, and the log that it is for.
pub(super) struct Sender<'a> {
    pub key: PublicKey,
    pub pool: &'a str,
    pub org: &'a str,
}

/// What the entries admitted so far would change.
#[derive(Default)]
pub(super) struct Staged {
    /// The runs that wrote, and their ancestors.
    pub runs: BTreeMap<RunId, Run>,
    /// The entries that the batch's gateway calls have.
    pub calls: HashSet<StepId>,
    spawned: HashSet<RunId>,
    pub quotas: Option<Quotas>,
    pub usage: Vec<(usage::Key, Amount)>,
    pub refusals: BTreeMap<RunId, Refusal>,
}

enum Rejection {
    Refused(Cause),
    Failed(Error),
}

impl From<Cause> for Rejection {
    fn from(cause: Cause) -> Self {
        Self::Refused(cause)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Transaction {
    /// Stages an entry whose record has `size`, or the refusal of its run.
    pub(super) async fn admit(
        &mut self,
        (step, entry): &(StepId, Entry),
        size: usize,
        from: &Sender<'_>,
        staged: &mut Staged,
    ) -> Result<(), Error> {
        if staged.refusals.contains_key(&step.run) {
            return Ok(());
        }
        let admitted = if step.run.is_call() {
            self.admit_call(*step, entry, from, staged).await
        } else if let Some(mut run) = staged.runs.remove(&step.run).or_else(|| self.run(step.run).ok()) {
            run.bytes += size as u64;
            let admitted = self.admit_to_run(&mut run, entry, from, staged).await;
            staged.runs.insert(run.id, run);
            admitted
        } else {
            Err(Cause::LeaseLost.into())
        };
        match admitted {
            Ok(()) => {}
            Err(Rejection::Failed(error)) => return Err(error),
            Err(Rejection::Refused(cause)) => {
                staged.refusals.insert(step.run, Refusal { run: step.run, seq: step.seq, cause });
            }
        }
        Ok(())
    }

    async fn admit_to_run(
        &mut self,
        run: &mut Run,
        entry: &Entry,
        from: &Sender<'_>,
        staged: &mut Staged,
    ) -> Result<(), Rejection> {
        run.check_lease(entry, from.key)?;
        require(run.org == from.org, Cause::WrongNamespace)?;
        // A node that has lost the namespace may still say what came of a step, and may still stop the run.
        let policy = match entry.event.policy() {
            Some(_) => Some(self.served_policy(run.namespace(), from).await?),
            None => None,
        };
        let needs = run.follow(entry, policy.as_deref())?;
        match &entry.event {
            Event::Spawned(spawn) => {
                require(
                    self.loaded(spawn.child).is_none() && staged.spawned.insert(spawn.child),
                    Cause::NotAllowed,
                )?;
            }
            Event::Joined { child, label } => {
                let child = staged.runs.get(child).or(self.loaded(*child));
                let ended = child.filter(|child| child.phase().is_finished()).ok_or(Cause::NotAllowed)?;
                ended.history.outcome().check(label)?;
            }
            _ => {}
        }
        if let Some(family) = needs.consent {
            let consent =
                Standing { namespace: run.namespace().to_owned(), agent: run.agent.clone(), family };
            require(consents::exists(&mut self.db, &consent).await?, Cause::NoConsent)?;
        }
        match needs.charge {
            Some(charge) => {
                self.charge(run, charge, policy.as_ref().and_then(|it| it.rules.as_deref()), staged).await
            }
            None => Ok(()),
        }
    }

    /// Every meter is asked before any is moved, so that a refused step takes no room from the next.
    async fn charge(
        &mut self,
        run: &Run,
        charge: Charge,
        rules: Option<&Rules>,
        staged: &mut Staged,
    ) -> Result<(), Rejection> {
        for id in &run.history.ancestors {
            if !staged.runs.contains_key(id) {
                staged.runs.insert(*id, self.run(*id)?);
            }
            staged.runs[id].history.account.check(&charge, rules)?;
        }
        match (&charge, rules) {
            (Charge::ModelCall(reserved), Some(rules)) => {
                self.reserve(reserved, rules, &run.org, staged).await?
            }
            (Charge::Result { settled: Some(settled), .. }, _) => {
                let spender = match Target::parse(&run.agent) {
                    Target::Agent(name) => format!("agent/{name}"),
                    Target::Workflow(_) => run.agent.clone(),
                };
                self.settle(settled, (&run.org, run.namespace()), spender, staged).await?;
            }
            _ => {}
        }
        for id in &run.history.ancestors {
            staged.runs.entry(*id).and_modify(|ancestor| ancestor.history.account.add(&charge));
        }
        Ok(())
    }

    async fn admit_call(
        &mut self,
        step: StepId,
        entry: &Entry,
        from: &Sender<'_>,
        staged: &mut Staged,
    ) -> Result<(), Rejection> {
        let namespace = entry.namespace.as_deref().ok_or(Cause::WrongNamespace)?;
        let policy = self.served_policy(namespace, from).await?;
        check_call(entry, Some(&policy))?;
        let has =
            |seq| [&self.calls, &staged.calls].iter().any(|calls| calls.contains(&StepId { seq, ..step }));
        let expected = u32::from(has(0)) + u32::from(has(1));
        require(step.seq == expected, Cause::OutOfSequence { expected })?;
        staged.calls.insert(step);

        let rules = policy.rules.as_deref();
        let reserved =
            |substrate: &str, tokens| Reserved::new(rules, substrate, tokens, step.run.milliseconds());
        match (&entry.event, rules) {
            (Event::Call(call), Some(rules)) => match &call.placement {
                Placement::Placed(to) => {
                    self.reserve(&reserved(to, call.reserved), rules, from.org, staged).await
                }
                _ => Ok(()),
            },
            (Event::Served(served), _) => {
                let settled =
                    reserved(&served.substrate, served.reserved).settle(served.usage, served.failure);
                Ok(self.settle(&settled, (from.org, namespace), served.by.clone(), staged).await?)
            }
            _ => Ok(()),
        }
    }

    /// The policy in force in a namespace that the sender serves.
    async fn served_policy(&mut self, namespace: &str, from: &Sender<'_>) -> Result<Arc<InForce>, Rejection> {
        let found = self.namespace(namespace).await?;
        let served = found.filter(|found| found.org == from.org && found.is_served_by(from.pool));
        let digest = served.ok_or(Cause::WrongPool)?.policy;
        Ok(self.policy(namespace, digest).await?)
    }

    async fn quotas<'a>(&mut self, org: &str, staged: &'a mut Staged) -> Result<&'a mut Quotas, Error> {
        let quotas = match staged.quotas {
            Some(quotas) => quotas,
            None => self.log(org).await?.head().quotas,
        };
        Ok(staged.quotas.insert(quotas))
    }

    async fn reserve(
        &mut self,
        reserved: &Reserved,
        rules: &Rules,
        org: &str,
        staged: &mut Staged,
    ) -> Result<(), Rejection> {
        Ok(self.quotas(org, staged).await?.reserve(reserved.amount, &rules.limits, self.now)?)
    }

    async fn settle(
        &mut self,
        settled: &Settled,
        (org, namespace): (&str, &str),
        spender: String,
        staged: &mut Staged,
    ) -> Result<(), Error> {
        self.quotas(org, staged).await?.settle(settled);
        if let Some(amount) = settled.amount {
            let (day, substrate) = (day_of(settled.reserved.time), settled.reserved.substrate.clone());
            let key =
                usage::Key { day, org: org.to_owned(), namespace: namespace.to_owned(), spender, substrate };
            staged.usage.push((key, amount));
        }
        Ok(())
    }
}
