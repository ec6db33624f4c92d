//! The gateway in a runtime pod. The shared pool takes the apps' calls, and each other pool those of its own
//! namespaces from the shared one.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use aedile_gateway::Pools;
use aedile_ledger_http::{
    client,
    pki::Credentials,
    tls::{self, Callers},
};
use aedile_policies::catalog::SHARED_POOL;
use prometheus::Registry;
use tokio_util::sync::CancellationToken;

use crate::{Error, Node};

const CERTIFICATE: &str = "/var/run/aedile/gateway";
/// The Service goes on sending connections to a pod for a moment after that is told to stop.
const LEAVING_THE_SERVICE: Duration = Duration::from_secs(5);

pub(super) struct Listeners<'a> {
    /// The ledger's URL.
    pub ledger: &'a str,
    pub credentials: &'a Credentials,
    pub pool: &'a str,
    pub mcp: bool,
    pub registry: &'a Registry,
}

impl Listeners<'_> {
    /// Serves until `shutdown`, and then lets the calls in flight finish.
    pub async fn serve(
        self,
        node: &Node,
        ready: &AtomicBool,
        shutdown: CancellationToken,
    ) -> Result<(), Error> {
        let Self { ledger, credentials, pool, mcp, registry } = self;
        let is_shared = pool == SHARED_POOL;
        let pools = Pools::new(pool.to_owned(), is_shared.then(|| credentials.clone()));
        let router = node.gateway(client::door(ledger, credentials)?, Some(pools), mcp, registry)?;
        let listener =
            tls::listen(if is_shared { tls::GATEWAY_PORT } else { tls::PORT }).await.map_err(Error::setup)?;
        ready.store(true, Relaxed);
        if !is_shared {
            return tls::serve(listener, credentials, Callers::Components, router, shutdown)
                .await
                .map_err(Error::setup);
        }

        let (certificate, closing) =
            (Some(Path::new(CERTIFICATE)).filter(|folder| folder.exists()), CancellationToken::new());
        let leaving = async {
            shutdown.cancelled().await;
            ready.store(false, Relaxed);
            tokio::time::sleep(LEAVING_THE_SERVICE).await;
            closing.cancel();
            Ok(())
        };
        tokio::try_join!(tls::serve_apps(listener, certificate, router, closing.clone()), leaving)
            .map(drop)
            .map_err(Error::setup)
    }
}
