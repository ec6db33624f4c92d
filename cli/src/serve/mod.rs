//! The commands that serve until a signal, and then stop in good order. Those of pods log as JSON.

pub mod embedded;
pub mod ledger;
pub mod mcp;
pub mod node;
mod objects;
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
