//! Puts a server's files in place before it starts.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use aedile_crds::{Engine, Managed, ModelSource, managed::Layout};

use super::{
    assembly::Assembly,
    download::Source,
    hub::{File, Repository},
    progress::Progress,
};
use crate::{Failure, Network, http};

/// Marks a folder of weights as whole.
const COMPLETE: &str = ".complete";
const MAX_LISTINGS: usize = 5;

/// These concern a Substrate's own settings and no run, so they may be logged.
#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("there are no weights at {}; check model.path and model.volume", .0.display())]
    Missing(PathBuf),
    #[error("the weights cannot be downloaded from {}", .0.text)]
    Download(Failure),
    #[error("{0}")]
    Repository(String),
    #[error(
        "the download has SHA-256 {found}, not {expected}; check the source, and model.sha256 if it is set"
    )]
    Digest { expected: String, found: String },
}

impl PrepareError {
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// Writes the chat template and downloads the weights, unless they are there. Each file appears at its
/// path whole and checked, or not at all.
pub async fn prepare(
    managed: &Managed,
    layout: &Layout,
    token: Option<&str>,
    network: &Network,
) -> Result<(), PrepareError> {
    let (server, weights) = (&managed.server, &layout.weights);
    if let Some(template) = &server.chat_template {
        replace(&layout.template, template).map_err(PrepareError::at(&layout.template))?;
    }
    let model = &server.model;
    let is_there = match managed.engine {
        Engine::LlamaServer => weights.is_file(),
        Engine::Vllm => model.repo.is_none() && weights.is_dir() || weights.join(COMPLETE).is_file(),
    };
    if is_there {
        return Ok(());
    }
    match (&model.repo, &model.url) {
        (Some(name), _) => {
            let repository = Repository::new(name, model, network.hub.as_deref())?;
            let source = Source::new(network, token)?;
            match managed.engine {
                Engine::LlamaServer => fetch_gguf(&source, &repository, model, weights).await,
                Engine::Vllm => fetch_folder(&source, &repository, weights).await,
            }
        }
        (None, Some(url)) => {
            let url = http::parse_url(url).map_err(PrepareError::Download)?;
            Source::new(network, None)?
                .download(&url, model.sha256.as_deref(), weights, &Progress::new(None))
                .await
        }
        (None, None) => Err(PrepareError::Missing(weights.clone())),
    }
}

/// The first part comes last, so that the model is whole once it is there.
async fn fetch_gguf(
    source: &Source<'_>,
    repository: &Repository<'_>,
    model: &ModelSource,
    first: &Path,
) -> Result<(), PrepareError> {
    let mut parts = model.files().into_iter().rev().map(File::unlisted).collect::<Vec<_>>();
    if let (Some(sha256), [file]) = (&model.sha256, &parts[..]) {
        return source.download(&repository.url_of(file), Some(sha256), first, &Progress::new(None)).await;
    }
    let Some(assembly) = Assembly::begin(source, repository, first).await? else { return Ok(()) };
    if let Some(mut listed) = source.retrying(|| repository.list(source)).await? {
        for part in &mut parts {
            let index = listed.iter().position(|file| file.path == part.path);
            let absent = || PrepareError::Repository(format!("model.repo has no file {}", part.path));
            *part = listed.swap_remove(index.ok_or_else(absent)?);
        }
    }
    let beside_first = |part: &str| first.with_file_name(Path::new(part).file_name().unwrap_or_default());
    assembly.fetch(&parts, beside_first).await
}

async fn fetch_folder(
    source: &Source<'_>,
    repository: &Repository<'_>,
    folder: &Path,
) -> Result<(), PrepareError> {
    let complete = folder.join(COMPLETE);
    let Some(assembly) = Assembly::begin(source, repository, &complete).await? else { return Ok(()) };
    let mut fetched = Vec::new();
    // The small files have no digest, so only a second listing shows that the revision has not moved.
    for _ in 0..MAX_LISTINGS {
        let files = list_for_vllm(source, repository).await?;
        if files.len() == fetched.len() && files.iter().all(|file| fetched.contains(file)) {
            return replace(&complete, "").map_err(PrepareError::at(folder));
        }
        assembly.fetch(&files, |path| folder.join(path)).await?;
        fetched = files;
    }
    Err(PrepareError::Repository("model.repo keeps changing; set model.revision to a commit".into()))
}

async fn list_for_vllm(source: &Source<'_>, repository: &Repository<'_>) -> Result<Vec<File>, PrepareError> {
    let unusable = |why: &str| PrepareError::Repository(why.to_owned());
    let listed = source.retrying(|| repository.list(source)).await?;
    let mut files = listed.ok_or_else(|| unusable("the hub lists no such repo or revision; check both"))?;
    files.retain(File::is_for_vllm);
    if !files.iter().any(File::is_safetensors) {
        return Err(unusable("model.repo has no .safetensors file; for a GGUF file, use llamaServer"));
    }
    Ok(files)
}

pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // The server may run as another user.
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
