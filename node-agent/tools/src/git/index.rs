//! The index, of versions 2 to 4, as gitformat-index(5) has it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use sha1::{Digest, Sha1};

use super::objects::Id;
use super::pack::varint;
use crate::files::{Entry, Place, Reader};

pub(super) const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const TYPE: u32 = 0o170_000;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;
const STAGE: u16 = 0x3000;
const MAX_PATHS_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Index {
    pub files: BTreeMap<String, Staged>,
}

pub(crate) struct Staged {
    pub mode: u32,
    pub id: Id,
    pub is_conflicted: bool,
    is_checked_out: bool,
    size: u32,
    /// Absent if the file changed so shortly before the index was written that it proves nothing.
    modified: Option<(i64, i64)>,
}

impl Index {
    /// Split and sparse indexes are not read.
    pub(super) fn read(place: &Place) -> Option<Self> {
        let written = place.open_file().ok()?.0.metadata().ok()?.mtime();
        let mut reader = Reader::default();
        let mut rest = reader.bytes(place).ok()?.strip_prefix(b"DIRC")?;
        let version = number(&mut rest).filter(|version| (2..=4).contains(version))?;
        let (mut files, mut path, mut bytes) = (BTreeMap::new(), Vec::new(), 0);
        for _ in 0..number(&mut rest)? {
            let before = rest.len();
            let mut stat = [0; 10];
            stat.iter_mut().try_for_each(|field| number(&mut rest).map(|value| *field = value))?;
            let [_, _, seconds, nanoseconds, _, _, mode, _, _, size] = stat;
            let (id, flags) = (take(&mut rest)?, u16::from_be_bytes(take(&mut rest)?));
            let more_flags = if flags & EXTENDED == 0 { 0 } else { u16::from_be_bytes(take(&mut rest)?) };

            let dropped = if version == 4 { varint(&mut rest)? as usize } else { path.len() };
            path.truncate(path.len().checked_sub(dropped)?);
            path.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
            rest.split_off(..if version == 4 { 1 } else { 8 - (before - rest.len()) % 8 })?;
            bytes += path.len();
            if mode == FOLDER || bytes > MAX_PATHS_BYTES {
                return None;
            }
            let modified =
                Some((seconds.into(), nanoseconds.into())).filter(|(seconds, _)| *seconds < written);
            let (is_conflicted, is_checked_out) = (flags & STAGE != 0, more_flags & SKIP_WORKTREE == 0);
            let staged = Staged { mode, id, is_conflicted, is_checked_out, size, modified };
            files.insert(String::from_utf8_lossy(&path).into_owned(), staged);
        }
        (!rest.starts_with(b"link") || rest.len() == size_of::<Id>()).then_some(Self { files })
    }

    pub fn has_files_in(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        self.files.range(folder.clone()..).next().is_some_and(|(path, _)| path.starts_with(&folder))
    }
}

impl Staged {
    /// Links and submodules are not compared with what is on disk.
    pub fn is_comparable(&self) -> bool {
        self.mode & TYPE == FILE && self.is_checked_out
    }

    /// Whether the file on disk has this content, as it is or with other line endings.
    pub fn is_on_disk(&self, entry: &Entry, reader: &mut Reader) -> bool {
        let untouched = entry.metadata().is_some_and(|now| {
            use cap_std::fs::MetadataExt;
            now.len() as u32 == self.size && self.modified == Some((now.mtime(), now.mtime_nsec()))
        });
        let is = |bytes: &[u8]| {
            Sha1::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize() == self.id
        };
        let is_but_for_endings = |text: &str| is(text.replace("\r\n", "\n").as_bytes());
        untouched
            || reader
                .bytes(entry.place)
                .is_ok_and(|bytes| is(bytes) || str::from_utf8(bytes).is_ok_and(is_but_for_endings))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn number(bytes: &mut &[u8]) -> Option<u32> {
    take(bytes).map(u32::from_be_bytes)
}
