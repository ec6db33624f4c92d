//! Replacing a file so that a reader sees all of the old content or all of the new.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions, Permissions};

use super::{Fault, Kind, Place};

impl Place {
    /// Makes missing folders on the way. The content is on disk when this returns.
    pub fn write(&self, content: &[u8]) -> Result<(), Fault> {
        let (name, parents) = self.names()?.split_last().ok_or(Fault::IsAFolder)?;
        let dir = parents.iter().try_fold(self.grant.open_root()?, |dir, name| enter(&dir, name))?;
        let permissions = permissions_to_keep(&dir, name)?;

        let draft = format!(".aedile-{}.tmp", uuid::Uuid::now_v7().simple());
        let written = fill(&dir, &draft, permissions, content).and_then(|()| dir.rename(&draft, &dir, name));
        if written.is_err() {
            // The first error is the one to report, and there may be no draft to remove.
            let _ = dir.remove_file(&draft);
        }
        Ok(written.and_then(|()| sync(&dir))?)
    }

    /// Keeps other edits out until the result is dropped. The lock is on the folder, because the file
    /// is about to be another.
    pub fn wait_for_turn(&self) -> Result<File, Fault> {
        let folder = self.open()?.dir.open(".")?.into_std();
        // Some network file systems have no locks, and edits should still work there.
        let _: io::Result<()> = folder.lock();
        Ok(folder)
    }
}

fn enter(dir: &Dir, name: &OsStr) -> Result<Dir, Fault> {
    match dir.create_dir(name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        created => created.and_then(|()| sync(dir))?,
    }
    dir.open_dir_nofollow(name).map_err(|_| Fault::Changed)
}

fn permissions_to_keep(dir: &Dir, name: &OsStr) -> Result<Option<Permissions>, Fault> {
    let metadata = match dir.symlink_metadata(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    match Kind::from(metadata.file_type()) {
        // A rename would succeed, against the wish of whoever protected the file.
        Kind::File if metadata.permissions().readonly() => Err(Fault::Io(ErrorKind::PermissionDenied)),
        Kind::File => Ok(Some(metadata.permissions())),
        Kind::Folder => Err(Fault::IsAFolder),
        Kind::Other if metadata.is_symlink() => Err(Fault::Changed),
        Kind::Other => Err(Fault::Special),
    }
}

fn fill(dir: &Dir, name: &str, permissions: Option<Permissions>, content: &[u8]) -> io::Result<()> {
    let mut file = dir.open_with(name, OpenOptions::new().write(true).create_new(true))?;
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    file.write_all(content)?;
    file.sync_all()
}

/// A `Dir` may be an `O_PATH` handle, which cannot be synced itself.
fn sync(dir: &Dir) -> io::Result<()> {
    dir.open(".")?.sync_all()
}
