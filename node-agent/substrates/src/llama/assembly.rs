//! Puts a model of several files together, all from one state of its repository.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    PrepareError,
    download::{Source, lock},
    hub::{File, Repository},
    prepare::replace,
    progress::Progress,
};

pub(super) struct Assembly<'a> {
    source: &'a Source<'a>,
    repository: &'a Repository<'a>,
    /// Holds the listing by which the files that are there were fetched.
    listing: PathBuf,
    _lock: fs::File,
}

impl<'a> Assembly<'a> {
    /// Waits for its turn. `None` if another process has meanwhile made `last`, which marks the model as whole.
    pub async fn begin(
        source: &'a Source<'a>,
        repository: &'a Repository<'a>,
        last: &Path,
    ) -> Result<Option<Self>, PrepareError> {
        let listing = last.with_added_extension("listing");
        let lock_path = listing.with_added_extension("lock");
        let _lock = lock(&lock_path).await.map_err(PrepareError::at(&lock_path))?;
        Ok((!last.is_file()).then_some(Self { source, repository, listing, _lock }))
    }

    pub async fn fetch(&self, files: &[File], place: impl Fn(&str) -> PathBuf) -> Result<(), PrepareError> {
        self.discard_outdated(files, &place)?;
        let mut progress = Progress::new(files.iter().map(|file| file.size).sum());
        for file in files {
            let to = place(&file.path);
            self.source.download(&self.repository.url_of(file), file.sha256(), &to, &progress).await?;
            progress.done += to.metadata().map_err(PrepareError::at(&to))?.len();
        }
        Ok(())
    }

    /// Keeps only the files that an earlier attempt listed exactly as they are listed now.
    fn discard_outdated(&self, files: &[File], place: impl Fn(&str) -> PathBuf) -> Result<(), PrepareError> {
        let earlier = fs::read(&self.listing).unwrap_or_default();
        let earlier: Vec<File> = serde_json::from_slice(&earlier).unwrap_or_default();
        let differs = |file: &&File| earlier.contains(file) != files.contains(file);
        for path in earlier.iter().chain(files).filter(differs).map(|file| place(&file.path)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.map_err(PrepareError::at(&path))?,
            }
        }
        replace(&self.listing, &serde_json::json!(files).to_string()).map_err(PrepareError::at(&self.listing))
    }
}
