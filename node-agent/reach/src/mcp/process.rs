//! A server that speaks over stdio, in the sandbox.

use std::sync::{Arc, Mutex};

use aedile_crds::McpServer;
use aedile_sandbox::{Child, Limits, Pipes, Sandbox};
use aedile_substrates::Secrets;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::{Receiver, Sender},
    task::JoinHandle,
};

use super::{
    Fault, Folders,
    fault::{NO_SECRET, NOT_STARTED},
};
use crate::lock;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const LAST_WORDS_BYTES: usize = 2048;

/// Dropping it ends the process and all that it started.
pub(super) struct Process {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    draining: JoinHandle<()>,
}

impl Process {
    /// Returns its standard output and input too.
    pub async fn start(
        server: &McpServer,
        secrets: &Secrets,
        folders: Option<&dyn Folders>,
    ) -> Result<(Self, Receiver, Sender), Fault> {
        let not_started = |error: aedile_sandbox::Error| Fault::new(NOT_STARTED, error);
        let (program, arguments) =
            server.command.split_first().ok_or_else(|| Fault::new(NOT_STARTED, "no command"))?;
        let mut sandbox = Sandbox::program(program)
            .map_err(not_started)?
            .limits(Limits { time: None, ..Limits::default() });

        let path: String = server.program_paths.iter().map(|prefix| format!("{prefix}/bin:")).collect();
        sandbox = server.program_paths.iter().fold(sandbox.env("PATH", path + SYSTEM_PATH), Sandbox::read);
        for (name, reference) in &server.env_from_secrets {
            sandbox = sandbox
                .env(name, secrets.credential(reference).map_err(|why| Fault::new(NO_SECRET, why))?.expose());
        }
        if let Some(folders) = folders {
            sandbox = folders.grant(sandbox).map_err(|error| not_started(error.into()))?;
        }
        // A folder that this process does not get is an empty one to it.
        let scratch = sandbox.scratch().to_owned();
        let real = |argument: &String| match argument
            .strip_prefix('/')
            .filter(|name| server.folders.iter().any(|listed| listed == name))
        {
            Some(name) => {
                let path = folders.and_then(|folders| folders.path(name));
                path.as_ref().unwrap_or(&scratch).to_string_lossy().into_owned()
            }
            None => argument.clone(),
        };
        let (child, Pipes { stdin, stdout, stderr: pipe }) =
            sandbox.args(arguments.iter().map(real)).spawn().await.map_err(not_started)?;
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let draining = tokio::spawn(keep_the_end(pipe, stderr.clone()));
        Ok((Self { child, stderr, draining }, stdout, stdin))
    }

    /// Ends it, and returns the last of what it wrote to standard error.
    pub async fn last_words(self) -> String {
        let _ = self.child.stop().await;
        let _ = self.draining.await;
        String::from_utf8_lossy(&lock(&self.stderr)).trim().to_owned()
    }
}

async fn keep_the_end(mut pipe: Receiver, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = [0; LAST_WORDS_BYTES];
    while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
        let mut kept = lock(&kept);
        kept.extend_from_slice(&buffer[..read]);
        let surplus = kept.len().saturating_sub(LAST_WORDS_BYTES);
        kept.drain(..surplus);
    }
}
