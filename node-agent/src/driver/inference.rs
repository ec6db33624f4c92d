//! One attempt at a model call.

use std::{collections::BTreeMap, time::Duration};

use aedile_crds::Capability;
use aedile_engine::Completion;
use aedile_gate::{Clearance, Ending, Halt, ModelCall, Placed};
use aedile_ledger::{Reason, entry::Failure as Recorded};
use aedile_policies::Health;
use aedile_substrates::{Failure, FailureKind, Reason::NoEndpoints, State};
use tokio::time::{Instant, sleep, timeout};

use super::{Attempts, Driver, InForce, attempts::Then};
use crate::heartbeat;

impl Driver<'_> {
    pub(super) async fn infer(&mut self, in_force: &InForce) -> Result<(), Halt> {
        let perimeter = &in_force.perimeter;
        let names = self.gate.substrates_in_question(perimeter);
        let known = self.health(&names).await?;
        if let Some(pause) = self.attempts.worth_waiting(&known) {
            self.pause(pause).await;
            return Ok(());
        }
        let mut health: BTreeMap<_, _> =
            known.iter().map(|(name, health)| (name.clone(), fact(health))).collect();
        health.extend(self.attempts.failed().map(|name| (name.clone(), Health::Failed)));
        let constrains = |name: &str| {
            in_force.snapshot.spec(name).is_some_and(|spec| spec.supports(Capability::JsonSchema))
        };
        match self.gate.clear_inference(perimeter, health, constrains).await {
            Ok((clearance, placed)) => self.send(in_force, clearance, placed).await,
            Err(Halt::End(ending)) if ending.reason == Reason::SubstratesDown => {
                Err(self.explained(ending, &known))
            }
            Err(halt) => Err(halt),
        }
    }

    async fn send(
        &mut self,
        InForce { snapshot, perimeter }: &InForce,
        clearance: Clearance<ModelCall>,
        mut placed: Placed,
    ) -> Result<(), Halt> {
        let substrate =
            snapshot.substrates.get(&placed.substrate).ok_or(Halt::held(Reason::SubstratesDown))?;
        let slot = substrate.slot().await;
        // The wait for a slot can be long, and a tightened policy must not leave a queue to drain.
        if self.node.catalog.current().policy(&self.namespace) != Some(perimeter.digest) {
            let why = "nothing was sent: the policy changed while the call waited its turn";
            return self.gate.step_failed(Recorded::Overloaded, why, Duration::ZERO).await;
        }

        let (started, time_left) = (Instant::now(), clearance.time_left());
        let mut show = placed.answers.then(|| self.node.live.answer(clearance.id()));
        let cost = snapshot.spec(&placed.substrate).and_then(|spec| spec.cost);
        let mut measured =
            self.node.metrics.model_call(clearance.id(), placed.class, &placed.substrate, cost);
        let mut on_text = |piece: &str| {
            measured.piece();
            show.iter_mut().for_each(|show| show(placed.restorer.push(piece)));
        };
        let outcome = timeout(time_left, slot.complete(clearance, &mut on_text)).await;
        let took = started.elapsed();
        show.into_iter().for_each(|mut show| show(placed.restorer.finish()));
        let Ok(outcome) = outcome else {
            self.gate.step_failed(Recorded::Timeout, "the run's time ran out during the call", took).await?;
            return Err(Halt::failed(Reason::BudgetWallClock));
        };
        let outcome = outcome?.and_then(usable);
        if let Ok(Completion { usage: Some(usage), .. }) = &outcome {
            measured.used(usage.input, usage.output);
        }
        measured.end(outcome.as_ref().err().map(recorded));

        let failure = match outcome {
            Ok(completion) => {
                if !placed.briefs {
                    self.attempts = Attempts::default();
                }
                return self.gate.model_replied(perimeter, completion, took).await;
            }
            Err(failure) => failure,
        };
        let then = self.attempts.after(&placed.substrate, failure.clone(), &placed.others);
        if then != Then::Fail(Reason::ContextOverflow) {
            self.gate.step_failed(recorded(&failure), &failure.text, took).await?;
        } else if self.gate.overflowed(&failure.text, took).await? {
            self.attempts = Attempts::default();
            return Ok(());
        }
        match then {
            Then::PlaceAgain => {}
            Then::Retry(pause) => self.pause(pause).await,
            Then::Fail(reason) => return Err(Halt::failed(reason)),
        }
        Ok(())
    }

    async fn health(&self, names: &[String]) -> Result<BTreeMap<String, aedile_substrates::Health>, Halt> {
        let ask = || self.node.substrates.health(names.iter().map(String::as_str));
        let known = ask().await;
        let states = || known.values().map(|health| health.state);
        if states().any(|state| state == State::Ready)
            || !states().any(|state| state == State::Down(NoEndpoints))
        {
            return Ok(known);
        }
        // A model pod may have become Ready since the last heartbeat brought the addresses.
        heartbeat::beat(self.node).await?;
        Ok(ask().await)
    }

    async fn pause(&self, pause: Duration) {
        self.node.draining.run_until_cancelled(sleep(pause)).await;
    }

    /// Tells the run's caller what is wrong with each substrate.
    fn explained(&self, mut ending: Ending, known: &BTreeMap<String, aedile_substrates::Health>) -> Halt {
        // One that is up and refuses the request would wake a queued run over and over.
        ending.awaits.retain(|name| !self.attempts.refused_by(name));
        let faults: Vec<_> = (known.iter())
            .filter_map(|(name, health)| match (health.state, &health.failure) {
                (State::Ready, _) => None,
                (State::Loading, _) => Some(format!("{name}: the model is loading")),
                (State::Down(reason), None) => Some(format!("{name}: {reason}")),
                (State::Down(reason), Some(failure)) if failure.text.starts_with(&reason.to_string()) => {
                    Some(format!("{name}: {}", failure.text))
                }
                (State::Down(reason), Some(failure)) => Some(format!("{name}: {reason} ({})", failure.text)),
            })
            .collect();
        Halt::End(if faults.is_empty() { ending } else { ending.because(faults.join("\n")) })
    }
}

/// A model that reasons can spend all its tokens before it says anything.
fn usable(completion: Completion) -> Result<Completion, Failure> {
    if completion.truncated && completion.tool_calls.is_empty() && completion.text.trim().is_empty() {
        let why = "the reply was truncated before it began; raise the agent's model.maxTokens";
        return Err(Failure::new(FailureKind::InvalidResponse, why));
    }
    Ok(completion)
}

pub(super) fn fact(health: &aedile_substrates::Health) -> Health {
    let latency = health.latency.map_or(0, |latency| latency.as_millis().try_into().unwrap_or(u32::MAX));
    match health.state {
        State::Ready if health.lacks_tools => Health::WithoutTools(latency),
        State::Ready => Health::Up(latency),
        State::Loading | State::Down(_) => Health::Down,
    }
}

pub(super) fn recorded(failure: &Failure) -> Recorded {
    match failure.kind {
        FailureKind::Unreachable => Recorded::Unreachable,
        FailureKind::Timeout => Recorded::Timeout,
        FailureKind::Overloaded => Recorded::Overloaded,
        FailureKind::Rejected => Recorded::Rejected,
        FailureKind::ContextOverflow => Recorded::ContextOverflow,
        FailureKind::InvalidResponse => Recorded::InvalidResponse,
    }
}
