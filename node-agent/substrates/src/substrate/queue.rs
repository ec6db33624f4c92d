//! The apps that wait for a slot. Organisations take turns, and each has only so much room.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::lock;

const MAX_WAITING: usize = 256;
const MAX_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Queue {
    pub slots: Arc<Semaphore>,
    lines: Mutex<HashMap<String, Arc<Line>>>,
}

/// One organisation's. Only the call at its head waits for the slots.
struct Line {
    room: Semaphore,
    head: tokio::sync::Mutex<()>,
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(slots)), lines: Mutex::default() }
    }

    pub async fn turn(&self, org: &str) -> Option<OwnedSemaphorePermit> {
        if let Ok(permit) = self.slots.clone().try_acquire_owned() {
            return Some(permit);
        }
        let new = || Arc::new(Line { room: Semaphore::new(MAX_WAITING), head: Default::default() });
        let line = lock(&self.lines).entry(org.to_owned()).or_insert_with(new).clone();
        let _room = line.room.try_acquire().ok()?;
        let waiting = async {
            let _head = line.head.lock().await;
            self.slots.clone().acquire_owned().await.ok()
        };
        tokio::time::timeout(MAX_WAIT, waiting).await.ok()?
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    #[tokio::test]
    async fn one_organisation_can_neither_fill_the_queue_nor_keep_another_behind_its_own() {
        let queue = Queue::new(1);
        let held = queue.turn("busy").await.unwrap();
        let mut busy: Vec<_> =
            (0..MAX_WAITING).map(|_| Box::pin(tokio::task::unconstrained(queue.turn("busy")))).collect();
        for waiting in &mut busy {
            assert!(poll!(waiting).is_pending());
        }
        assert!(queue.turn("busy").now_or_never().unwrap().is_none());

        let mut quiet = queue.turn("quiet").boxed();
        assert!(poll!(&mut quiet).is_pending());
        drop(held);
        let first = busy.remove(0).await.unwrap();
        assert!(poll!(&mut busy[0]).is_pending());
        drop(first);
        assert!(quiet.await.is_some());
    }
}
