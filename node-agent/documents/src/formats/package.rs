//! The zip archive of an office document, read under caps.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::markup::{self, Dialect, Flat};
use crate::{Document, Fault, fault::damaged, text};

pub(crate) const MAX_ENTRIES: usize = 10_000;
pub(crate) const MAX_INFLATED_BYTES: u64 = 64 << 20;

/// Pictures, sound, film and fonts, by extension.
const MEDIA: [&str; 22] = [
    "bmp", "emf", "fntdata", "gif", "jfif", "jpeg", "jpg", "m4a", "mov", "mp3", "mp4", "odttf", "otf", "png",
    "svg", "svm", "tif", "tiff", "ttf", "wav", "wdp", "wmf",
];
/// What programs keep for themselves, and the previews of objects that are entries too.
const MACHINERY: [&str; 5] =
    ["printersettings", "layout-cache", "objectreplacements/", "theme/", "calcchain"];

pub(super) struct Package<'a> {
    pub bytes: &'a [u8],
    archive: ZipArchive<Cursor<&'a [u8]>>,
    taken: Vec<bool>,
    /// How many more bytes may be inflated.
    allowance: u64,
    is_embedded: bool,
}

/// What one entry says of another.
pub(super) struct Link {
    pub id: String,
    /// Such as `header` or `notesSlide`.
    pub kind: String,
    pub target: String,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Fault> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        if archive.len() > MAX_ENTRIES {
            return Err(Fault::TooManyEntries);
        }
        // One entry could be shown and its namesake classified.
        if archive.has_duplicate_names() {
            return Err(Fault::Damaged);
        }
        let taken = vec![false; archive.len()];
        Ok(Self { bytes, archive, taken, allowance: MAX_INFLATED_BYTES, is_embedded: false })
    }

    /// An entry's text, which `sweep` then leaves out.
    pub fn take(&mut self, name: &str) -> Result<Option<String>, Fault> {
        let Some(index) = self.archive.index_for_name(name) else { return Ok(None) };
        self.taken[index] = true;
        let bytes = self.inflate(index)?;
        let text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(other) => text::as_saved(other.as_bytes()).ok_or(Fault::Damaged)?.into_owned(),
        };
        Ok(Some(text))
    }

    /// An entry that is to be shown. Its other text goes to the document's `rest`.
    pub fn show(&mut self, name: &str, dialect: Dialect, document: &mut Document) -> Result<Flat, Fault> {
        let flat = Flat::of(&self.take(name)?.ok_or(Fault::Damaged)?, dialect)?;
        document.push_rest(&flat.rest());
        Ok(flat)
    }

    /// The entries that the one of this name refers to. The package's own name is empty.
    pub fn links(&mut self, name: &str) -> Result<Vec<Link>, Fault> {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        let Some(index) = self.archive.index_for_name(&format!("{folder}_rels/{file}.rels")) else {
            return Ok(Vec::new());
        };
        let bytes = self.inflate(index)?;
        let xml = text::as_saved(&bytes).ok_or(Fault::Damaged)?;
        let link = |[id, kind, target]: [String; 3]| {
            let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
            Link { id, kind, target: resolve(folder, &target) }
        };
        let links = markup::attributes(&xml, "Relationship", ["Id", "Type", "Target"])?.into_iter().map(link);
        Ok(links.filter(|link| self.archive.index_for_name(&link.target).is_some()).collect())
    }

    /// Adds the text of every entry that was not taken to the document's `rest`.
    pub fn sweep(&mut self, dialect: Dialect, document: &mut Document) -> Result<(), Fault> {
        for index in 0..self.archive.len() {
            let name =
                self.archive.name_for_index(index).ok_or(Fault::Damaged)?.map_err(damaged)?.to_lowercase();
            let is_media = name.rsplit_once('.').is_some_and(|(_, extension)| MEDIA.contains(&extension));
            if self.taken[index] || is_media || MACHINERY.iter().any(|word| name.contains(word)) {
                continue;
            }
            let bytes = self.inflate(index)?;
            match text::as_saved(&bytes) {
                Some(xml) => match Flat::of(&xml, dialect) {
                    Ok(flat) => document.push_rest(&flat.everything()),
                    Err(_) => document.push_rest(&xml),
                },
                None => self.embedded(&bytes, document),
            }
            document.check_size()?;
        }
        Ok(())
    }

    /// A chart keeps its figures in a workbook of its own. Macros and other objects stay unread.
    fn embedded(&mut self, bytes: &[u8], document: &mut Document) {
        let opened = Package::open(bytes).ok().filter(|_| !self.is_embedded);
        let read = opened.and_then(|package| {
            let mut package = Package { allowance: self.allowance, is_embedded: true, ..package };
            let read = super::packaged(&mut package);
            self.allowance = package.allowance;
            read.ok()
        });
        document.partly_unread |= read.as_ref().is_none_or(|inner| inner.partly_unread);
        read.iter().flat_map(|inner| [&inner.text, &inner.rest]).for_each(|text| document.push_rest(text));
    }

    /// Bytes are counted as they come, because the size that an entry declares may be a lie.
    fn inflate(&mut self, index: usize) -> Result<Vec<u8>, Fault> {
        let entry = self.archive.by_index(index).map_err(damaged)?;
        if entry.size() > self.allowance {
            return Err(Fault::InflatesTooFar);
        }
        let mut bytes = Vec::with_capacity(entry.size() as usize);
        let length = entry.take(self.allowance + 1).read_to_end(&mut bytes).map_err(damaged)?;
        self.allowance = self.allowance.checked_sub(length as u64).ok_or(Fault::InflatesTooFar)?;
        Ok(bytes)
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let mut names = Vec::new();
    for name in if target.starts_with('/') { "" } else { folder }.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}
