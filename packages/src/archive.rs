//! Reading a zip within caps. They apply to the bytes that come out, whatever its headers claim.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use crate::{Error, MANIFEST, SIGNATURES, damaged, is_wheel};

pub const MAX_ENTRIES: usize = 4096;
pub const MAX_ENTRY: u64 = 64 << 20;
/// In all of a package's wheels together.
const MAX_WHEEL_ENTRIES: usize = 32_768;
const MAX_MANIFEST: u64 = 1 << 20;
const MAX_SIGNATURES: u64 = 1 << 20;
const MAX_NAME: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub archive: u64,
    /// A wheel counts, and then so does what is in it.
    pub inflated: u64,
}

impl Caps {
    pub const FILE: Self = Self { archive: 256 << 20, inflated: 512 << 20 };
    /// Kubernetes holds no more, and the operator reads each such package whenever the catalog changes.
    pub const CONFIG_MAP: Self = Self { archive: 1 << 20, inflated: 16 << 20 };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Package,
    Wheel,
}

type Visit<'a> = dyn FnMut(Place, &str, &[u8]) -> Result<(), Error> + 'a;

/// What is left of the caps.
pub struct Allowance {
    caps: Caps,
    bytes: u64,
    wheel_entries: usize,
}

impl Allowance {
    pub fn new(caps: Caps) -> Self {
        Self { caps, bytes: caps.inflated, wheel_entries: MAX_WHEEL_ENTRIES }
    }

    /// Visits each file of the package, and each file in its wheels.
    pub fn walk(&mut self, archive: &[u8], visit: &mut Visit) -> Result<(), Error> {
        let entries = declared_entries(archive)?;
        if entries > MAX_ENTRIES {
            return Err(Error::TooManyEntries(MAX_ENTRIES));
        }
        self.files(archive, entries, Place::Package, visit)
    }

    fn wheel(&mut self, archive: &[u8], visit: &mut Visit) -> Result<(), Error> {
        let entries = declared_entries(archive)?;
        self.wheel_entries =
            self.wheel_entries.checked_sub(entries).ok_or(Error::TooManyEntries(MAX_WHEEL_ENTRIES))?;
        self.files(archive, entries, Place::Wheel, visit)
    }

    fn files(
        &mut self,
        archive: &[u8],
        entries: usize,
        place: Place,
        visit: &mut Visit,
    ) -> Result<(), Error> {
        let mut zip = ZipArchive::new(Cursor::new(archive)).map_err(damaged)?;
        // The library keeps the last of two entries with one name.
        if zip.len() < entries {
            return Err(Error::Duplicate);
        }
        if zip.len() > entries {
            return Err(damaged("it has more entries than it declares"));
        }
        let mut content = Vec::new();
        for index in 0..entries {
            let entry = zip.by_index(index).map_err(damaged)?;
            let name = plain_name(entry.name_raw())?.to_owned();
            if entry.is_symlink() {
                return Err(Error::Link(name));
            }
            if name.ends_with('/') {
                continue;
            }
            let cap = match (place, name.as_str()) {
                (Place::Package, MANIFEST) => MAX_MANIFEST,
                (Place::Package, SIGNATURES) => MAX_SIGNATURES,
                _ => MAX_ENTRY,
            };
            content.clear();
            let size = entry.take(cap.min(self.bytes) + 1).read_to_end(&mut content).map_err(damaged)? as u64;
            if size > cap {
                return Err(Error::EntryTooLarge { name, cap });
            }
            self.bytes = self.bytes.checked_sub(size).ok_or(Error::InflatesTooFar(self.caps.inflated))?;
            visit(place, &name, &content)?;
            if place == Place::Package && is_wheel(&name) {
                self.wheel(&content, visit)
                    .map_err(|error| Error::Wheel { wheel: name, error: error.into() })?;
            }
        }
        Ok(())
    }
}

/// From the record that ends a zip, so that too many are refused before any is parsed.
fn declared_entries(archive: &[u8]) -> Result<usize, Error> {
    const RECORD: usize = 22;
    let mut records = archive.windows(RECORD).rev().take(usize::from(u16::MAX) + 1);
    let record =
        records.find(|record| record.starts_with(b"PK\x05\x06")).ok_or_else(|| damaged("it has no end"))?;
    Ok(u16::from_le_bytes([record[10], record[11]]).into())
}

fn plain_name(raw: &[u8]) -> Result<&str, Error> {
    let plain = |name: &&str| {
        let mut parts = name.strip_suffix('/').unwrap_or(name).split('/');
        name.len() <= MAX_NAME
            && !name.contains(|character: char| character == '\\' || character.is_control())
            && name.as_bytes().get(1) != Some(&b':')
            && parts.all(|part| !matches!(part, "" | "." | ".."))
    };
    let shown = || String::from_utf8_lossy(&raw[..raw.len().min(MAX_NAME)]).into_owned();
    str::from_utf8(raw).ok().filter(plain).ok_or_else(|| Error::BadName(shown()))
}
