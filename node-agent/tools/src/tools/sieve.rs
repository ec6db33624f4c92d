//! Looks at the files of a search on several threads, to find the few that need a closer look.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::files::{Entry, Kept, Reader};

/// Batches start small, so that a search which is soon over has read little in vain.
const FIRST_BATCH: usize = 16;
const LAST_BATCH: usize = 2048;
/// Each folder of a batch stays open.
const MAX_FOLDERS: usize = 64;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(8));

#[derive(Default)]
pub(super) struct Sieve {
    files: Vec<Kept>,
    folders: usize,
    sifted: usize,
}

impl Sieve {
    /// Returns whether the batch is full.
    pub fn add(&mut self, entry: &Entry) -> bool {
        self.folders += usize::from(self.files.last().is_none_or(|last| !last.is_beside(entry)));
        self.files.push(entry.keep());
        self.folders >= MAX_FOLDERS || self.files.len() >= self.sifted.clamp(FIRST_BATCH, LAST_BATCH)
    }

    /// Empties the batch. What `look` says of its files comes in their order.
    pub fn sift<T: Send>(
        &mut self,
        look: impl Fn(&Entry, &mut Reader) -> Option<T> + Sync,
    ) -> Vec<(Kept, T)> {
        let (files, next) = (std::mem::take(&mut self.files), AtomicUsize::new(0));
        (self.folders, self.sifted) = (0, self.sifted + files.len());
        let work = || {
            let mut reader = Reader::default();
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let turns = turns.take_while(|&at| at < files.len());
            turns.filter_map(|at| Some((at, look(&files[at].entry(), &mut reader)?))).collect::<Vec<_>>()
        };
        let mut said = thread::scope(|scope| {
            // A thread that cannot be had leaves its share to the others.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..files.len().min(*THREADS)).filter_map(start).collect();
            let mut said = work();
            for other in others {
                said.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            said
        });
        said.sort_unstable_by_key(|(at, _)| *at);
        said.into_iter().map(|(at, said)| (files[at].clone(), said)).collect()
    }
}
