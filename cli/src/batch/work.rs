//! Takes each item to where it stops, a bounded number at once, and hands the outcomes on in order.

use std::{pin::pin, time::Duration};

use aedile_crds::Phase;
use aedile_ledger::{
    Error,
    api::{RunView, Submission},
};
use backon::{ExponentialBuilder, Retryable};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::{
    Batch,
    items::{Item, Items, Job},
    progress::Progress,
    results::Results,
};
use crate::session::Session;

const POLL: Duration = Duration::from_secs(30);
/// A batch outlasts an outage of the ledger, as its runs do.
const AGAIN: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();
/// For each item that runs, how many finished ones may wait behind a slow one for their turn.
const WINDOW: usize = 16;

pub struct Work<'a> {
    batch: &'a Batch,
    session: &'a Session,
    progress: &'a Progress,
}

impl<'a> Work<'a> {
    pub fn new(batch: &'a Batch, session: &'a Session, progress: &'a Progress) -> Self {
        Self { batch, session, progress }
    }

    pub async fn all(&self, items: Items, results: &mut Results) -> anyhow::Result<()> {
        let (mut items, parallel) = (items.start(), usize::from(self.batch.parallel));
        let slots = &Semaphore::new(parallel);
        let admitted = stream::poll_fn(|context| items.poll_recv(context))
            .then(|item| async { (item, slots.acquire().await) });
        let outcomes = admitted.map(|(item, slot)| async move {
            let (Item { cells, job }, _slot) = (item?, slot?);
            let (outcome, is_old) = match job {
                Ok(job) => self.item(job).await?,
                Err(problem) => (Err(problem), false),
            };
            self.progress.count(outcome.as_ref().ok().map(|view| view.phase), is_old);
            anyhow::Ok((cells, outcome))
        });
        let mut outcomes = pin!(outcomes.buffered(parallel * WINDOW));
        while let Some((cells, outcome)) = outcomes.try_next().await? {
            results.add(cells, outcome)?;
        }
        Ok(())
    }

    /// Its last run or why it has none, and whether that run had ended before.
    async fn item(&self, Job { message, class, key }: Job) -> Result<(Result<RunView, String>, bool), Error> {
        let Session { api, namespace, .. } = self.session;
        let (agent, by) = (self.batch.target.clone(), self.session.caller());
        let submission =
            Submission { namespace: namespace.clone(), agent, message, class, by, ..Submission::default() };
        let mut attempt = 0;
        loop {
            let key = Some(format!("batch/{key}/{attempt}"));
            let mut view = match self
                .patiently(|| api.submit(Submission { key: key.clone(), ..submission.clone() }))
                .await
            {
                Err(refusal @ (Error::Invalid(_) | Error::TooLarge { .. })) => {
                    return Ok((Err(refusal.to_string()), false));
                }
                submitted => submitted?,
            };
            let (run, is_old) = (view.run, view.phase.is_finished());
            if view.phase == Phase::Held {
                // What held it may have been mended since; if not, the gate holds it again.
                match self.patiently(|| api.resume(run, &submission.by)).await {
                    Ok(_) | Err(Error::WrongPhase { .. } | Error::Invalid(_) | Error::Forbidden(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            let mut wait = if goes_on(view.phase) { POLL } else { Duration::ZERO };
            loop {
                let seen = view.revision;
                view = self.patiently(|| api.wait(run, seen, wait, true)).await?;
                if let (Phase::Queued, Some(reason)) = (view.phase, view.reason) {
                    self.progress.warn_once(format!("an item is queued: {}", reason.message()));
                }
                if !goes_on(view.phase) {
                    break;
                }
                wait = POLL;
            }
            if !matches!(view.phase, Phase::Failed | Phase::Cancelled) || attempt == self.batch.retries {
                return Ok((Ok(view), is_old));
            }
            attempt += 1;
        }
    }

    async fn patiently<T, F: Future<Output = Result<T, Error>>>(
        &self,
        call: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let warn = |error: &Error, _| {
            if let Error::Unavailable(_) = error {
                self.progress.warn_once("the ledger is unavailable; trying again".into());
            }
        };
        call.retry(AGAIN).when(Error::is_retryable).notify(warn).await
    }
}

fn goes_on(phase: Phase) -> bool {
    matches!(phase, Phase::Pending | Phase::Running | Phase::Queued)
}
