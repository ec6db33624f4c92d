//! Takes one request to the gateway to a substrate: the same steps as a run's model call, with no journal.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use aedile_crds::{Capability, SubstrateSpec};
use aedile_gate::{
    Halt, Perimeter,
    call::{Api, CallGate, Cleared, NotRecorded, Request},
};
use aedile_gateway::{AUTO, Gateway, Models, Pools, Refusal, Served};
use aedile_ledger::{Reason, api::Cause};
use aedile_ledger_http::{Door, PATIENCE};
use aedile_policies::{Health, Placement, Rules};
use aedile_substrates::{Failure, FailureKind, Passed};
use async_trait::async_trait;
use axum::Router;
use prometheus::Registry;
use tokio::time::{sleep, timeout};

use super::{
    attempts::{Attempts, Then},
    inference::{fact, recorded},
};
use crate::{Context, Error, Node, catalog::Snapshot};

/// A broken connection is tried again if that takes no longer. After any other failure, the app decides.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_SETTLING: Duration = Duration::from_secs(3);

enum Unserved {
    Refused(Refusal),
    /// The refusal stands only if the node's catalog is the ledger's.
    Doubtful(Refusal),
}

impl Node {
    /// The gateway's routes, served by this node. Call [`Node::settle_calls`] once they are no longer served.
    pub fn gateway(
        &self,
        door: Door,
        pools: Option<Pools>,
        mcp: bool,
        registry: &Registry,
    ) -> Result<Router, Error> {
        Ok(Gateway { door, models: self.context.clone(), pools, mcp }.router(registry)?)
    }

    /// Commits the results of the last calls. If the ledger is down, they stay charged as they were reserved.
    pub async fn settle_calls(&self) {
        let _ = timeout(LONGEST_SETTLING, self.context.recorder.flush()).await;
    }
}

#[async_trait]
impl Models for Context {
    fn names(&self, namespace: &str) -> Vec<String> {
        let snapshot = self.catalog.current();
        let allowed = snapshot.rules(namespace).into_iter().flat_map(|rules| rules.substrates.keys());
        let aliases = allowed.clone().filter_map(|name| snapshot.spec(name)).flat_map(|spec| &spec.aliases);
        allowed.chain(aliases).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    async fn call(&self, model: &str, request: &Request) -> Result<Served, Refusal> {
        loop {
            let snapshot = self.catalog.current();
            match self.serve(&snapshot, model, request).await {
                Ok(served) => return Ok(served),
                Err(Unserved::Refused(refusal)) => return Err(refusal),
                Err(Unserved::Doubtful(refusal)) => {
                    match timeout(PATIENCE, self.catalog.refresh(Duration::ZERO)).await {
                        Ok(Ok(version)) if version != snapshot.version() => {}
                        _ => return Err(refusal),
                    }
                }
            }
        }
    }
}

impl Context {
    async fn serve(&self, snapshot: &Snapshot, model: &str, request: &Request) -> Result<Served, Unserved> {
        let perimeter = self.catalog.perimeter(snapshot, &request.namespace).await.map_err(unusable)?;
        let Perimeter { policy, .. } = &*perimeter;
        let only = chosen(snapshot, &policy.rules, model, request.api).map_err(Unserved::Doubtful)?;
        let mut gate = CallGate::classify(request, only, &perimeter, &self.recorder, &self.lease);
        if !policy.material.analyzers.is_empty() {
            Box::pin(self.analyse(&mut gate)).await?;
        }

        let (mut attempts, mut given_up, mut last) = (Attempts::default(), Vec::new(), None);
        loop {
            let known = self.substrates.health(gate.substrates_in_question().collect::<Vec<_>>()).await;
            let mut health: BTreeMap<_, _> =
                known.into_iter().map(|(name, health)| (name, fact(&health))).collect();
            health.extend(attempts.failed().chain(&given_up).map(|name| (name.clone(), Health::Failed)));
            let decision = gate.decide(health);

            // The slot comes first, so that a call which waits holds no quota and is judged by the policy of then.
            let mut taken = None;
            if let Placement::Placed(name) = decision.placement() {
                let substrate =
                    snapshot.substrates.get(name).ok_or_else(|| Unserved::Doubtful(changing()))?;
                let Some(slot) = substrate.slot_for(&request.org).await else {
                    last = Some(Refusal::overloaded(format_args!(
                        "too many calls wait for the substrate {name}"
                    )));
                    given_up.push(name.clone());
                    continue;
                };
                taken = Some((name.clone(), slot));
            }
            let (clearance, mut tab, mapping) = match committed(gate.clear(&decision)).await? {
                Cleared::Placed(clearance, tab, mapping) => (*clearance, tab, mapping),
                Cleared::Refused(step) => {
                    let refusal =
                        last.unwrap_or_else(|| Refusal::unplaced(decision.class(), &gate.others(&decision)));
                    return Err(Unserved::Refused(refusal.at(step)));
                }
            };
            let (substrate, slot) = taken.ok_or_else(|| Unserved::Refused(changing()))?;

            let (step, class) = (clearance.id(), decision.class());
            let cost = snapshot.spec(&substrate).and_then(|spec| spec.cost);
            let mut measured = self.metrics.model_call(step, class, &substrate, cost);
            let outcome = slot.pass(clearance).await;
            let outcome = outcome
                .unwrap_or_else(|expired| Err(Failure::new(FailureKind::Unreachable, expired.to_string())));
            if let Ok(Passed::Stream(_)) = outcome {
                measured.piece();
            }
            tab.on_close(|served| {
                served.usage.inspect(|usage| measured.used(usage.input, usage.output));
                measured.end(served.failure);
            });
            let failure = match outcome {
                Ok(answer) => return Ok(Served { step, substrate, class, answer, tab, mapping }),
                Err(failure) => failure,
            };
            tab.failed(recorded(&failure));
            drop(tab);

            let refusal = Refusal::from(failure.clone()).at(step);
            let broke = failure.kind == FailureKind::Unreachable;
            match attempts.after(&substrate, failure, &gate.others(&decision)) {
                Then::Fail(_) => return Err(Unserved::Refused(refusal)),
                Then::Retry(pause) if broke && pause <= LONGEST_PAUSE => sleep(pause).await,
                Then::Retry(_) | Then::PlaceAgain => given_up.push(substrate),
            }
            last = Some(refusal);
        }
    }

    async fn analyse(&self, gate: &mut CallGate<'_>) -> Result<(), Unserved> {
        while let Some(clearance) = committed(gate.clear_analysis()).await? {
            let step = clearance.id();
            let Ok(Ok(entities)) = self.analyzer.analyze(clearance).await else {
                return Err(Unserved::Refused(Refusal::unavailable(Reason::AnalyzerDown.message()).at(step)));
            };
            gate.analysed(&entities);
        }
        Ok(())
    }
}

/// The substrates that `model` narrows the choice to, if it does.
fn chosen(snapshot: &Snapshot, rules: &Rules, model: &str, api: Api) -> Result<Option<Vec<String>>, Refusal> {
    if model == AUTO && api != Api::Embeddings {
        return Ok(None);
    }
    let all = snapshot.substrates.keys().filter_map(|name| Some((name, snapshot.spec(name)?)));
    let mut named: Vec<_> = all
        .filter(|(name, spec)| {
            model == AUTO || *name == model || spec.aliases.iter().any(|alias| alias == model)
        })
        .collect();
    if named.is_empty() {
        return Err(Refusal::no_such_model(model));
    }
    if api == Api::Embeddings {
        // Vectors of two models cannot be compared, so the model depends neither on health nor on the request.
        let rank = |(name, spec): &&(&String, &SubstrateSpec)| {
            (
                rules.substrates.contains_key(*name),
                spec.supports(Capability::Embeddings),
                spec.anthropic.is_none(),
                spec.max_class,
            )
        };
        let best = named.iter().rev().max_by_key(rank).map(|(name, spec)| model_of(name, spec));
        named.retain(|(name, spec)| Some(model_of(name, spec)) == best);
    }
    Ok(Some(named.into_iter().map(|(name, _)| name.clone()).collect()))
}

fn model_of<'a>(name: &'a str, spec: &'a SubstrateSpec) -> &'a str {
    spec.openai.as_ref().map_or(name, |endpoint| &endpoint.model)
}

async fn committed<T>(decision: impl Future<Output = Result<T, NotRecorded>>) -> Result<T, Unserved> {
    match timeout(PATIENCE, decision).await {
        Ok(Ok(cleared)) => Ok(cleared),
        Ok(Err(NotRecorded::Refused(Cause::SupersededPolicy | Cause::WrongPool))) => {
            Err(Unserved::Doubtful(changing()))
        }
        Ok(Err(refused)) => Err(Unserved::Refused(refused.into())),
        Err(_) => {
            Err(Unserved::Refused(Refusal::unavailable("the ledger does not answer, so nothing may be sent")))
        }
    }
}

fn changing() -> Refusal {
    Refusal::unavailable("the namespace's policy is changing")
}

/// What would hold a run.
fn unusable(halt: Halt) -> Unserved {
    Unserved::Doubtful(match halt {
        Halt::End(ending) if ending.reason == Reason::PolicyInvalid => {
            Refusal::forbidden(ending.reason.message())
        }
        Halt::End(ending) => Refusal::unavailable(ending.reason.message()),
        _ => changing(),
    })
}
