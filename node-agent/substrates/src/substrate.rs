//! One substrate: the route to it, and what probes and calls have shown of its health.

mod queue;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use aedile_crds::{Capability, SubstrateSpec};
use aedile_engine::{Completion, ModelRequest};
use aedile_gate::{
    Clearance, Expired, ModelCall,
    call::{Api, Forward},
};
use tokio::sync::{Notify, OwnedSemaphorePermit, watch};

use self::queue::Queue;
use crate::{
    Failure, FailureKind, Health, Passed, Reason, State,
    health::Breaker,
    llama::{Child, Relays},
    lock,
    server::{Answer, OnText, Server},
};

const PROBE_WHILE_READY: Duration = Duration::from_secs(10);
const PROBE_OTHERWISE: Duration = Duration::from_secs(2);
/// The `maxConcurrent` of a managed substrate that has none. Its server would queue any number.
const MANAGED_SLOTS: u32 = 256;

pub(crate) enum Route {
    Remote(Box<Server>),
    Child(Child),
    Relays(Arc<Relays>),
    Unusable(Failure),
}

pub struct Substrate {
    name: String,
    spec: SubstrateSpec,
    pub(crate) route: Route,
    queue: Option<Queue>,
    tracked: Mutex<Tracked>,
    /// Held during a probe, so that those who ask at once share it.
    probing: tokio::sync::Mutex<()>,
    probe_now: Notify,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct Tracked {
    breaker: Breaker,
    announced: Option<State>,
}

/// Room for one call.
pub struct Slot {
    substrate: Arc<Substrate>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Slot {
    /// One attempt. `on_text` gets the answer as it arrives, so it may have had some before a failure.
    pub async fn complete(
        self,
        clearance: Clearance<ModelCall>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Result<Completion, Failure>, Expired> {
        let ModelCall { substrate, request } = clearance.redeem()?;
        assert_eq!(substrate, self.substrate.name, "a clearance is good for one substrate");
        Ok(self.attempt(&request, on_text).await)
    }

    pub(crate) async fn attempt(
        self,
        request: &ModelRequest,
        on_text: OnText<'_>,
    ) -> Result<Completion, Failure> {
        let outcome = self.substrate.send(request, on_text).await;
        self.substrate.track(|breaker, now| match &outcome {
            Ok(answer) => breaker.succeeded(now, answer.latency),
            Err(failure) => breaker.failed(now, failure),
        });
        outcome.map(|answer| answer.completion)
    }

    /// One attempt at an app's request. A stream keeps the slot until it ends.
    pub async fn pass(self, clearance: Clearance<Forward>) -> Result<Result<Passed, Failure>, Expired> {
        let (forward, sent) = (clearance.redeem()?, Instant::now());
        assert_eq!(forward.substrate, self.substrate.name, "a clearance is good for one substrate");
        let mut outcome = self.substrate.pass(&forward).await;
        // A server whose model does not embed says so with a 5xx, which is no reason to take it out of service.
        if let Err(failure) = &mut outcome
            && failure.reason == Some(Reason::ServerError)
            && forward.api == Api::Embeddings
            && !self.substrate.spec.supports(Capability::Embeddings)
        {
            (failure.kind, failure.reason) = (FailureKind::Rejected, None);
        }
        match &mut outcome {
            Ok(Passed::Stream(stream)) => {
                self.substrate.track(|breaker, now| breaker.succeeded(now, now - sent));
                stream.slot = Some(self);
            }
            // The time to the end of an answer says nothing of the time to its beginning.
            Ok(_) => self.substrate.track(|breaker, now| {
                breaker.succeeded(
                    now,
                    breaker.health(now).and_then(|health| health.latency).unwrap_or(now - sent),
                );
            }),
            Err(failure) => self.failed(failure),
        }
        Ok(outcome)
    }

    pub(crate) fn failed(&self, failure: &Failure) {
        self.substrate.track(|breaker, now| breaker.failed(now, failure));
    }
}

impl Substrate {
    pub(crate) fn new(name: &str, spec: &SubstrateSpec, route: Route, changes: watch::Sender<()>) -> Self {
        Self {
            name: name.to_owned(),
            spec: spec.clone(),
            route,
            queue: (spec.max_concurrent.or(spec.managed().map(|_| MANAGED_SLOTS)))
                .map(|slots| Queue::new(slots as usize)),
            tracked: Mutex::default(),
            probing: tokio::sync::Mutex::default(),
            probe_now: Notify::new(),
            changes,
        }
    }

    /// Waits until fewer than `maxConcurrent` calls are in flight.
    pub async fn slot(self: &Arc<Self>) -> Slot {
        let _permit = match &self.queue {
            Some(queue) => queue.slots.clone().acquire_owned().await.ok(),
            None => None,
        };
        Slot { substrate: self.clone(), _permit }
    }

    /// The same for an app of `org`, which is turned away if too many of its calls wait, or this one for too long.
    pub async fn slot_for(self: &Arc<Self>, org: &str) -> Option<Slot> {
        let _permit = match &self.queue {
            Some(queue) => Some(queue.turn(org).await?),
            None => None,
        };
        Some(Slot { substrate: self.clone(), _permit })
    }

    async fn pass(&self, forward: &Forward) -> Result<Passed, Failure> {
        match &self.route {
            Route::Remote(server) => server.pass(forward).await,
            // Boxed, so that the future of a call to a remote server stays small.
            Route::Child(child) => Box::pin(async { child.server().await?.pass(forward).await }).await,
            Route::Relays(relays) => Box::pin(relays.pass(forward)).await,
            Route::Unusable(failure) => Err(failure.clone()),
        }
    }

    async fn send(&self, request: &ModelRequest, on_text: OnText<'_>) -> Result<Answer, Failure> {
        match &self.route {
            Route::Remote(server) => server.complete(request, on_text).await,
            Route::Child(child) => child.server().await?.complete(request, on_text).await,
            Route::Relays(relays) => relays.complete(request, on_text).await,
            Route::Unusable(failure) => Err(failure.clone()),
        }
    }

    /// Whether `spec` differs from this one's only in what placement reads.
    pub(crate) fn serves(&self, spec: &SubstrateSpec) -> bool {
        let this = &self.spec;
        this.backend() == spec.backend()
            && this.max_concurrent == spec.max_concurrent
            && this.managed() == spec.managed()
    }

    pub(crate) fn last_known(&self) -> Option<Health> {
        let lacks_tools = match &self.route {
            Route::Child(child) => child.lacks_tools(),
            Route::Relays(relays) => relays.lacks_tools(),
            Route::Remote(_) | Route::Unusable(_) => false,
        };
        lock(&self.tracked).breaker.health(Instant::now()).map(|health| Health { lacks_tools, ..health })
    }

    pub(crate) async fn health(&self) -> Option<Health> {
        if let Route::Child(child) = &self.route {
            let outcome = child.server().await.map(drop);
            self.track(|breaker, now| breaker.probed(now, Duration::ZERO, outcome));
        } else if self.wants_probe() {
            let _turn = self.probing.lock().await;
            if self.wants_probe() {
                self.probe().await;
            }
        }
        self.last_known()
    }

    /// Probes for ever.
    pub(crate) async fn monitor(self: Arc<Self>) {
        loop {
            let turn = self.probing.lock().await;
            self.probe().await;
            drop(turn);
            let ready = self.last_known().is_some_and(|health| health.state == State::Ready);
            let interval = if ready { PROBE_WHILE_READY } else { PROBE_OTHERWISE };
            let _ = tokio::time::timeout(interval, self.probe_now.notified()).await;
        }
    }

    /// What was known no longer holds.
    pub(crate) fn probe_again(&self) {
        self.track(Breaker::distrust);
        self.probe_now.notify_one();
    }

    fn wants_probe(&self) -> bool {
        lock(&self.tracked).breaker.wants_probe(Instant::now())
    }

    async fn probe(&self) {
        let asked = Instant::now();
        let outcome = match &self.route {
            Route::Remote(server) => server.probe().await,
            Route::Relays(relays) => relays.probe().await,
            Route::Unusable(failure) => Err(failure.clone()),
            Route::Child(child) => match child.last_known() {
                Some(outcome) => outcome,
                None => return,
            },
        };
        self.track(|breaker, now| breaker.probed(now, now - asked, outcome));
    }

    fn track(&self, learn: impl FnOnce(&mut Breaker, Instant)) {
        let mut tracked = lock(&self.tracked);
        let now = Instant::now();
        learn(&mut tracked.breaker, now);
        let state = tracked.breaker.health(now).map(|health| health.state);
        let before = std::mem::replace(&mut tracked.announced, state);
        drop(tracked);
        if let Some(state) = state.filter(|_| state != before) {
            tracing::info!(substrate = self.name, ?state, "health changed");
            self.changes.send_replace(());
            if before == Some(State::Ready) {
                // Ends the long interval, so that recovery is seen soon.
                self.probe_now.notify_one();
            }
        }
    }
}
