//! What the pods run: each command logs as JSON and stops in good order on a signal.

pub mod operator;

use tokio_util::sync::CancellationToken;

use crate::{exit::Exit, signals};

pub async fn until_signalled(
    serve: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    serve(signals::shutdown()?).await.map(|()| Exit::Success)
}
