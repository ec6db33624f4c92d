//! Who is calling the gateway. Only the ledger can tell, so a node asks it and remembers for a moment.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{Error, api::Home};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use crate::{client::NativeApi, server::Cache};

/// A key that is revoked stops working within this time.
const REMEMBERED: Duration = Duration::from_secs(1);
/// How long a caller is kept waiting for a ledger, or a pool, that is restarting.
pub const PATIENCE: Duration = Duration::from_secs(60);
const ASK_AGAIN: Duration = Duration::from_millis(250);

/// A caller of the gateway.
pub struct App {
    pub name: String,
    pub namespace: String,
    pub home: Home,
    /// The ledger, as this caller. In the same process it checks no rights, so name the caller and its namespace.
    pub api: Arc<dyn NativeApi>,
}

/// An [`App`], as the ledger describes it to a node.
#[derive(Serialize, Deserialize)]
pub(crate) struct Admitted {
    pub name: String,
    pub namespace: String,
    pub home: Home,
}

impl Admitted {
    pub fn with(self, api: Arc<dyn NativeApi>) -> App {
        App { name: self.name, namespace: self.namespace, home: self.home, api }
    }
}

type Ask = Box<dyn Fn(String) -> BoxFuture<'static, Result<App, Error>> + Send + Sync>;

pub struct Door {
    ask: Ask,
    known: Cache<[u8; 32], Arc<App>>,
}

impl Door {
    pub(crate) fn new<F>(ask: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<App, Error>> + Send + 'static,
    {
        Self { ask: Box::new(move |token| Box::pin(ask(token))), known: Cache::lasting(REMEMBERED) }
    }

    /// `token` is an API key, a ServiceAccount's token, or the token of a state folder.
    pub async fn admit(&self, token: &str) -> Result<Arc<App>, Error> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        outwait(|| self.known.get_or(digest, async { (self.ask)(token.to_owned()).await.map(Arc::new) }))
            .await
    }
}

/// Repeats a call that is safe to repeat, for as long as its server is unavailable and a caller will wait.
pub async fn outwait<T, F>(call: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut since = None;
    loop {
        match call().await {
            Err(Error::Unavailable(_)) if since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {}
            outcome => return outcome,
        }
        sleep(ASK_AGAIN).await;
    }
}
