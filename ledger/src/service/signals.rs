//! Waking those who wait. A signal only says "look again"; the answer always comes from the store.

use std::pin::Pin;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::Instant;

use crate::RunId;
use crate::api::MAX_WAIT;
use crate::run::Run;

/// How soon a waiter sees what another process committed, or a lease that has lapsed.
const POLL: Duration = Duration::from_millis(500);
/// Runs share this many signals, so that waiting needs no registration and wakes few others.
const STRIPES: usize = 1024;

pub(super) struct Signals {
    pub work: Notify,
    pub catalog: Notify,
    pub feed: Notify,
    runs: Vec<Notify>,
}

impl Default for Signals {
    fn default() -> Self {
        let (work, catalog, feed) = Default::default();
        Self { work, catalog, feed, runs: (0..STRIPES).map(|_| Notify::new()).collect() }
    }
}

impl Signals {
    pub fn run(&self, run: RunId) -> &Notify {
        &self.runs[run.0.as_u128() as usize % STRIPES]
    }

    pub fn runs_changed<'a>(&self, runs: impl Iterator<Item = &'a Run>) {
        let (mut claimable, mut objects) = (false, false);
        for run in runs {
            self.run(run.id).notify_waiters();
            claimable |= run.claimable;
            objects |= run.object.is_some();
        }
        if claimable {
            self.work.notify_waiters();
        }
        if objects {
            self.feed.notify_waiters();
        }
    }

    pub fn catalog_changed(&self) {
        self.catalog.notify_waiters();
        // A namespace that has joined a pool brings its queue along.
        self.work.notify_waiters();
    }
}

/// Make one before the first look, so that no signal falls between a look and the wait after it.
pub(super) struct Waiter<'a> {
    signal: &'a Notify,
    armed: Pin<Box<Notified<'a>>>,
    deadline: Instant,
}

impl<'a> Waiter<'a> {
    pub fn new(signal: &'a Notify, wait: Duration) -> Self {
        Self { signal, armed: Box::pin(signal.notified()), deadline: Instant::now() + wait.min(MAX_WAIT) }
    }

    /// Waits until it is worth looking again. False if the time is up.
    pub async fn again(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.deadline {
            return false;
        }
        let _signalled = tokio::time::timeout_at(self.deadline.min(now + POLL), &mut self.armed).await;
        self.armed.set(self.signal.notified());
        true
    }
}
