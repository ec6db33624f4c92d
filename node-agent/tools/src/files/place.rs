//! A resolved path, and opening it again without following a link.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use aedile_policies::Label;
use aedile_policies::classify::Classifier;
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};

use super::folders::spell;
use super::resolve::resolve;
use super::{Fault, Grant};

/// Somewhere in a granted folder. Nothing need exist there.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub grant: Arc<Grant>,
    /// The virtual paths that lead here. The first is the one that the model used or is shown.
    pub spellings: Vec<String>,
    /// The names below the grant's root, none of which was a link.
    pub(super) names: Result<Vec<OsString>, Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Folder,
    /// A pipe, socket or device, or a link that leads to nothing within the grant.
    Other,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        match (file_type.is_file(), file_type.is_dir()) {
            (true, _) => Self::File,
            (_, true) => Self::Folder,
            _ => Self::Other,
        }
    }
}

/// A name in an open folder. A folder's own handle has the name `.`.
pub(crate) struct Opened<'a> {
    pub dir: Dir,
    pub name: &'a OsStr,
    pub kind: Kind,
}

impl Place {
    /// `path` starts with the grant's name.
    pub(super) fn resolve(grant: &Arc<Grant>, path: &[&str]) -> Self {
        let mut spellings = vec![spell(path.to_vec())];
        let names = resolve(grant, path.iter().skip(1).map(OsString::from).collect(), &mut spellings);
        Self { grant: grant.clone(), spellings, names }
    }

    pub fn path(&self) -> &str {
        &self.spellings[0]
    }

    pub fn is_denied(&self, denied: &dyn Fn(&str) -> bool) -> bool {
        self.spellings.iter().any(|path| denied(path))
    }

    /// What the rules on paths say of any of its names.
    pub fn label_path(&self, classifier: &Classifier) -> Label {
        let mut label = Label::default();
        self.spellings.iter().for_each(|path| label.join(&classifier.label_path(path)));
        label
    }

    pub fn kind(&self) -> Result<Kind, Fault> {
        self.open().map(|opened| opened.kind)
    }

    /// Whether anything may be there.
    pub fn exists(&self) -> bool {
        self.kind() != Err(Fault::Missing)
    }

    /// The place that these names lead to from here. Opening it follows no link, and no `..`.
    pub fn below(&self, path: &str) -> Self {
        let mut spellings = self.spellings.clone();
        spellings.iter_mut().for_each(|spelling| spelling.extend(["/", path]));
        let plain = path.split('/').all(|name| !matches!(name, "" | "." | ".."));
        let names = if plain { self.names() } else { Err(Fault::Missing) };
        let names = names.map(|names| names.iter().cloned().chain(path.split('/').map(Into::into)).collect());
        Self { grant: self.grant.clone(), spellings, names }
    }

    pub(super) fn names(&self) -> Result<&[OsString], Fault> {
        self.names.as_deref().map_err(|fault| *fault)
    }

    pub(super) fn child(&self, name: &OsStr) -> Self {
        let shown = name.to_string_lossy();
        Self {
            grant: self.grant.clone(),
            spellings: self.spellings.iter().map(|path| [path, "/", &shown].concat()).collect(),
            names: self.names().map(|names| names.iter().cloned().chain([name.to_owned()]).collect()),
        }
    }

    /// The place that this one leads to, if its last name is a link.
    pub fn followed(mut self) -> Self {
        self.names = self.names.and_then(|names| resolve(&self.grant, names.into(), &mut self.spellings));
        self
    }

    pub(super) fn open(&self) -> Result<Opened<'_>, Fault> {
        let names = self.names()?;
        let mut dir = self.grant.open_root()?;
        for (index, name) in names.iter().enumerate() {
            let file_type = dir.symlink_metadata(name)?.file_type();
            match Kind::from(file_type) {
                Kind::Folder => dir = dir.open_dir_nofollow(name)?,
                _ if file_type.is_symlink() || index + 1 < names.len() => return Err(Fault::Changed),
                kind => return Ok(Opened { dir, name, kind }),
            }
        }
        Ok(Opened { dir, name: OsStr::new("."), kind: Kind::Folder })
    }
}
