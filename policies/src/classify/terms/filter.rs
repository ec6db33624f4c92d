//! A Bloom filter over the letters of the terms, read from their end, eight bytes at a time.

/// How many bytes of a term are hashed in one step.
pub(super) const CHUNK: usize = 8;

/// Up to eight bytes of letters, blind to ASCII case. The last is the highest, and unused ones are zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Chunk(u64);

impl Chunk {
    /// The end of `letters`.
    #[inline]
    pub fn ending(letters: &[u8]) -> Self {
        const LOWER_CASE: u64 = u64::from_le_bytes([0x20; CHUNK]);
        Self(match letters.last_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes) | LOWER_CASE,
            None => letters.iter().fold(0, |chunk, &byte| chunk >> 8 | u64::from(byte | 0x20) << 56),
        })
    }

    /// Its last `len` bytes, or all of it.
    #[inline]
    pub fn last(self, len: usize) -> Self {
        const MASKS: [u64; CHUNK + 1] = {
            let (mut masks, mut len) = ([0; CHUNK + 1], 1);
            while len <= CHUNK {
                masks[len] = u64::MAX << (8 * (CHUNK - len));
                len += 1;
            }
            masks
        };
        Self(self.0 & MASKS[len.min(CHUNK)])
    }

    /// The end of these letters followed by `word`, which has `len` bytes and is not empty.
    #[inline]
    pub fn followed_by(self, word: Self, len: usize) -> Self {
        Self(self.0 >> 8 >> (8 * (len.min(CHUNK) - 1)) | word.0)
    }
}

/// The hash of some chunks.
#[derive(Clone, Copy, Default)]
pub(super) struct Hash(u64);

impl Hash {
    #[inline]
    pub fn then(self, Chunk(chunk): Chunk) -> Self {
        let product = u128::from(self.0 ^ chunk) * 0x9e37_79b9_7f4a_7c15;
        Self((product >> 64) as u64 ^ product as u64)
    }

    /// Of the last `len` bytes of `letters`, or its last chunk if that is shorter.
    #[inline]
    pub fn of_ending(letters: &[u8], len: usize) -> Self {
        Self::default().then(Chunk::ending(letters).last(len))
    }

    /// What the filter must hold for `letters`: the hash after each chunk.
    pub fn trail(letters: &[u8]) -> impl Iterator<Item = Self> {
        letters.rchunks(CHUNK).scan(Self::default(), |hash, chunk| {
            *hash = hash.then(Chunk::ending(chunk));
            Some(*hash)
        })
    }
}

/// Both bits of a hash are in one word, so a lookup is one read from memory.
pub(super) struct Filter(Vec<u64>);

impl Filter {
    pub fn new(hashes: &[Hash]) -> Self {
        // Sixteen to 32 bits a hash: few false alarms, and 100,000 terms still fit in a core's cache.
        let mut words = vec![0; (hashes.len() / 4).max(512).next_power_of_two()];
        let last = words.len() - 1;
        for &Hash(hash) in hashes {
            words[(hash >> 12) as usize & last] |= 1 << (hash & 63) | 1 << (hash >> 6 & 63);
        }
        Self(words)
    }

    #[inline]
    pub fn may_hold(&self, Hash(hash): Hash) -> bool {
        let word = self.0[(hash >> 12) as usize & (self.0.len() - 1)];
        word >> (hash & 63) & word >> (hash >> 6 & 63) & 1 == 1
    }
}
