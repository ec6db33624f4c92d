//! Remembers answers about callers for a few seconds.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::{sync::OnceCell, time::Instant};

/// A right that is granted or withdrawn takes effect within this time.
const LIFE: Duration = Duration::from_secs(5);
const CAPACITY: usize = 4096;

/// Everything is forgotten together, when the oldest answer is due or there is no more room.
pub struct Cache<K, V>(Mutex<Generation<K, V>>, Duration);

struct Generation<K, V> {
    began: Instant,
    answers: HashMap<K, Arc<OnceCell<V>>>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self::lasting(LIFE)
    }
}

impl<K, V> Cache<K, V> {
    pub fn lasting(life: Duration) -> Self {
        Self(Mutex::new(Generation { began: Instant::now(), answers: HashMap::new() }), life)
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// Callers with the same key share one question. A failure is not remembered.
    pub async fn get_or<E>(&self, key: K, ask: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        self.cell(key).get_or_try_init(|| ask).await.cloned()
    }

    fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        let mut generation = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if generation.began.elapsed() >= self.1 || generation.answers.len() >= CAPACITY {
            generation.began = Instant::now();
            generation.answers.clear();
        }
        generation.answers.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn remembered(cache: &Cache<usize, &'static str>, key: usize, fresh: &'static str) -> &'static str {
        cache.get_or(key, async { Ok::<_, ()>(fresh) }).await.unwrap()
    }

    #[tokio::test]
    async fn an_answer_lasts_a_short_while_and_a_failure_not_at_all() {
        let cache = Cache::default();
        assert_eq!(cache.get_or(0, async { Err("down") }).await, Err("down"));
        assert_eq!(remembered(&cache, 0, "allowed").await, "allowed");
        assert_eq!(remembered(&cache, 0, "denied").await, "allowed");
        cache.0.lock().unwrap().began -= LIFE;
        assert_eq!(remembered(&cache, 0, "denied").await, "denied");
    }

    #[tokio::test]
    async fn it_never_outgrows_its_capacity() {
        let cache = Cache::default();
        for key in 0..2 * CAPACITY + 1 {
            remembered(&cache, key, "allowed").await;
            assert!(cache.0.lock().unwrap().answers.len() <= CAPACITY);
        }
    }
}
