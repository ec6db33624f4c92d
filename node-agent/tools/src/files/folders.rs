//! An agent's grants, and the virtual paths that name what is in them.

use std::path::PathBuf;
use std::sync::Arc;

use aedile_crds::Class;
use aedile_policies::without_dots;
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::{Fault, Place};

const MAX_PATH_BYTES: usize = 4096;

/// One folder that an agent may use.
#[derive(Clone, Debug)]
pub struct Grant {
    pub name: String,
    /// Where the policy's folder is on this machine.
    pub root: PathBuf,
    /// The part of it that is granted. It renames nothing: `/NAME/…` still starts at `root`, so
    /// narrowing a grant cannot take a file out from under the policy's rules on paths.
    pub sub_path: Option<String>,
    pub class: Class,
}

impl Grant {
    pub(super) fn open_root(&self) -> Result<Dir, Fault> {
        Dir::open_ambient_dir(&self.root, ambient_authority()).map_err(|_| Fault::Unavailable)
    }

    /// The names that lead from `/` to the granted part.
    pub fn base(&self) -> Vec<&str> {
        let mut base = vec![self.name.as_str()];
        base.extend(without_dots(self.sub_path.as_deref().unwrap_or_default().split('/')));
        base
    }
}

/// An agent's grants, in order. Each call opens the folder that it needs, so one that is missing
/// or hung affects no other.
#[derive(Clone, Debug, Default)]
pub struct Folders(Vec<Arc<Grant>>);

impl Folders {
    pub fn new(grants: impl IntoIterator<Item = Grant>) -> Self {
        Self(grants.into_iter().map(Arc::new).collect())
    }

    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.0.iter().map(Arc::as_ref)
    }

    /// The place that `path` names.
    pub(crate) fn place(&self, path: &str) -> Result<Place, String> {
        let names = self.absolute(path)?;
        let grant = self.0.iter().find(|grant| names.starts_with(&grant.base()));
        grant.map(|grant| Place::resolve(grant, &names)).ok_or_else(|| self.not_granted(path))
    }

    /// Where a listing or search of `path` starts: there, or at each grant that lies below it.
    pub(crate) fn starts(&self, path: &str) -> Result<Vec<Place>, String> {
        let names = self.absolute(path)?;
        self.place(path).map(|place| vec![place]).or_else(|not_granted| {
            let below = self.0.iter().filter(|grant| grant.base().starts_with(&names));
            let starts: Vec<_> = below.map(|grant| Place::resolve(grant, &grant.base())).collect();
            if starts.is_empty() { Err(not_granted) } else { Ok(starts) }
        })
    }

    fn absolute<'a>(&'a self, path: &'a str) -> Result<Vec<&'a str>, String> {
        let first = self.0.first().ok_or("This agent has no folder. Its spec.folders grants one.")?;
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL among them."));
        }
        let base = if path.starts_with('/') { Vec::new() } else { first.base() };
        Ok(without_dots(base.into_iter().chain(path.split('/'))))
    }

    fn not_granted(&self, path: &str) -> String {
        let granted: Vec<_> = self.0.iter().map(|grant| spell(grant.base())).collect();
        format!("{path} is not in a granted folder. Paths start with one of: {}", granted.join(", "))
    }
}

pub(super) fn spell(names: Vec<&str>) -> String {
    format!("/{}", names.join("/"))
}
