//! A test's turn on the shared cluster. When it ends, what the test made is removed, and if the test
//! failed, the state of the cluster is printed first.

use std::{
    cell::RefCell,
    io::{Seek, Write},
    net::Ipv4Addr,
    process::Command,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use aedile_e2e::{Call, Team, eventually, manifest, repository};
use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit},
    time::sleep,
};

use crate::tools::{SYSTEM, kubectl, list, name_of, until_ready};

/// The tests' own address, which pods can reach.
pub const CONTROL_PLANE: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
const HELM_UPGRADE: &str =
    "upgrade --install aedile --namespace aedile-system --reset-values --force-conflicts --wait --timeout 4m";

/// How many tests share the cluster at once. All start together, and wait here for their turn.
const SIDE_BY_SIDE: usize = 4;

static TURNS: RwLock<()> = RwLock::const_new(());
static SEATS: Semaphore = Semaphore::const_new(SIDE_BY_SIDE);
/// Whether the last test left the release changed. The next one puts that right, if it has to.
static DISTURBED: Mutex<bool> = Mutex::const_new(false);

pub struct Cluster {
    made: RefCell<Vec<Value>>,
    alone: Option<RwLockWriteGuard<'static, ()>>,
    _shared: Option<Seat>,
}

type Seat = (RwLockReadGuard<'static, ()>, SemaphorePermit<'static>);

/// `full` if AEDILE_FULL_SIZE is set, which takes longer than CI has.
pub fn sized<T>(reduced: T, full: T) -> T {
    if std::env::var_os("AEDILE_FULL_SIZE").is_some() { full } else { reduced }
}

impl Cluster {
    pub async fn shared() -> Self {
        let seat = (TURNS.read().await, SEATS.acquire().await.expect("never closed"));
        Self::new(None, Some(seat)).settled().await
    }

    /// For a test that spends its time waiting, and so takes no seat.
    pub async fn shared_idly() -> Self {
        SEATS.add_permits(1);
        Self::shared().await
    }

    /// For a test that stops the ledger or changes the chart's values. Both are undone for the next.
    pub async fn alone() -> Self {
        Self::exclusive().await.settled().await
    }

    /// The same, with these values from the start.
    pub async fn alone_with(values: Value) -> Self {
        let cluster = Self::exclusive().await;
        cluster.set_values(values).await;
        cluster
    }

    /// It does not queue: that would hold back the tests that could still share the cluster.
    async fn exclusive() -> Self {
        loop {
            sleep(Duration::from_millis(200)).await;
            if let Ok(turn) = TURNS.try_write() {
                return Self::new(Some(turn), None);
            }
        }
    }

    async fn settled(self) -> Self {
        let mut disturbed = DISTURBED.lock().await;
        if *disturbed {
            self.upgrade(json!({})).await;
            *disturbed = false;
        }
        self
    }

    fn new(alone: Option<RwLockWriteGuard<'static, ()>>, shared: Option<Seat>) -> Self {
        // These tests delete things, so they must never follow a person's own kubeconfig.
        let own = std::env::var("KUBECONFIG").is_ok_and(|path| path.contains("/aedile/clusters/"));
        assert!(own, "these tests run only inside the test cluster: use `make test-cluster`");
        Self { made: RefCell::default(), alone, _shared: shared }
    }

    /// A team whose name is new to the ledger, also on a cluster that was kept from an earlier run.
    pub async fn team(&self, name: &str) -> Team {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a time after 1970");
        Team::start(&format!("{name}-{:x}", now.as_secs() % (1 << 24)), CONTROL_PLANE.into()).await
    }

    pub async fn apply(&self, objects: &[Value]) {
        self.remove_later(objects);
        kubectl("apply --filename -").input(manifest(objects)).ok().await;
    }

    pub fn remove_later(&self, objects: &[Value]) {
        self.made.borrow_mut().extend_from_slice(objects);
    }

    /// Applies the team's manifests, and waits until it can run anything.
    pub async fn install(&self, team: &Team) {
        self.apply(&team.objects()).await;
        for object in [&team.policy, &team.inside_substrate, &team.outside_substrate, &team.agent] {
            until_ready(object).await;
        }
    }

    /// Upgrades or installs the release with these values, and waits until no old operator is left.
    pub async fn set_values(&self, values: Value) {
        self.disturb().await;
        self.upgrade(values).await;
    }

    /// For a test that changes the release by other means.
    pub async fn disturb(&self) {
        assert!(self.alone.is_some());
        *DISTURBED.lock().await = true;
    }

    async fn upgrade(&self, values: Value) {
        let helm = Call::new("helm").words(HELM_UPGRADE).arg(repository("charts/aedile"));
        helm.words("--values -").input(values.to_string()).ok().await;
        self.until_pods("operator", 1).await;
    }

    pub async fn scale_ledger(&self, replicas: usize) {
        assert!(self.alone.is_some());
        kubectl(&format!("scale statefulset aedile-ledger --namespace {SYSTEM} --replicas {replicas}"))
            .ok()
            .await;
        self.until_pods("ledger", replicas).await;
    }

    async fn until_pods(&self, component: &str, count: usize) {
        let selection =
            format!("pods --namespace {SYSTEM} --selector app.kubernetes.io/component={component}");
        let names =
            async || list(&selection).await.iter().map(|pod| name_of(pod).to_owned()).collect::<Vec<_>>();
        eventually(&format!("{count} {component} pods"), names, |names| names.len() == count).await;
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for words in [
                "get aedile --all-namespaces",
                "get pods --namespace aedile-system --output wide",
                "events --all-namespaces --types Warning",
                "logs --namespace aedile-system --selector app.kubernetes.io/name=aedile --all-containers \
                 --prefix --ignore-errors --tail 25",
            ] {
                finish(Command::new("kubectl").args(words.split_whitespace()));
            }
        }
        if !self.made.get_mut().is_empty() {
            let mut file = tempfile::tempfile().expect("a temporary file");
            file.write_all(manifest(self.made.get_mut()).as_bytes())
                .and_then(|()| file.rewind())
                .expect("space");
            finish(
                Command::new("kubectl")
                    .args(["delete", "--ignore-not-found", "--wait=false", "-f-"])
                    .stdin(file),
            );
        }
        // It may have failed while the ledger was stopped.
        if let (true, Some(_), Ok(mut disturbed)) =
            (std::thread::panicking(), &self.alone, DISTURBED.try_lock())
        {
            *disturbed = true;
        }
    }
}

/// Runs a command from `drop`, which cannot await. Its output is shown if the test fails.
pub fn finish(command: &mut Command) {
    match command.output() {
        Ok(output) => {
            println!("{command:?}\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
        }
        Err(error) => println!("{command:?}: {error}"),
    }
}
