//! What a node knows of each server's tools.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aedile_crds::McpServer;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{Dialler, Fault, Listing, fault::UNREACHABLE};
use crate::lock;

const REFRESH: Duration = Duration::from_secs(30);
/// A program changes only with its image, and starting one is dear.
const REFRESH_PROCESS: Duration = Duration::from_secs(600);
/// It doubles up to `REFRESH`.
const FIRST_RETRY: Duration = Duration::from_secs(1);

pub type Known = Result<Arc<Listing>, Fault>;

/// Each server has a task that lists it again and again, so a run waits for a server's first listing at
/// most. Other servers delay that only while they take every turn to be listed as a process.
pub struct Directory {
    dialler: Dialler,
    /// By the key that the catalog gives each server.
    servers: Mutex<HashMap<String, Watched>>,
}

struct Watched {
    known: watch::Receiver<Option<Known>>,
    _task: AbortOnDropHandle<()>,
}

impl Directory {
    pub fn new(dialler: Dialler) -> Self {
        Self { dialler, servers: Mutex::default() }
    }

    pub fn dialler(&self) -> &Dialler {
        &self.dialler
    }

    /// Starts listing the server, unless that is under way, and gives what is known without waiting.
    pub fn watch(&self, key: &str, server: &McpServer) -> watch::Receiver<Option<Known>> {
        let mut servers = lock(&self.servers);
        let watched = servers.entry(key.to_owned()).or_insert_with(|| {
            let (sender, known) = watch::channel(None);
            let task = tokio::spawn(keep_listing(self.dialler.clone(), server.clone(), sender));
            Watched { known, _task: AbortOnDropHandle::new(task) }
        });
        watched.known.clone()
    }

    pub async fn get(&self, key: &str, server: &McpServer) -> Known {
        let known =
            self.watch(key, server).wait_for(Option::is_some).await.ok().and_then(|known| known.clone());
        known.unwrap_or_else(|| Err(Fault::new(UNREACHABLE, "the task that lists it has ended")))
    }

    /// A first listing is let finish, because a run may be waiting for it.
    pub fn retain(&self, keep: impl Fn(&str) -> bool) {
        lock(&self.servers).retain(|key, watched| keep(key) || watched.known.borrow().is_none());
    }

    /// By key, the servers that have been listed once.
    pub fn known(&self) -> Vec<(String, Known)> {
        let servers = lock(&self.servers);
        servers
            .iter()
            .filter_map(|(key, watched)| Some((key.clone(), watched.known.borrow().clone()?)))
            .collect()
    }
}

async fn keep_listing(dialler: Dialler, server: McpServer, known: watch::Sender<Option<Known>>) {
    let mut retry = FIRST_RETRY;
    loop {
        let found = dialler.list(&server).await.map(Arc::new);
        let before = known.send_replace(Some(found.clone()));
        let pause = match found {
            Ok(_) => {
                retry = FIRST_RETRY;
                if server.url.is_some() { REFRESH } else { REFRESH_PROCESS }
            }
            Err(Fault { what, detail }) => {
                if !matches!(before, Some(Err(before)) if before.what == what) {
                    // This session was sent nothing of any run, so the server's words hold none either.
                    tracing::warn!(server = server.name, detail, "an MCP server {what}");
                }
                retry = (retry * 2).min(REFRESH * 2);
                retry / 2
            }
        };
        sleep(pause).await;
    }
}
