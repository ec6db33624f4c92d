//! The files of a folder as a batch's items.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use aedile_documents::{MAX_FILE_BYTES, is_document, text};
use globset::{Glob, GlobMatcher};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::capped;

/// What a template may name. The first is also the column of the results.
pub const FIELDS: [&str; 3] = ["path", "name", "text"];
pub const TEXT: usize = 2;

#[derive(Clone)]
pub struct Folder {
    root: PathBuf,
    glob: Option<GlobMatcher>,
}

pub struct Content {
    pub digest: String,
    /// Empty unless it was asked for.
    pub text: String,
    pub partly_unread: bool,
}

impl Folder {
    pub fn new(root: &Path, glob: Option<&str>) -> Result<Self, globset::Error> {
        let glob = glob.map(|glob| Glob::new(&format!("**/{glob}"))).transpose()?;
        Ok(Self { root: root.to_owned(), glob: glob.map(|glob| glob.compile_matcher()) })
    }

    /// Within the folder and in order of name, without hidden files and the locks that Office leaves.
    pub fn paths(&self) -> impl Iterator<Item = walkdir::Result<PathBuf>> + Send + use<> {
        let is_shown = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            entry.depth() == 0 || !name.starts_with(b".") && !name.starts_with(b"~$")
        };
        let Self { root, glob } = self.clone();
        WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_shown).filter_map(move |entry| {
            let chosen = entry.map(|entry| {
                let path = entry.path().strip_prefix(&root).ok().filter(|_| entry.path().is_file())?;
                glob.as_ref().is_none_or(|glob| glob.is_match(path)).then(|| path.to_owned())
            });
            chosen.transpose()
        })
    }

    /// The error follows the words "the file".
    pub fn read(&self, path: &Path, with_text: bool) -> Result<Content, String> {
        let read =
            File::open(self.root.join(path)).and_then(|file| capped::start_of(file, MAX_FILE_BYTES as u64));
        let bytes = read.map_err(|error| format!("cannot be read: {error}"))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("is larger than {} MiB; it has to be split first", MAX_FILE_BYTES >> 20));
        }
        let (text, partly_unread) = if !with_text {
            (String::new(), false)
        } else if is_document(&bytes) {
            let document = aedile_documents::read(&bytes).map_err(|fault| fault.to_string())?;
            (document.text, document.partly_unread)
        } else {
            (
                text::decode(&bytes).ok_or("is neither a document nor text in UTF-8 or UTF-16")?.into_owned(),
                false,
            )
        };
        Ok(Content { digest: hex::encode(Sha256::digest(&bytes)), text, partly_unread })
    }
}
