//! A ledger, and when a run needs one a node, inside this process. Several processes may share the folder.

use std::{
    convert::Infallible,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use aedile_ledger::{
    Config, Database, Ledger, OperatorApi, PublicKey, RunId, SecretKey, UserApi, VerifierKey,
    anchor::FileAnchor,
    api::{EVERY_POOL, Enrolment},
};
use aedile_ledger_http::{client::NativeApi, pki::Keys};
use aedile_node::{Node, Secrets, Site};
use anyhow::{Context, bail};
use prometheus::Registry;

use crate::{
    draft::Draft,
    exit::Usage,
    manifests::{self, Manifests},
    output,
};

pub const DATABASE: &str = "ledger.db";
/// If it is there, the ledger has moved to the PostgreSQL that it names.
pub const DATABASE_URL: &str = "database.url";
const KEY: &str = Keys::LEDGER_KEY;
const CHECKPOINTS: &str = "checkpoints.json";
const NODES: &str = "nodes";
const LOOK_FOR_DEAD_NODES: Duration = Duration::from_secs(1);

pub struct Embedded {
    folder: PathBuf,
    ledger: Ledger,
    /// They come from this command's manifests, and go nowhere but to its node.
    secrets: Secrets,
}

impl Embedded {
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
        if !folder.join(KEY).try_exists().with_context(|| unusable(folder))? {
            let folder = folder.display();
            bail!(Usage(format!("there is no ledger in {folder}; `aedile run` with -f MANIFESTS makes one")));
        }
        Self::open_or_create(folder).await
    }

    /// Makes the manifests in `files` the catalog, and the state folder if it is new.
    pub async fn apply(folder: &Path, files: &[PathBuf]) -> anyhow::Result<Self> {
        Self::install(folder, &manifests::load(files)?).await
    }

    pub async fn install(folder: &Path, manifests: &Manifests) -> anyhow::Result<Self> {
        for warning in manifests.warnings() {
            output::warn(output::text(&warning.to_string()));
        }
        let embedded = Self::open_or_create(folder).await?;
        embedded.ledger.publish(manifests.catalog(&embedded.folder)?).await?;
        let secrets = (manifests.secrets.iter()).flat_map(|(name, data)| {
            data.iter().map(|(key, value)| (name.clone(), key.clone(), value.clone()))
        });
        Ok(Self { secrets: Secrets::memory(secrets), ..embedded })
    }

    async fn open_or_create(folder: &Path) -> anyhow::Result<Self> {
        let prepare = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(NODES))?;
            io::Result::Ok((folder.canonicalize()?, SecretKey::load_or_create(&folder.join(KEY))?))
        };
        let (folder, key) = prepare().with_context(|| unusable(folder))?;
        let database = match fs::read_to_string(folder.join(DATABASE_URL)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => folder.join(DATABASE).into(),
            url => Database::postgres(&url.with_context(|| unusable(&folder))?)?,
        };
        let anchor = Arc::new(FileAnchor::new(folder.join(CHECKPOINTS)));
        let config = Config {
            previous_key: Keys::previous_signing_key(&folder)?,
            ..Config::new(database, key, anchor)
        };
        let ledger = Ledger::open(config, &Registry::new()).await?;
        Ok(Self { folder, ledger, secrets: Secrets::memory([]) })
    }

    /// Wherever this is interrupted, the next command to open the folder has both keys and finishes it.
    pub async fn rotate_key(folder: &Path) -> anyhow::Result<VerifierKey> {
        let one_at_a_time = File::open(folder).and_then(|opened| opened.lock().map(|()| opened));
        // Opening also proves that the database is the present key's, so that the previous one may go.
        Self::open(folder).await?.close().await?;
        let _lock = one_at_a_time.with_context(|| unusable(folder))?;
        let (old, new) =
            (fs::read(folder.join(KEY)).with_context(|| unusable(folder))?, SecretKey::generate());
        Draft::replace(&folder.join(Keys::PREVIOUS_LEDGER_KEY), &old)?;
        Draft::replace(&folder.join(KEY), new.to_pem().as_bytes())?;
        Self::open(folder).await?.close().await?;
        Ok(new.verifier_key())
    }

    pub fn api(&self) -> Arc<dyn NativeApi> {
        Arc::new(self.ledger.clone())
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub async fn close(self) -> anyhow::Result<()> {
        Ok(self.ledger.close().await?)
    }

    /// Runs a node that works on `run` and nothing else, until `until` is ready.
    pub async fn drive<T>(&self, run: RunId, until: impl Future<Output = T>) -> anyhow::Result<T> {
        self.with_node(Some(run), async |_| until.await).await
    }

    /// Runs a node for as long as `work` takes. Without `only`, it takes any run.
    pub async fn with_node<T>(
        &self,
        only: Option<RunId>,
        work: impl AsyncFnOnce(&Node) -> T,
    ) -> anyhow::Result<T> {
        let key = SecretKey::generate();
        // Taken before enrolling, so that every enrolled node that lives holds its lock.
        let _lock = self.lock(key.public())?.context("a new node's lock is already held")?;
        let enrolment = Enrolment {
            node: format!("embedded-{}", std::process::id()),
            key: key.public(),
            pool: EVERY_POOL.to_owned(),
            identity: local_user(),
            address: None,
        };
        self.ledger.enrol(enrolment).await?;
        let node = Node::start(aedile_node::Options {
            ledger: self.ledger.node(key.public()),
            key,
            secrets: self.secrets.clone(),
            site: Site::Embedded { state: self.folder.clone() },
            only,
            registry: Registry::new(),
        })
        .await?;
        let ended = tokio::select! {
            value = work(&node) => Ok(value),
            Err(error) = self.keep_releasing() => Err(error),
            error = self.ledger.failed() => Err(error.into()),
            error = node.failed() => Err(error.into()),
        };
        node.shutdown().await;
        ended
    }

    async fn keep_releasing(&self) -> anyhow::Result<Infallible> {
        loop {
            self.release_dead_nodes().await?;
            tokio::time::sleep(LOOK_FOR_DEAD_NODES).await;
        }
    }

    /// Frees the runs of nodes whose process has died, without waiting for their leases to run out.
    pub async fn release_dead_nodes(&self) -> anyhow::Result<()> {
        for node in UserApi::fleet(&self.ledger).await?.nodes {
            if let Some(_lock) = self.lock(node.enrolment.key)? {
                self.ledger.node(node.enrolment.key).leave().await?;
            }
        }
        Ok(())
    }

    fn lock(&self, node: PublicKey) -> anyhow::Result<Option<NodeLock>> {
        NodeLock::take(self.folder.join(NODES).join(format!("{node}.lock")))
            .with_context(|| unusable(&self.folder))
    }
}

/// The kernel lets go of it when its process dies, however that happens.
struct NodeLock {
    path: PathBuf,
    _file: File,
}

impl NodeLock {
    fn take(path: PathBuf) -> io::Result<Option<Self>> {
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for NodeLock {
    fn drop(&mut self) {
        // An empty file that stays behind does no harm.
        let _: io::Result<()> = fs::remove_file(&self.path);
    }
}

pub fn local_user() -> String {
    format!("local:uid-{}", rustix::process::getuid().as_raw())
}

fn unusable(folder: &Path) -> String {
    format!("cannot use the state folder {}", folder.display())
}
