//! Builds, signs and reads the archives that hold Python tools and workflows.
//!
//! A [`Package`] is a zip with a [`Manifest`], the author's files, wheels under `wheels/`, and any number
//! of signatures. It comes from elsewhere, so [`Package::read`] checks every name and counts every byte
//! as it inflates, in the wheels too. Nothing here runs its code or touches a disk.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

mod archive;
mod manifest;
mod signature;
#[cfg(test)]
mod tests;
mod unpack;

use std::{
    collections::BTreeMap,
    io::{Cursor, Write},
};

use archive::{Allowance, Place};
pub use archive::{Caps, MAX_ENTRIES, MAX_ENTRY};
use bytes::Bytes;
use ed25519_dalek::SigningKey;
pub use manifest::{Function, Manifest};
use sha2::{Digest, Sha256};
pub use unpack::{CODE_FOLDER, SDK_FOLDER, SITE_FOLDER};
use zip::{CompressionMethod, DateTime, ZipWriter, write::SimpleFileOptions};

pub const MANIFEST: &str = "aedile.json";
pub const SIGNATURES: &str = "SIGNATURES";
pub const WHEELS: &str = "wheels/";
/// Before the name of a package's tool, as agents and policies know it.
pub const TOOL_PREFIX: &str = "python__";

/// Names are quoted with their control characters escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is larger than {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("it has more than {0} entries")]
    TooManyEntries(usize),
    #[error("{name:?} inflates to more than {} MiB", .cap >> 20)]
    EntryTooLarge { name: String, cap: u64 },
    #[error("it inflates to more than {} MiB in all", .0 >> 20)]
    InflatesTooFar(u64),
    #[error("the name {0:?} is not a plain relative path")]
    BadName(String),
    #[error("{0:?} is a symbolic link")]
    Link(String),
    #[error("a name appears twice in it")]
    Duplicate,
    #[error("it is not a zip archive, or is damaged: {0}")]
    Damaged(String),
    #[error("in {wheel:?}: {error}")]
    Wheel { wheel: String, error: Box<Error> },
    #[error("it has no {MANIFEST}; make it with `aedile package build`")]
    NoManifest,
    #[error("its {MANIFEST} is invalid: {0}")]
    Manifest(String),
    #[error("it was altered after it was signed")]
    Altered,
    #[error("its SHA-256 is {0}, which is not the one given")]
    WrongDigest(String),
    #[error("it is not signed, and a Policy requires that; use `aedile package sign`")]
    Unsigned,
    #[error("none of its signers is in a Policy's packages.trustedKeys")]
    Untrusted,
    #[error("it cannot be unpacked: {0}")]
    Unpack(std::io::Error),
}

impl Error {
    pub fn refusal(self) -> String {
        let is_large = matches!(
            self,
            Self::TooLarge(_)
                | Self::TooManyEntries(_)
                | Self::EntryTooLarge { .. }
                | Self::InflatesTooFar(_)
        );
        let advice = if is_large { "; split it, or keep its data in a folder" } else { "" };
        format!("the package is refused: {self}{advice}")
    }
}

/// An archive that keeps to the caps and path rules, and whose every signature holds.
#[derive(Clone, Debug)]
pub struct Package {
    pub manifest: Manifest,
    /// Public keys as policies write them, each with its signature.
    pub signers: BTreeMap<String, String>,
    /// The SHA-256 of each entry but the signatures, in hexadecimal.
    pub files: BTreeMap<String, String>,
    /// Of the whole archive.
    pub sha256: String,
    archive: Bytes,
    caps: Caps,
}

impl Package {
    /// `expected` is the SHA-256 that the archive must have, which is checked before it is parsed.
    pub fn read(archive: Bytes, caps: Caps, expected: Option<&str>) -> Result<Self, Error> {
        if archive.len() as u64 > caps.archive {
            return Err(Error::TooLarge(caps.archive));
        }
        let sha256 = digest(&archive);
        if expected.is_some_and(|expected| !expected.eq_ignore_ascii_case(&sha256)) {
            return Err(Error::WrongDigest(sha256));
        }
        let (mut manifest, mut signatures, mut files) = (None, Vec::new(), BTreeMap::new());
        Allowance::new(caps).walk(&archive, &mut |place, name, content| {
            match (place, name) {
                (Place::Wheel, _) => return Ok(()),
                (_, SIGNATURES) => signatures = content.to_vec(),
                (_, MANIFEST) => manifest = Some(content.to_vec()),
                _ => {}
            }
            files.insert(name.to_owned(), digest(content));
            Ok(())
        })?;
        files.remove(SIGNATURES);
        let signers = signature::verify(&signatures, &files)?;
        let manifest = Manifest::parse(&manifest.ok_or(Error::NoManifest)?)?;
        Ok(Self { manifest, signers, files, sha256, archive, caps })
    }

    /// The same files always give the same bytes. What could not be read back is not built.
    pub fn build(files: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in files {
            let method = if is_wheel(name) { CompressionMethod::Stored } else { CompressionMethod::Deflated };
            let options = SimpleFileOptions::default().compression_method(method);
            zip.start_file(name, options.last_modified_time(DateTime::DEFAULT)).map_err(damaged)?;
            zip.write_all(content).map_err(damaged)?;
        }
        Self::read(zip.finish().map_err(damaged)?.into_inner().into(), Caps::FILE, None)
    }

    /// Adds a signature to those that it has.
    pub fn sign(&self, key: &SigningKey) -> Result<Self, Error> {
        let mut files = BTreeMap::new();
        Allowance::new(self.caps).walk(&self.archive, &mut |place, name, content| {
            if place == Place::Package {
                files.insert(name.to_owned(), content.to_vec());
            }
            Ok(())
        })?;
        files.insert(SIGNATURES.to_owned(), signature::add(self.signers.clone(), key, &self.files));
        Self::build(&files)
    }

    /// `trusted` has one list of keys for each policy that requires a signature.
    pub fn check_signers(&self, trusted: &[Vec<String>]) -> Result<(), Error> {
        if trusted.iter().all(|keys| keys.iter().any(|key| self.signers.contains_key(key.trim()))) {
            return Ok(());
        }
        Err(if self.signers.is_empty() { Error::Unsigned } else { Error::Untrusted })
    }

    pub fn archive(&self) -> &Bytes {
        &self.archive
    }

    /// Frees the archive's bytes. What was read from them stays, but it cannot be unpacked or signed again.
    pub fn release_archive(&mut self) {
        self.archive = Bytes::new();
    }
}

pub fn is_wheel(name: &str) -> bool {
    name.starts_with(WHEELS) && name.ends_with(".whl")
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}
