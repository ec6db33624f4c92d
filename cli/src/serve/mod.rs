//! The commands that serve until a signal, and then stop in good order. Those of pods log as JSON.

pub mod console;
pub mod embedded;
pub mod ledger;
pub mod mcp;
pub mod node;
mod objects;
pub mod operator;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio_util::sync::CancellationToken;

use crate::{exit::Exit, signals::Signals};

/// A token that nobody can guess, and that fits in an address.
fn secret() -> anyhow::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

pub async fn until_signalled(
    serve: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    // Each open stream takes two descriptors, and many systems start a process with room for 1,024.
    let files = getrlimit(Resource::Nofile);
    let _: Result<(), _> = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let (mut signals, shutdown) = (Signals::catch()?, CancellationToken::new());
    let signalled = shutdown.clone();
    tokio::spawn(async move {
        let signal = signals.next().await;
        tracing::info!(?signal, "stopping");
        signalled.cancel();
    });
    serve(shutdown).await.map(|()| Exit::Success)
}
