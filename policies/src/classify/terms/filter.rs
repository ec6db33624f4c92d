//! A Bloom filter over the letters of the terms, read eight bytes at a time.

/// How many bytes of a term are hashed in one step.
pub(super) const CHUNK: usize = 8;

/// The hash of some whole chunks, and perhaps a last, shorter one.
#[derive(Clone, Copy, Default)]
pub(super) struct Hash(u64);

impl Hash {
    pub fn then(self, chunk: u64) -> Self {
        let product = u128::from(self.0 ^ chunk ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        Self((product >> 64) as u64 ^ product as u64)
    }

    /// Ends with the first `len` bytes of `chunk`, where `len` is less than [`CHUNK`].
    pub fn ending(self, chunk: u64, len: usize) -> Self {
        self.then(chunk & !(u64::MAX << (8 * (len % CHUNK))))
    }

    /// What the filter must hold for `letters`: a hash after each whole chunk, and one for the end.
    pub fn trail(letters: &[u8]) -> impl Iterator<Item = Self> {
        let (chunks, rest) = letters.as_chunks::<CHUNK>();
        let mut last = [0; CHUNK];
        last[..rest.len()].copy_from_slice(rest);
        chunks.iter().copied().chain([last]).scan(Self::default(), |hash, chunk| {
            *hash = hash.then(u64::from_le_bytes(chunk));
            Some(*hash)
        })
    }
}

/// Both bits of a hash are in one word, so a lookup is one read from memory.
pub(super) struct Filter(Vec<u64>);

impl Filter {
    pub fn new(hashes: &[Hash]) -> Self {
        // Sixteen to 32 bits a hash: few false alarms, and 100,000 terms still fit in a core's cache.
        let mut filter = Self(vec![0; (hashes.len() / 4).max(512).next_power_of_two()]);
        for &hash in hashes {
            let (word, bits) = filter.place(hash);
            filter.0[word] |= bits;
        }
        filter
    }

    pub fn may_hold(&self, hash: Hash) -> bool {
        let (word, bits) = self.place(hash);
        self.0[word] & bits == bits
    }

    fn place(&self, Hash(hash): Hash) -> (usize, u64) {
        ((hash >> 12) as usize & (self.0.len() - 1), 1 << (hash & 63) | 1 << (hash >> 6 & 63))
    }
}
