//! Sends answers to the ledger as they are written, for whoever follows their runs. Nothing waits for it.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{StepId, api::LiveText};
use tokio::{sync::mpsc, time::sleep};

use crate::{Context, Error};

/// Pieces beyond this many are dropped.
const BACKLOG: usize = 8192;
/// Often enough for a reader, and seldom enough to cost a busy node nothing.
const INTERVAL: Duration = Duration::from_millis(40);

pub(crate) struct Live(mpsc::Sender<LiveText>);

impl Live {
    pub fn new() -> (Self, mpsc::Receiver<LiveText>) {
        let (sender, pieces) = mpsc::channel(BACKLOG);
        (Self(sender), pieces)
    }

    /// Takes the pieces of the answer to `step`, in order.
    pub fn answer(&self, step: StepId) -> impl FnMut(String) + Send + '_ {
        let mut written = 0;
        move |text| {
            let offset = written;
            written += text.len() as u64;
            if !text.is_empty() {
                let _ = self.0.try_send(LiveText { step, offset, text });
            }
        }
    }
}

pub(crate) async fn forward(context: Arc<Context>, mut pieces: mpsc::Receiver<LiveText>) -> Error {
    let mut batch = Vec::new();
    while pieces.recv_many(&mut batch, BACKLOG).await > 0 {
        batch.sort_by_key(|piece| (piece.step.run, piece.step.seq));
        batch.dedup_by(|next, piece| {
            let follows = next.step == piece.step && next.offset == piece.offset + piece.text.len() as u64;
            if follows {
                piece.text.push_str(&next.text);
            }
            follows
        });
        let _ = context.ledger.live(std::mem::take(&mut batch)).await;
        sleep(INTERVAL).await;
    }
    std::future::pending().await
}
