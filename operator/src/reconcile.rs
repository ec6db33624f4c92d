//! The loop that every controller runs in.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{Error, metrics::Metrics};

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Requests in flight for one controller.
const CONCURRENCY: usize = 16;

/// Yields after each change, or burst of changes, to something that a controller reads.
pub type Trigger = BoxStream<'static, ()>;

pub fn trigger<T: Send + Sync + 'static>(channel: &watch::Sender<T>) -> Trigger {
    let next =
        async |mut receiver: watch::Receiver<T>| receiver.changed().await.ok().map(|()| ((), receiver));
    stream::unfold(channel.subscribe(), next).boxed()
}

/// Makes a pass now and after every trigger. A failed pass is repeated, with growing delays.
pub async fn repeat<Pass: Future<Output = Result<(), Error>>>(
    controller: &'static str,
    metrics: &Metrics,
    triggers: Vec<Trigger>,
    pass: impl Fn() -> Pass,
) {
    let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_RETRY).without_max_times();
    let mut delays = backoff.build();
    let failures = metrics.failures.with_label_values(&[controller]);
    let mut triggers = stream::select_all(triggers);
    loop {
        while let Some(Some(())) = triggers.next().now_or_never() {}
        let started = Instant::now();
        let result = pass().await;
        let took = started.elapsed();
        metrics.passes.with_label_values(&[controller]).observe(took.as_secs_f64());
        // Changes gather meanwhile, so a flood of them costs few passes.
        sleep((took / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        match result {
            Ok(()) => {
                delays = backoff.build();
                triggers.next().await;
            }
            Err(error) => {
                failures.inc();
                tracing::warn!(controller, %error, "a pass failed");
                let _ = timeout(delays.next().unwrap_or(LONGEST_RETRY), triggers.next()).await;
            }
        }
    }
}

/// Does the work for every item, a few at a time. One that fails keeps no other from its turn.
pub async fn for_each<T, Work: Future<Output = Result<(), Error>>>(
    items: Vec<T>,
    work: impl FnMut(T) -> Work,
) -> Result<(), Error> {
    let mut results = stream::iter(items).map(work).buffer_unordered(CONCURRENCY);
    let mut first = Ok(());
    while let Some(result) = results.next().await {
        first = first.and(result);
    }
    first
}
