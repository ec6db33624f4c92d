//! Visiting what lies below a place, in order of name, without what the policy denies.

use std::ffi::{OsStr, OsString};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};

use super::resolve::{is_projection, virtual_path};
use super::{Fault, Kind, Place, Reader};

const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 64;
const MAX_TOTAL_BYTES: u64 = 1 << 30;

/// A file, folder or other thing that a walk came to.
pub(crate) struct Entry<'a> {
    pub place: &'a Place,
    pub kind: Kind,
    pub(super) dir: &'a Dir,
    pub(super) name: &'a OsStr,
}

impl Entry<'_> {
    pub fn size(&self) -> Option<u64> {
        self.dir.symlink_metadata(self.name).ok().map(|metadata| metadata.len())
    }
}

/// Why a walk ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stop {
    #[error("the result is as long as it may be")]
    Full,
    #[error("there are more matches than max_results")]
    MaxResults,
    #[error("there are more than {MAX_ENTRIES} entries")]
    Entries,
    #[error("there is more than {} GiB to read", MAX_TOTAL_BYTES >> 30)]
    Bytes,
    #[error("{0}")]
    Failed(Fault),
}

type Visit<'a> = dyn FnMut(&Entry, &mut Reader) -> Result<(), Stop> + 'a;

/// One call's walk. Its limits hold over all the places that it starts from.
pub(crate) struct Walk<'a> {
    denied: &'a dyn Fn(&str) -> bool,
    recursive: bool,
    reader: Reader,
    entries: usize,
    /// Folders that could not be opened, or lie too deep.
    pub skipped: usize,
}

impl<'a> Walk<'a> {
    pub fn new(denied: &'a dyn Fn(&str) -> bool, recursive: bool) -> Self {
        Self { denied, recursive, reader: Reader::default(), entries: 0, skipped: 0 }
    }

    /// Visits what the folder at `start` holds, or the file at `start`.
    pub fn visit(&mut self, start: &Place, visit: &mut Visit) -> Result<(), Stop> {
        let opened = start.open().map_err(Stop::Failed)?;
        match opened.kind {
            Kind::Folder => self.folder(start, &opened.dir, 0, visit),
            kind => {
                visit(&Entry { place: start, kind, dir: &opened.dir, name: opened.name }, &mut self.reader)
            }
        }
    }

    fn folder(&mut self, place: &Place, dir: &Dir, depth: usize, visit: &mut Visit) -> Result<(), Stop> {
        let at_top = place.names().is_ok_and(<[_]>::is_empty);
        for (name, file_type) in self.children(dir)? {
            if at_top && is_projection(&name) {
                continue;
            }
            let child = place.child(&name);
            if file_type.is_symlink() {
                self.link(child, dir, &name, depth, visit)?;
            } else {
                self.entry(
                    &Entry { place: &child, kind: file_type.into(), dir, name: &name },
                    Some(depth),
                    visit,
                )?;
            }
        }
        Ok(())
    }

    fn children(&mut self, dir: &Dir) -> Result<Vec<(OsString, FileType)>, Stop> {
        let failed = |error: std::io::Error| Stop::Failed(error.into());
        let mut children = Vec::new();
        for entry in dir.entries().map_err(failed)? {
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                return Err(Stop::Entries);
            }
            let entry = entry.map_err(failed)?;
            // Some network file systems leave the type out of a directory's entries.
            let file_type = match entry.file_type().map_err(failed)? {
                unknown if unknown == FileType::unknown() => entry.metadata().map_err(failed)?.file_type(),
                known => known,
            };
            children.push((entry.file_name(), file_type));
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }

    /// A link stands for its target. The walk goes into a linked folder only where that is the
    /// folder's plain name in a ConfigMap, so nothing is visited twice and no loop is entered.
    fn link(
        &mut self,
        link: Place,
        dir: &Dir,
        name: &OsStr,
        depth: usize,
        visit: &mut Visit,
    ) -> Result<(), Stop> {
        let plain_name = |place: &Place| place.names().map(|names| virtual_path(&place.grant, names));
        let own_name = plain_name(&link);
        let place = &link.followed();
        match place.open() {
            Ok(target) => {
                let entry = Entry { place, kind: target.kind, dir: &target.dir, name: target.name };
                self.entry(&entry, (plain_name(place) == own_name).then_some(depth), visit)
            }
            Err(_) => self.entry(&Entry { place, kind: Kind::Other, dir, name }, None, visit),
        }
    }

    /// Goes into a folder if it is given the `depth` of the folder's parent.
    fn entry(&mut self, entry: &Entry, depth: Option<usize>, visit: &mut Visit) -> Result<(), Stop> {
        if self.is_denied(entry) {
            return Ok(());
        }
        if self.reader.total() > MAX_TOTAL_BYTES {
            return Err(Stop::Bytes);
        }
        visit(entry, &mut self.reader)?;
        let Some(depth) = depth.filter(|_| self.recursive && entry.kind == Kind::Folder) else {
            return Ok(());
        };
        let walked = match entry.dir.open_dir_nofollow(entry.name) {
            Ok(dir) if depth < MAX_DEPTH => Some(self.folder(entry.place, &dir, depth + 1, visit)),
            _ => None,
        };
        match walked {
            None | Some(Err(Stop::Failed(_))) => self.skipped += 1,
            Some(outcome) => outcome?,
        }
        Ok(())
    }

    /// `/NAME/hr/**` matches `/NAME/hr/`, and so hides the folder with its content.
    fn is_denied(&self, entry: &Entry) -> bool {
        let denied = self.denied;
        (entry.place.spellings.iter())
            .any(|path| denied(path) || entry.kind == Kind::Folder && denied(&format!("{path}/")))
    }
}
