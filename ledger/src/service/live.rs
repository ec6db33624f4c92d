//! Answers as they are written. They pass through this process's memory and are never stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use tokio::sync::broadcast::{self, error::RecvError};

use super::{Ledger, lock};
use crate::api::{Live, LiveText};
use crate::store::runs;
use crate::{Error, PublicKey, RunId};

/// A follower that is more pieces behind than this loses the oldest.
const BACKLOG: usize = 256;

/// Only runs that somebody follows are in it.
pub(super) type Followed = Arc<Mutex<HashMap<RunId, broadcast::Sender<LiveText>>>>;

struct Follower {
    run: RunId,
    pieces: broadcast::Receiver<LiveText>,
    followed: Followed,
}

impl Drop for Follower {
    fn drop(&mut self) {
        let mut followed = lock(&self.followed);
        if followed.get(&self.run).is_some_and(|sender| sender.receiver_count() == 1) {
            followed.remove(&self.run);
        }
        // While the lock is held, so that the next to leave does not count this one.
        self.pieces = broadcast::channel(1).1;
    }
}

impl Ledger {
    pub(super) fn follow(&self, run: RunId) -> Live {
        let followed = self.shared.followed.clone();
        let pieces =
            lock(&followed).entry(run).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe();
        let next = async |mut follower: Follower| loop {
            match follower.pieces.recv().await {
                Ok(piece) => return Some((piece, follower)),
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        };
        stream::unfold(Follower { run, pieces, followed }, next).boxed()
    }

    /// Only a run's holder speaks for it. A piece that nobody waits for costs no read.
    pub(super) async fn pass_on(&self, node: PublicKey, mut pieces: Vec<LiveText>) -> Result<(), Error> {
        pieces.retain(|piece| lock(&self.shared.followed).contains_key(&piece.step.run));
        if pieces.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = pieces.iter().map(|piece| piece.step.run).collect();
        let held = runs::held_of(&mut self.shared.store.reader().await?, node, &ids).await?;
        let followed = lock(&self.shared.followed);
        for piece in pieces.into_iter().filter(|piece| held.contains(&piece.step.run)) {
            let _unheard = followed.get(&piece.step.run).map(|sender| sender.send(piece));
        }
        Ok(())
    }
}
