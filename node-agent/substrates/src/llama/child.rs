//! A managed substrate in embedded mode: one task starts the server, watches it and starts it again.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Once, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use aedile_crds::{Managed, managed::Layout};
use backon::{BackoffBuilder, ExponentialBuilder};
use sha2::{Digest, Sha256};
use tokio::{process::Command, sync::watch, task::JoinHandle, time::sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Sidecar, prepare, process::Process};
use crate::{Failure, Network, Reason, Secret, Secrets, lock, server::Server};

const CHECK_EVERY: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(LONGEST_BACKOFF)
    .without_max_times();
const FAILURES_TO_KILL: u32 = 6;
/// A server that ran this long starts its backoff afresh.
const STABLE_AFTER: Duration = Duration::from_secs(60);

/// How to run managed substrates as child processes.
#[derive(Clone, Debug)]
pub struct Children {
    /// The folders in which to look for `llama-server` and `vllm`.
    pub path: Vec<PathBuf>,
    /// Where weights and chat templates are kept. Several processes may share it.
    pub cache: PathBuf,
    /// Holds a folder for each claim, which a substrate's own `cache` can name instead.
    pub claims: PathBuf,
}

impl Children {
    /// The defaults for this state folder.
    pub fn new(state: impl AsRef<Path>) -> Self {
        let state = state.as_ref();
        let path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        Self { path, cache: state.join("models"), claims: state.join("claims") }
    }
}

/// `None` while it loads.
type Status = Option<Result<Arc<Server>, Failure>>;

/// Dropping it stops the server.
pub(crate) struct Child {
    supervisor: Arc<Supervisor>,
    start: Once,
    task: Mutex<Option<JoinHandle<()>>>,
    _stop_on_drop: DropGuard,
}

struct Supervisor {
    name: String,
    spec: Managed,
    children: Children,
    secrets: Secrets,
    network: Arc<Network>,
    status: watch::Sender<Status>,
    stop: CancellationToken,
}

impl Child {
    pub fn new(
        name: &str,
        spec: Managed,
        children: &Children,
        secrets: Secrets,
        network: Arc<Network>,
    ) -> Self {
        let (name, children) = (name.to_owned(), children.clone());
        let (status, stop) = Default::default();
        let supervisor = Arc::new(Supervisor { name, spec, children, secrets, network, status, stop });
        let guard = supervisor.stop.clone().drop_guard();
        Self { supervisor, start: Once::new(), task: Mutex::default(), _stop_on_drop: guard }
    }

    /// Starts the server if this is the first need, and waits while it loads.
    pub async fn server(&self) -> Result<Arc<Server>, Failure> {
        self.start.call_once(|| *lock(&self.task) = Some(tokio::spawn(self.supervisor.clone().run())));
        let mut status = self.supervisor.status.subscribe();
        let settled = status.wait_for(Option::is_some).await.ok().and_then(|status| status.clone());
        settled.unwrap_or_else(|| Err(stopped()))
    }

    /// `None` until it is first needed.
    pub fn last_known(&self) -> Option<Result<(), Failure>> {
        self.start.is_completed().then(|| match self.supervisor.status.borrow().clone() {
            Some(settled) => settled.map(drop),
            None => Err(Failure::because(Reason::Loading, Reason::Loading.to_string())),
        })
    }

    pub fn lacks_tools(&self) -> bool {
        matches!(&*self.supervisor.status.borrow(), Some(Ok(server)) if server.lacks_tools.load(Relaxed))
    }

    pub async fn stop(&self) {
        self.supervisor.stop.cancel();
        let task = lock(&self.task).take();
        if let Some(task) = task {
            let _ = task.await;
        }
    }
}

impl Supervisor {
    async fn run(self: Arc<Self>) {
        let mut backoff = BACKOFF.build();
        while !self.stop.is_cancelled() {
            self.status.send_replace(None);
            let began = Instant::now();
            if let Err(failure) = self.live().await {
                tracing::warn!(substrate = self.name, "{failure}");
                self.status.send_replace(Some(Err(failure)));
            } else if began.elapsed() > STABLE_AFTER {
                backoff = BACKOFF.build();
            }
            self.stop.run_until_cancelled(sleep(backoff.next().unwrap_or(LONGEST_BACKOFF))).await;
        }
        self.status.send_replace(Some(Err(stopped())));
    }

    /// One life of the server. It is an error only if the server never became ready; callers wait out the
    /// restart of one that had been working.
    async fn live(&self) -> Result<(), Failure> {
        let Some(started) = self.stop.run_until_cancelled(self.start()).await else { return Ok(()) };
        let (mut process, sidecar) = started?;
        let loaded = tokio::select! {
            () = self.stop.cancelled() => Ok(()),
            exit = process.exited() => Err(exit.map_or_else(|error| error.to_string(), |status| status.to_string())),
            loaded = until_ready(&sidecar) => loaded.map_err(|failure| failure.text),
        };
        if loaded.is_ok() && !self.stop.is_cancelled() {
            self.status.send_replace(Some(Ok(sidecar.server())));
            let substrate = &self.name;
            tokio::select! {
                () = self.stop.cancelled() => {}
                exit = process.exited() => tracing::warn!(substrate, ?exit, "the server stopped and will be started again"),
                () = self.until_dead(&sidecar) => tracing::warn!(substrate, "the server hangs and will be started again"),
                () = sidecar.monitor() => {}
            }
            self.status.send_replace(None);
        }
        // Only a server that has seen no material is quoted.
        let said = process.stop().await;
        loaded.map_err(|why| {
            Failure::because(
                Reason::Exited,
                format!("{} did not start ({why}):\n{said}", self.spec.engine.program()),
            )
        })
    }

    /// As the kubelet does for a sidecar.
    async fn until_dead(&self, sidecar: &Sidecar) {
        let mut failures = 0;
        while failures < FAILURES_TO_KILL {
            sleep(self.network.probe_timeout).await;
            failures = if sidecar.alive().await { 0 } else { failures + 1 };
        }
    }

    async fn start(&self) -> Result<(Process, Sidecar), Failure> {
        // Checked first, or the user would learn it after gigabytes of download.
        let mut candidates = self.children.path.iter().map(|folder| folder.join(self.spec.engine.program()));
        let program = candidates
            .find(|path| path.is_file())
            .ok_or_else(|| Failure::because(Reason::NotInstalled, Reason::NotInstalled.to_string()))?;
        let layout = self.layout()?;
        let unavailable = |text| Failure::because(Reason::WeightsUnavailable, text);
        let token = self.spec.server.model.token_secret_ref.as_ref();
        let token = token.map(|token| self.secrets.get(&token.name, &token.key)).transpose();
        let token = token.map_err(|error| unavailable(error.to_string()))?;
        prepare(&self.spec, &layout, token.as_ref().map(Secret::expose), &self.network)
            .await
            .map_err(|error| unavailable(error.to_string()))?;
        self.spawn(&program, layout).map_err(|error| {
            Failure::because(Reason::Exited, format!("{} cannot be started: {error}", program.display()))
        })
    }

    fn spawn(&self, program: &Path, layout: Layout) -> io::Result<(Process, Sidecar)> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let key = Secret::new(hex::encode(random));

        tracing::info!(substrate = self.name, port, "starting the model server");
        let arguments = self.spec.arguments(&self.name, &Layout { port, ..layout });
        // Other users can read a process's arguments, but not its environment.
        let keys = [("LLAMA_API_KEY", key.expose()), ("VLLM_API_KEY", key.expose())];
        let environment = self.spec.engine.environment().iter().copied();
        let process = Process::spawn(Command::new(program).args(arguments).envs(environment).envs(keys))?;
        Ok((process, Sidecar::with_key(&self.name, port, self.spec.embeds, Some(key), self.network.clone())))
    }

    /// The port is chosen later, since it would not stay free during a download.
    fn layout(&self) -> Result<Layout, Failure> {
        let server = &self.spec.server;
        let claim = server.cache.as_ref().map(|claim| self.children.claims.join(&claim.claim_name));
        let cache = claim.as_ref().unwrap_or(&self.children.cache);
        let volume = match server.model.volume.as_ref().map(|volume| &volume.host_path) {
            None => cache.as_path(),
            Some(Some(host)) => Path::new(&host.path),
            Some(None) => {
                let text = "model.volume is not a folder of this machine; use hostPath";
                return Err(Failure::because(Reason::WeightsUnavailable, text));
            }
        };
        let template = hex::encode(Sha256::digest(server.chat_template.as_deref().unwrap_or_default()));
        let template = cache.join("templates").join(format!("{template}.jinja"));
        Ok(Layout { weights: server.model.weights(cache, volume), template, port: 0 })
    }
}

/// Fails if the server has loaded and cannot answer a prompt.
async fn until_ready(sidecar: &Sidecar) -> Result<(), Failure> {
    loop {
        match sidecar.check().await.map_err(|failure| (failure.reason, failure)) {
            Err((Some(Reason::Unreachable | Reason::Loading | Reason::Timeout), _)) => {
                sleep(CHECK_EVERY).await
            }
            settled => return settled.map_err(|(_, failure)| failure),
        }
    }
}

fn stopped() -> Failure {
    Failure::because(Reason::Exited, "aedile is shutting down")
}
