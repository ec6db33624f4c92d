//! Reading a file whole, as text.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::Read;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use encoding_rs::{Encoding, UTF_8};

use super::{Entry, Fault, Kind, Place};

/// A file is classified whole, so it has to fit in memory.
pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;

/// Reads one file after another into the same buffer.
#[derive(Default)]
pub(crate) struct Reader {
    buffer: Vec<u8>,
    total: u64,
}

impl Reader {
    /// Bytes read so far.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn read(&mut self, place: &Place) -> Result<Cow<'_, str>, Fault> {
        let opened = place.open()?;
        self.read_at(&opened.dir, opened.name, opened.kind)
    }

    pub fn read_entry(&mut self, entry: &Entry) -> Result<Cow<'_, str>, Fault> {
        self.read_at(entry.dir, entry.name, entry.kind)
    }

    fn read_at(&mut self, dir: &Dir, name: &OsStr, kind: Kind) -> Result<Cow<'_, str>, Fault> {
        match kind {
            Kind::File => {}
            Kind::Folder => return Err(Fault::IsAFolder),
            Kind::Other => return Err(Fault::Special),
        }
        // A link or a pipe may have taken the file's place since it was looked at.
        let file =
            dir.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Fault::Changed);
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(Fault::TooLarge);
        }
        self.buffer.clear();
        self.buffer.reserve(metadata.len() as usize + 1);
        let length = file.into_std().take(MAX_FILE_BYTES + 1).read_to_end(&mut self.buffer)? as u64;
        self.total += length;
        if length > MAX_FILE_BYTES {
            return Err(Fault::TooLarge);
        }
        decode(&self.buffer).ok_or(Fault::NotText)
    }
}

/// Lines end in `\n` alone, so that a pattern or a rule sees the same text however it was saved.
fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..])?;
    match memchr::memchr2(0, b'\r', text.as_bytes()) {
        None => Some(text),
        Some(_) if text.contains('\0') => None,
        Some(_) => Some(text.replace("\r\n", "\n").replace('\r', "\n").into()),
    }
}
