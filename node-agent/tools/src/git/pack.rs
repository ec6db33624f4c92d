//! Packs and their indexes of version 2, as gitformat-pack(5) has them.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use super::objects::{Id, MAX_OBJECT_BYTES};

const SIGNATURE: [u8; 8] = *b"\xfftOc\0\0\0\x02";
const FAN_OUT: u64 = 8;
const IDS: u64 = FAN_OUT + 256 * 4;
const MORE: u8 = 0x80;

pub(super) struct Pack {
    pub index: File,
    pub data: File,
}

pub(super) enum Form {
    Whole,
    /// It says how to make the object from the one at this offset.
    Delta {
        base: u64,
    },
}

impl Pack {
    /// The object's offset in the pack.
    pub fn find(&self, id: Id) -> Option<u64> {
        self.bytes(0).filter(|signature| *signature == SIGNATURE)?;
        let number = |at| self.bytes(at).map(u32::from_be_bytes).map(u64::from);
        let count = number(FAN_OUT + 255 * 4)?;
        let (mut low, mut high) = (0, number(FAN_OUT + u64::from(id[0]) * 4)?);
        while low < high {
            let middle = low.midpoint(high);
            match self.bytes::<20>(IDS + middle * 20)?.cmp(&id) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                // The ids are followed by checksums, offsets, and the offsets that need 64 bits.
                Ordering::Equal => {
                    let offset = number(IDS + count * 24 + middle * 4)?;
                    let Some(large) = offset.checked_sub(1 << 31) else { return Some(offset) };
                    return self.bytes(IDS + count * 28 + large * 8).map(u64::from_be_bytes);
                }
            }
        }
        None
    }

    fn bytes<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.index.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    }

    /// How the object at this offset is stored, and where its data starts.
    pub fn header(&self, offset: u64) -> Option<(Form, u64)> {
        let mut buffer = [0; 32];
        let length = self.data.read_at(&mut buffer, offset).ok()?;
        let mut rest = &buffer[..length];
        let kind = rest.first()? >> 4 & 7;
        skip_size(&mut rest)?;
        let form = match kind {
            6 => Form::Delta { base: offset.checked_sub(varint(&mut rest)?)? },
            7 => Form::Delta { base: self.find(rest.split_off(..20)?.try_into().ok()?)? },
            _ => Form::Whole,
        };
        Some((form, offset + (length - rest.len()) as u64))
    }

    pub fn data_at(&self, offset: u64) -> Option<&File> {
        (&self.data).seek(SeekFrom::Start(offset)).ok().map(|_| &self.data)
    }
}

fn skip_size(bytes: &mut &[u8]) -> Option<()> {
    while bytes.split_off_first()? & MORE != 0 {}
    Some(())
}

/// Git's "offset encoding".
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0_u64;
    loop {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & !MORE);
        if byte & MORE == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(1 << 7)?;
    }
}

pub(super) fn apply(mut delta: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    skip_size(&mut delta).and_then(|()| skip_size(&mut delta))?;
    let mut object = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        if instruction & MORE == 0 {
            object.extend_from_slice(delta.split_off(..usize::from(instruction))?);
        } else {
            // Its bits say which bytes follow, of four for the offset and three for the length.
            let mut fields = 0_u64;
            for byte in (0..7).filter(|byte| instruction >> byte & 1 == 1) {
                fields |= u64::from(*delta.split_off_first()?) << (8 * byte);
            }
            let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
            object.extend_from_slice(base.get(offset..)?.get(..if length == 0 { 1 << 16 } else { length })?);
        }
        if object.len() > MAX_OBJECT_BYTES {
            return None;
        }
    }
    Some(object)
}
