//! The sandboxed interpreter that runs a Python workflow.

use std::{sync::Arc, time::Duration};

use aedile_gate::workflow::Turn;
use aedile_sandbox::{Child, Ending, Limit, Limits, Pipes};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
};
use tokio_util::task::AbortOnDropHandle;

use crate::packages::Installed;

/// From one answer to the code's need for the next.
const TURN_TIME: Duration = Duration::from_secs(60);
const MAX_TURN_BYTES: usize = 16 << 20;
/// How much of what the code printed last is shown if its process dies.
const PRINTED_KEPT: usize = 2048;

pub(super) struct Process {
    child: Child,
    stdin: pipe::Sender,
    stdout: BufReader<pipe::Receiver>,
    printed: AbortOnDropHandle<Vec<u8>>,
    /// Holding it keeps its files on disk.
    pub package: Arc<Installed>,
}

impl Process {
    pub async fn start(package: Arc<Installed>) -> Result<Self, aedile_sandbox::Error> {
        let sandbox = package.sandbox("workflow")?.limits(Limits { time: None, ..Limits::default() });
        let (child, Pipes { stdin, stdout, stderr }) = sandbox.spawn().await?;
        let printed = AbortOnDropHandle::new(tokio::spawn(tail(stderr)));
        Ok(Self { child, stdin, stdout: BufReader::new(stdout), printed, package })
    }

    /// The error is for the run's caller, and may quote the code.
    pub async fn turn(&mut self, message: &Value) -> Result<Turn, String> {
        let mut line = Vec::new();
        let exchange = async {
            // A process that has died is noticed by its silence.
            let _: std::io::Result<()> = self.stdin.write_all(format!("{message}\n").as_bytes()).await;
            let _: std::io::Result<usize> =
                (&mut self.stdout).take(MAX_TURN_BYTES as u64).read_until(b'\n', &mut line).await;
            match line.last() {
                Some(b'\n') => Ok(None),
                _ if line.len() == MAX_TURN_BYTES => Ok(Some(Ending::Exceeded(Limit::Output))),
                _ => self.child.wait().await.map(Some).map_err(|error| error.to_string()),
            }
        };
        let ended = tokio::time::timeout(TURN_TIME, exchange)
            .await
            .unwrap_or(Ok(Some(Ending::Exceeded(Limit::Time))));
        let Some(ending) = ended? else {
            return serde_json::from_slice(&line)
                .map_err(|error| format!("a call through ctx is malformed: {error}"));
        };
        let printed = match ending {
            Ending::Exceeded(Limit::Time | Limit::Output) => Vec::new(),
            _ => (&mut self.printed).await.unwrap_or_default(),
        };
        let limits = Limits { time: Some(TURN_TIME), output: MAX_TURN_BYTES, ..Limits::default() };
        Err(format!("the code {}\n{}", ending.describe(&limits), String::from_utf8_lossy(&printed))
            .trim_end()
            .to_owned())
    }
}

async fn tail(mut pipe: pipe::Receiver) -> Vec<u8> {
    let mut kept = Vec::with_capacity(8 * PRINTED_KEPT);
    while pipe.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        kept.drain(..kept.len().saturating_sub(PRINTED_KEPT));
    }
    kept
}
