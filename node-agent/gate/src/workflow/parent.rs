//! What the gates of declared and Python workflows do alike.

use std::sync::Arc;

use aedile_ledger::{Entry, Event, Payload, Reason, api::Children};

use super::books::Books;
use crate::{Halt, Perimeter, children::joining, state::Unreadable};

pub(super) trait Parent {
    fn books(&mut self) -> &mut Books;

    /// Folds an entry into the run's state.
    fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable>;

    /// `why` may quote anything that the run has seen, so the run ends at the class of it all.
    async fn fail(&mut self, reason: Reason, why: String, perimeter: &Arc<Perimeter>) -> Halt;

    async fn record(&mut self, event: Event, payload: Option<Payload>) -> Result<(), Halt> {
        let entry = self.books().entry(event);
        self.apply(&entry, payload.as_ref())?;
        self.books().record(entry, payload).await
    }

    async fn take_in(&mut self, children: Children, perimeter: &Arc<Perimeter>) -> Result<(), Halt> {
        let exhausted = self.books().exhausted(&children, perimeter);
        for outcome in children.ended {
            let (event, payload) = joining(outcome)?;
            self.record(event, payload).await?;
        }
        // Every later child would fail alike, so neither `continueOnError` nor the code may catch this.
        let Some(reason) = exhausted else { return Ok(()) };
        Err(self.fail(reason, "the workflow and the runs under it share one budget".into(), perimeter).await)
    }
}
