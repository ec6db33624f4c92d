//! Files that appear whole or not at all, and only for their owner to read.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use tempfile::NamedTempFile;

use crate::exit::Usage;

pub struct Draft {
    file: NamedTempFile,
    folder: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn of(target: &Path) -> anyhow::Result<Self> {
        if target.metadata().is_ok_and(|existing| !existing.is_file()) {
            bail!(Usage(format!("{} is not a regular file", target.display())));
        }
        let folder = Path::new(".").join(target.parent().unwrap_or(target));
        let file = NamedTempFile::new_in(&folder).with_context(|| unwritable(target))?;
        Ok(Self { file, folder, target: target.to_owned() })
    }

    /// The one that the target is in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn write(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        self.file.write_all(bytes).with_context(|| unwritable(&self.target))
    }

    pub fn keep(self) -> anyhow::Result<()> {
        let keep = || {
            self.file.as_file().sync_all()?;
            self.file.persist(&self.target)?;
            File::open(&self.folder)?.sync_all()
        };
        keep().with_context(|| unwritable(&self.target))
    }

    pub fn replace(target: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let mut draft = Self::of(target)?;
        draft.write(bytes)?;
        draft.keep()
    }
}

fn unwritable(file: &Path) -> String {
    format!("cannot write {}", file.display())
}
