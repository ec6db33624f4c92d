//! Reading a file whole.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;

use aedile_documents::{is_document, text};
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};

use super::{Content, Entry, Fault, Kind, MAX_FILE_BYTES, Place, cache};

/// From this size on, classifying a text again for each slice costs more than keeping it.
const WORTH_KEEPING: usize = 1 << 20;

/// Reads one file after another into the same buffer.
#[derive(Default)]
pub(crate) struct Reader {
    buffer: Vec<u8>,
}

impl Reader {
    pub fn bytes(&mut self, place: &Place) -> Result<&[u8], Fault> {
        self.fill(place.open_file()?)
    }

    /// For a file that may be read again, slice by slice.
    pub fn read(&mut self, place: &Place) -> Result<Content<'_>, Fault> {
        match content(self.bytes(place)?)? {
            Content::Text(text) if text.len() >= WORTH_KEEPING => cache::text(&text).map(Content::Document),
            content => Ok(content),
        }
    }

    pub fn read_entry(&mut self, entry: &Entry) -> Result<Content<'_>, Fault> {
        content(self.fill(open(entry.dir, entry.name, entry.kind)?)?)
    }

    fn fill(&mut self, (file, length): (File, u64)) -> Result<&[u8], Fault> {
        if length > MAX_FILE_BYTES as u64 {
            return Err(Fault::TooLarge);
        }
        self.buffer.clear();
        self.buffer.reserve(length as usize + 1);
        if file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut self.buffer)? > MAX_FILE_BYTES {
            return Err(Fault::TooLarge);
        }
        Ok(&self.buffer)
    }
}

fn content(bytes: &[u8]) -> Result<Content<'_>, Fault> {
    if is_document(bytes) {
        cache::document(bytes).map(Content::Document)
    } else {
        text::decode(bytes).map(Content::Text).ok_or(Fault::NotText)
    }
}

impl Place {
    /// The file, and its length.
    pub fn open_file(&self) -> Result<(File, u64), Fault> {
        let opened = self.open()?;
        open(&opened.dir, opened.name, opened.kind)
    }
}

fn open(dir: &Dir, name: &OsStr, kind: Kind) -> Result<(File, u64), Fault> {
    match kind {
        Kind::File => {}
        Kind::Folder => return Err(Fault::IsAFolder),
        Kind::Other => return Err(Fault::Special),
    }
    // A link or a pipe may have taken the file's place since it was looked at.
    let file =
        dir.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file.into_std(), metadata.len())) } else { Err(Fault::Changed) }
}
