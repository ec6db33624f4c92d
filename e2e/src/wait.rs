//! Waiting for a condition. The limit only turns a hang into a failure, so it is generous.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

const LIMIT: Duration = Duration::from_secs(240);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(LIMIT, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Looks until what it sees is accepted, and returns that.
pub async fn eventually<T: std::fmt::Debug>(
    what: &str,
    mut look: impl AsyncFnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + LIMIT;
    loop {
        let seen = look().await;
        if accept(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}; last saw {seen:?}");
        sleep(BETWEEN_LOOKS).await;
    }
}
