//! Reading what the user names without trusting its size: it may be a device, a pipe or the wrong file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// One byte more than `cap` at most, so that the caller can tell that there is more.
pub fn start_of(source: impl Read, cap: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(cap + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// All of `source`, or an error that ends with `advice`.
pub fn all_of(source: impl Read, max_mib: u64, advice: &str) -> io::Result<Vec<u8>> {
    match start_of(source, max_mib << 20)? {
        bytes if bytes.len() as u64 <= max_mib << 20 => Ok(bytes),
        _ => Err(io::Error::other(format!("it is larger than {max_mib} MiB; {advice}"))),
    }
}

/// A key or a checkpoint.
pub fn short_file(path: &Path) -> io::Result<Vec<u8>> {
    all_of(File::open(path)?, 1, "check that it is the right file")
}
