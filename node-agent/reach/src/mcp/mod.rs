//! The MCP client.
//!
//! A [`Session`] is one connection to a server: streamable HTTP, or a process in the sandbox. The
//! [`Directory`] knows each server's tools, from short sessions that are sent nothing of any run.

mod answer;
mod directory;
mod fault;
mod listing;
mod process;
mod session;

use std::{io, path::PathBuf, sync::Arc};

use aedile_sandbox::Sandbox;
use aedile_substrates::{Secrets, http::Outbound};
pub use directory::{Directory, Known};
pub use fault::Fault;
pub use listing::Listing;
pub use session::Session;
use tokio::sync::Semaphore;

/// The largest message that is read from a server.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 64;
/// Of all of a node's runs together. As many again may be asked for their tools.
pub const MAX_PROCESSES: usize = 8;

/// What it takes to reach any server.
#[derive(Clone)]
pub struct Dialler {
    pub outbound: Arc<Outbound>,
    secrets: Secrets,
    processes: Arc<Semaphore>,
    listings: Arc<Semaphore>,
}

impl Dialler {
    pub fn new(outbound: Arc<Outbound>, secrets: Secrets) -> Self {
        let [processes, listings] = [MAX_PROCESSES; 2].map(|turns| Arc::new(Semaphore::new(turns)));
        Self { outbound, secrets, processes, listings }
    }
}

/// The folders that a server's process may use.
pub trait Folders: Sync {
    fn grant(&self, sandbox: Sandbox) -> io::Result<Sandbox>;
    /// Where the granted part of this folder is, if it is among them.
    fn path(&self, name: &str) -> Option<PathBuf>;
}

/// How a session begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// From revision 2026-07-28: with `server/discover`.
    Stateless,
    /// With `initialize`.
    Handshake,
}
