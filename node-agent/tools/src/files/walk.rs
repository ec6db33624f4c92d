//! Visiting what lies below a place, in order of name, without what the policy denies.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType, Metadata};

use super::place::Opened;
use super::resolve::{is_projection, virtual_path};
use super::{Fault, Kind, Place, Reader};

const MAX_ENTRIES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;
const MAX_TIME: Duration = Duration::from_secs(60);

/// A file, folder or other thing that a walk came to.
pub(crate) struct Entry<'a> {
    pub place: &'a Place,
    pub kind: Kind,
    /// It stands for what the link leads to.
    pub is_link: bool,
    pub(super) dir: &'a Arc<Dir>,
    pub(super) name: &'a OsStr,
}

impl Entry<'_> {
    pub fn metadata(&self) -> Option<Metadata> {
        self.dir.symlink_metadata(self.name).ok()
    }

    pub fn file_name(&self) -> &str {
        self.place.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn keep(&self) -> Kept {
        let Self { place, kind, is_link, dir, name } = *self;
        Kept { place: place.clone(), kind, is_link, dir: dir.clone(), name: name.to_owned() }
    }
}

/// An entry for after the walk has gone on. It keeps its folder open.
#[derive(Clone)]
pub(crate) struct Kept {
    place: Place,
    kind: Kind,
    is_link: bool,
    dir: Arc<Dir>,
    name: OsString,
}

impl Kept {
    pub fn entry(&self) -> Entry<'_> {
        Entry { place: &self.place, kind: self.kind, is_link: self.is_link, dir: &self.dir, name: &self.name }
    }

    pub fn is_beside(&self, other: &Entry) -> bool {
        Arc::ptr_eq(&self.dir, other.dir)
    }
}

/// From then on, a call starts on no other file.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    pub fn has_passed(self) -> bool {
        Instant::now() > self.0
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
    #[error("there is more than {} s of reading", MAX_TIME.as_secs())]
    Time,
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
    deadline: Deadline,
    /// Folders that could not be opened, or lie too deep.
    pub skipped: usize,
}

impl<'a> Walk<'a> {
    pub fn new(denied: &'a dyn Fn(&str) -> bool, recursive: bool) -> Self {
        let deadline = Deadline(Instant::now() + MAX_TIME);
        Self { denied, recursive, reader: Reader::default(), entries: 0, deadline, skipped: 0 }
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    /// Visits what the folder at `start` holds, or the file at `start`.
    pub fn visit(&mut self, start: &Place, visit: &mut Visit) -> Result<(), Stop> {
        let Opened { dir, name, kind } = start.open().map_err(Stop::Failed)?;
        let entry = Entry { place: start, kind, is_link: false, dir: &Arc::new(dir), name };
        match kind {
            Kind::Folder => self.folder(start, entry.dir, 0, visit),
            _ if self.is_denied(&entry) => Err(Stop::Failed(Fault::Denied)),
            _ => visit(&entry, &mut self.reader),
        }
    }

    fn folder(&mut self, place: &Place, dir: &Arc<Dir>, depth: usize, visit: &mut Visit) -> Result<(), Stop> {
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
                    &Entry { place: &child, kind: file_type.into(), is_link: false, dir, name: &name },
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
        dir: &Arc<Dir>,
        name: &OsStr,
        depth: usize,
        visit: &mut Visit,
    ) -> Result<(), Stop> {
        let plain_name = |place: &Place| place.names().map(|names| virtual_path(&place.grant, names));
        let own_name = plain_name(&link);
        let place = &link.followed();
        match place.open() {
            Ok(target) => {
                let entry = Entry {
                    place,
                    kind: target.kind,
                    is_link: true,
                    dir: &Arc::new(target.dir),
                    name: target.name,
                };
                self.entry(&entry, (plain_name(place) == own_name).then_some(depth), visit)
            }
            Err(_) => self.entry(&Entry { place, kind: Kind::Other, is_link: true, dir, name }, None, visit),
        }
    }

    /// Goes into a folder if it is given the `depth` of the folder's parent.
    fn entry(&mut self, entry: &Entry, depth: Option<usize>, visit: &mut Visit) -> Result<(), Stop> {
        if self.is_denied(entry) {
            return Ok(());
        }
        if self.deadline.has_passed() {
            return Err(Stop::Time);
        }
        visit(entry, &mut self.reader)?;
        let Some(depth) = depth.filter(|_| self.recursive && entry.kind == Kind::Folder) else {
            return Ok(());
        };
        let walked = match entry.dir.open_dir_nofollow(entry.name) {
            Ok(dir) if depth < MAX_DEPTH => Some(self.folder(entry.place, &Arc::new(dir), depth + 1, visit)),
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
