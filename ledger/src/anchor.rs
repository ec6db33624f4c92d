//! The latest checkpoints, kept outside the database so that a rollback of the database shows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::Checkpoint;
use crate::keys::folder_of;

/// By organisation.
pub type Checkpoints = BTreeMap<String, Checkpoint>;

#[async_trait]
pub trait Anchor: Send + Sync {
    async fn load(&self) -> io::Result<Checkpoints>;

    /// Applies [`advance`] to what is kept, atomically with respect to other writers, and durably.
    async fn advance(&self, newer: Checkpoints) -> io::Result<()>;
}

/// Takes those of `newer` that come after what is kept. Says whether there was one.
pub fn advance(kept: &mut Checkpoints, mut newer: Checkpoints) -> bool {
    newer.retain(|org, new| kept.get(org).is_none_or(|old| new.is_after(old)));
    let changed = !newer.is_empty();
    kept.extend(newer);
    changed
}

/// An anchor in one JSON file, which several processes may share.
pub struct FileAnchor(PathBuf);

impl FileAnchor {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    async fn with_file<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let path = self.0.clone();
        let result = tokio::task::spawn_blocking(move || job(&path)).await?;
        result.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.0.display())))
    }
}

#[async_trait]
impl Anchor for FileAnchor {
    async fn load(&self) -> io::Result<Checkpoints> {
        self.with_file(read).await
    }

    async fn advance(&self, newer: Checkpoints) -> io::Result<()> {
        self.with_file(|path| {
            // The file itself is replaced by each write, so it cannot carry the lock.
            let lock =
                File::options().create(true).append(true).mode(0o600).open(path.with_extension("lock"))?;
            lock.lock()?;
            let mut kept = read(path)?;
            if advance(&mut kept, newer) {
                let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
                file.write_all(&serde_json::to_vec_pretty(&kept)?)?;
                file.as_file().sync_all()?;
                file.persist(path)?;
                File::open(folder_of(path))?.sync_all()?;
            }
            Ok(())
        })
        .await
    }
}

fn read(path: &Path) -> io::Result<Checkpoints> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Checkpoints::new()),
        Err(error) => Err(error),
    }
}
