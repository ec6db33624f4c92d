//! Commits and trees by their id, whether loose or packed.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::Files;
use super::pack::{Form, Pack, apply};
use crate::files::Walk;

pub(crate) type Id = [u8; 20];

pub(super) const MAX_OBJECT_BYTES: usize = 16 << 20;
/// Over one call: what is inflated, and the paths made of it.
const MAX_WORK_BYTES: usize = 256 << 20;
/// Git's own chains are 50 long.
const MAX_DELTAS: usize = 256;
const MAX_PACKS: usize = 128;

pub(super) fn parse_id(text: &str) -> Option<Id> {
    hex::decode(text.trim()).ok()?.try_into().ok()
}

pub(super) struct Objects<'a> {
    files: Files<'a>,
    packs: Vec<Pack>,
    allowance: usize,
}

impl<'a> Objects<'a> {
    pub fn open(files: Files<'a>) -> Self {
        let mut names = Vec::new();
        // A repository need have no packs.
        let _ = Walk::new(files.denied, false).visit(&files.git.below("objects/pack"), &mut |entry, _| {
            names.extend(entry.file_name().strip_suffix(".idx").map(str::to_owned));
            Ok(())
        });
        let file = |name: String| Some(files.place(&format!("objects/pack/{name}"))?.open_file().ok()?.0);
        let pack =
            |name| Some(Pack { index: file(format!("{name}.idx"))?, data: file(format!("{name}.pack"))? });
        Self {
            files,
            packs: names.into_iter().take(MAX_PACKS).filter_map(pack).collect(),
            allowance: MAX_WORK_BYTES,
        }
    }

    /// Each piece costs something, however short it is.
    pub fn spend(&mut self, bytes: usize) -> Option<()> {
        self.allowance = self.allowance.checked_sub(bytes + 256)?;
        Some(())
    }

    pub fn read(&mut self, id: Id) -> Option<Vec<u8>> {
        match self.packs.iter().enumerate().find_map(|(number, pack)| Some((number, pack.find(id)?))) {
            Some((pack, offset)) => self.packed(pack, offset, 0),
            None => self.loose(id),
        }
    }

    fn loose(&mut self, id: Id) -> Option<Vec<u8>> {
        let place = self.files.place(&format!("objects/{:02x}/{}", id[0], hex::encode(&id[1..])))?;
        let mut object = inflate(place.open_file().ok()?.0)?;
        self.spend(object.len())?;
        Some(object.split_off(memchr::memchr(0, &object)? + 1))
    }

    fn packed(&mut self, pack: usize, offset: u64, depth: usize) -> Option<Vec<u8>> {
        let (form, start) = self.packs[pack].header(offset).filter(|_| depth < MAX_DELTAS)?;
        let base = match form {
            Form::Whole => None,
            Form::Delta { base } => Some(self.packed(pack, base, depth + 1)?),
        };
        let stored = inflate(self.packs[pack].data_at(start)?)?;
        self.spend(stored.len())?;
        let Some(base) = base else { return Some(stored) };
        let object = apply(&stored, &base)?;
        self.spend(object.len()).map(|()| object)
    }
}

fn inflate(stored: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = ZlibDecoder::new(stored).take(MAX_OBJECT_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    (length <= MAX_OBJECT_BYTES).then_some(bytes)
}
