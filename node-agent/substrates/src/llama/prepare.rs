//! Puts a server's files in place before it starts.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use aedile_crds::llama::{Layout, LlamaServer, ModelSource};
use url::Url;

use super::download::download;
use crate::{Failure, Network, http};

/// These concern a Substrate's own settings and no run, so they may be logged.
#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("there are no weights at {}; check model.path and model.volume", .0.display())]
    Missing(PathBuf),
    #[error("the weights cannot be downloaded from {}", .0.text)]
    Download(Failure),
    #[error("the download has SHA-256 {found} and model.sha256 is {expected}; correct one of them")]
    Digest { expected: String, found: String },
}

impl PrepareError {
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// Writes the chat template and downloads the weights, unless they are there. Each file appears at its
/// path whole and checked, or not at all.
pub async fn prepare(server: &LlamaServer, layout: &Layout, network: &Network) -> Result<(), PrepareError> {
    if let Some(template) = &server.chat_template {
        replace(&layout.template, template).map_err(PrepareError::at(&layout.template))?;
    }
    if layout.weights.is_file() {
        return Ok(());
    }
    let url = server.model.download_url().ok_or_else(|| PrepareError::Missing(layout.weights.clone()))?;
    let url = at_chosen_hub(&url, &server.model, network).map_err(PrepareError::Download)?;
    download(&url, server.model.sha256.as_deref(), &layout.weights, network).await
}

fn at_chosen_hub(url: &str, model: &ModelSource, network: &Network) -> Result<Url, Failure> {
    let url = http::parse_url(url)?;
    match network.hub.as_ref().filter(|_| model.repo.is_some()) {
        Some(hub) => http::parse_url(&format!("{}{}", hub.trim_end_matches('/'), url.path())),
        None => Ok(url),
    }
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // The server may run as another user.
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
