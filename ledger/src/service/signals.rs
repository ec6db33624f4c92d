//! Waking those who wait. A signal only says "look again"; the answer always comes from the store.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::Instant;

use crate::RunId;
use crate::api::MAX_WAIT;
use crate::keys::random;

/// Runs share this many signals, so that waiting needs no registration and wakes few others.
const STRIPES: usize = 1024;
/// The same for those who wait only for a run to stop. These are numbered after the others.
const STOP_STRIPES: usize = 512;

/// Whom a commit concerns. As JSON it is within the 8,000 bytes that PostgreSQL passes on.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct News {
    /// A waiting claim may have something to say.
    pub work: bool,
    pub catalog: bool,
    pub feed: bool,
    stripes: BTreeSet<usize>,
}

impl News {
    pub fn add(&mut self, run: RunId) {
        self.stripes.insert(stripe(run));
    }

    pub fn add_stop(&mut self, run: RunId) {
        self.stripes.insert(stop_stripe(run));
    }

    pub fn is_empty(&self) -> bool {
        !self.catalog && self.stripes.is_empty()
    }
}

fn stripe(run: RunId) -> usize {
    run.0.as_u128() as usize % STRIPES
}

fn stop_stripe(run: RunId) -> usize {
    STRIPES + stripe(run) % STOP_STRIPES
}

pub(super) struct Signals {
    /// Tells this process's news from other replicas'.
    id: u64,
    poll: Duration,
    work: Notify,
    catalog: Notify,
    feed: Notify,
    runs: Vec<Notify>,
}

impl Signals {
    pub fn new(poll: Duration) -> Self {
        let (work, catalog, feed) = Default::default();
        let runs = (0..STRIPES + STOP_STRIPES).map(|_| Notify::new()).collect();
        Self { id: u64::from_ne_bytes(random()), poll, work, catalog, feed, runs }
    }

    pub fn wake(&self, news: &News) {
        // A namespace that has joined a pool brings its queue along.
        let topics =
            [(&self.work, news.work || news.catalog), (&self.catalog, news.catalog), (&self.feed, news.feed)];
        let topics = topics.into_iter().filter_map(|(signal, concerned)| concerned.then_some(signal));
        let runs = news.stripes.iter().filter_map(|stripe| self.runs.get(*stripe));
        topics.chain(runs).for_each(Notify::notify_waiters);
    }

    /// The news as other replicas [`hear`](Self::hear) it.
    pub fn tell(&self, news: &News) -> String {
        serde_json::json!([self.id, news]).to_string()
    }

    pub fn hear(&self, told: &str) {
        if let Ok((from, news)) = serde_json::from_str::<(u64, News)>(told)
            && from != self.id
        {
            self.wake(&news);
        }
    }

    pub fn for_work(&self, wait: Duration) -> Waiter<'_> {
        Waiter::new(&self.work, self.poll, wait)
    }

    pub fn for_catalog(&self, wait: Duration) -> Waiter<'_> {
        Waiter::new(&self.catalog, self.poll, wait)
    }

    pub fn for_feed(&self, wait: Duration) -> Waiter<'_> {
        Waiter::new(&self.feed, self.poll, wait)
    }

    pub fn for_stop(&self, run: RunId, wait: Duration) -> Waiter<'_> {
        Waiter::new(&self.runs[stop_stripe(run)], self.poll, wait)
    }

    pub fn for_run(&self, run: RunId, wait: Duration) -> Waiter<'_> {
        Waiter::new(&self.runs[stripe(run)], self.poll, wait)
    }
}

/// Make one before the first look, so that no signal falls between a look and the wait after it.
pub(super) struct Waiter<'a> {
    signal: &'a Notify,
    armed: Pin<Box<Notified<'a>>>,
    poll: Duration,
    deadline: Instant,
}

impl<'a> Waiter<'a> {
    fn new(signal: &'a Notify, poll: Duration, wait: Duration) -> Self {
        Self {
            signal,
            armed: Box::pin(signal.notified()),
            poll,
            deadline: Instant::now() + wait.min(MAX_WAIT),
        }
    }

    /// Waits until it is worth looking again. False if the time is up.
    pub async fn again(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.deadline {
            return false;
        }
        let _signalled = tokio::time::timeout_at(self.deadline.min(now + self.poll), &mut self.armed).await;
        self.armed.set(self.signal.notified());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_news_fits_a_notification() {
        let news = News { stripes: (0..STRIPES + STOP_STRIPES).collect(), ..News::default() };
        assert!(Signals::new(Duration::ZERO).tell(&news).len() < 8000);
    }
}
