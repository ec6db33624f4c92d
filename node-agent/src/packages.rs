//! The Python packages that this node has unpacked.

use std::{
    collections::VecDeque,
    fs,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use aedile_crds::PackageRef;
use aedile_gate::{Ending, Halt, Perimeter};
use aedile_ledger::Reason;
use aedile_packages::{CODE_FOLDER, Caps, Error, Package, SDK_FOLDER, SITE_FOLDER};
use aedile_policies::catalog::packages::{Archive, accept};
use aedile_reach::web::download;
use aedile_sandbox::Sandbox;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::{Context, catalog::Snapshot, toolbox::blocking};

/// How many stay on disk when no run uses them.
const KEPT: usize = 16;

/// By namespace and SHA-256, the most recently used last.
#[derive(Default)]
pub(crate) struct Packages(Mutex<VecDeque<((String, String), Slot)>>);

type Slot = Arc<OnceCell<Arc<Installed>>>;

pub(crate) struct Installed {
    pub package: Package,
    root: TempDir,
}

/// Writes the package, its wheels and the SDK beneath `root`.
pub fn unpack(package: &Package, root: &Path) -> Result<(), Error> {
    package.unpack(|name, content| {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, content)
    })
}

/// Holds the run if the package cannot be had, or may not run under the policy in force.
pub(crate) async fn install(
    node: &Context,
    snapshot: &Snapshot,
    perimeter: &Perimeter,
    namespace: &str,
    reference: &PackageRef,
) -> Result<Arc<Installed>, Halt> {
    let installed = async {
        let carried =
            reference.config_map.as_ref().map(|name| carried(snapshot, namespace, name)).transpose()?;
        let sha256 =
            carried.map(|archive| &archive.sha256).or(reference.sha256.as_ref()).cloned().unwrap_or_default();
        let slot = node.tools.packages.slot((namespace.to_owned(), sha256.to_lowercase()));
        let (reference, material) = (reference.clone(), &perimeter.policy.material);
        let fetch = async || {
            let read = match carried.cloned() {
                Some(archive) => blocking(move || archive.read()).await,
                None => {
                    let url = reference.url.as_deref().unwrap_or_default();
                    let bytes =
                        download(node.outside.route(perimeter), url, Caps::FILE.archive as usize).await?;
                    blocking(move || Package::read(bytes.into(), Caps::FILE, Some(&sha256))).await
                }
            };
            let package = read.map_err(Error::refusal)?;
            // Nothing that is not trusted reaches the disk.
            accept(&package, &reference, material)?;
            blocking(move || Installed::new(package)).await.map(Arc::new).map_err(Error::refusal)
        };
        let installed = slot.get_or_try_init(fetch).await?;
        accept(&installed.package, &reference, material).map(|()| installed.clone())
    };
    installed.await.map_err(|why| Halt::End(Ending::held(Reason::PackageRefused).because(why)))
}

fn carried<'a>(snapshot: &'a Snapshot, namespace: &str, name: &str) -> Result<&'a Archive, String> {
    let found = snapshot.catalog().namespaces.get(namespace).and_then(|entry| entry.packages.get(name));
    let found = found.ok_or_else(|| format!("no Agent or Workflow names ConfigMap \"{name}\" any longer"))?;
    found.as_ref().map_err(Clone::clone)
}

impl Packages {
    fn slot(&self, key: (String, String)) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = slots.iter().position(|(known, _)| *known == key).and_then(|at| slots.remove(at));
        let (key, slot) = known.unwrap_or((key, Slot::default()));
        slots.push_back((key, slot.clone()));
        if slots.len() > KEPT {
            let oldest = slots.pop_front();
            tokio::task::spawn_blocking(move || drop(oldest));
        }
        slot
    }
}

impl Installed {
    fn new(mut package: Package) -> Result<Self, Error> {
        let root = tempfile::Builder::new().prefix("aedile-package-").tempdir().map_err(Error::Unpack)?;
        unpack(&package, root.path())?;
        package.release_archive();
        Ok(Self { package, root })
    }

    /// The SDK, ready to run a `tool` or a `workflow`. It is given no folder.
    pub fn sandbox(&self, mode: &str) -> Result<Sandbox, aedile_sandbox::Error> {
        let path = |folder| self.root.path().join(folder).to_string_lossy().into_owned();
        let python =
            Sandbox::program("python3")?.args(["-B", "-P", "-S", "-X", "utf8", "-m", "aedile", mode]);
        // A workflow that is run again must meet the members of a set in the same order.
        let python = python.env("PYTHONHASHSEED", "0").env("PYTHONPATH", path(SDK_FOLDER));
        // Numerical libraries would start a thread for each of the node's cores.
        let python = python.env("OMP_NUM_THREADS", "1").args([path(SITE_FOLDER)]);
        Ok(python.read(self.root.path()).directory(path(CODE_FOLDER)))
    }
}
