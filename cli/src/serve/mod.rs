//! What the pods run: each command logs as JSON and stops in good order on a signal.

pub mod ledger;
pub mod node;
pub mod operator;

use tokio_util::sync::CancellationToken;

use crate::{exit::Exit, signals::Signals};

pub async fn until_signalled(
    serve: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    let (mut signals, shutdown) = (Signals::catch()?, CancellationToken::new());
    let signalled = shutdown.clone();
    tokio::spawn(async move {
        let signal = signals.next().await;
        tracing::info!(?signal, "stopping");
        signalled.cancel();
    });
    serve(shutdown).await.map(|()| Exit::Success)
}
