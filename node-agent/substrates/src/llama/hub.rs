//! A repository on a model hub: which of its files a server needs, and their digests.

use std::path::{Component, Path};

use aedile_crds::ModelSource;
use reqwest::{StatusCode, header::LINK};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{PrepareError, download::Source};
use crate::{Failure, http};

const PUBLIC_HUB: &str = "https://huggingface.co";
const MAX_PAGE_MIB: usize = 4;
const MAX_PAGES: usize = 20;
/// Configuration, tokenizer and template. Pickled weights and Python files could run code.
const SETTINGS: [&str; 5] = ["json", "txt", "model", "tiktoken", "jinja"];

pub(super) struct Repository<'a> {
    hub: Url,
    name: &'a str,
    revision: &'a str,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub path: String,
    pub size: Option<u64>,
    /// Git's name for the content.
    oid: Option<String>,
    /// Set for the large files, which are those that the hub has a SHA-256 of.
    lfs: Option<Pointer>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Pointer {
    oid: String,
}

impl File {
    pub fn unlisted(path: String) -> Self {
        Self { path, size: None, oid: None, lfs: None }
    }

    pub fn sha256(&self) -> Option<&str> {
        self.lfs.as_ref().map(|pointer| pointer.oid.as_str())
    }

    pub fn is_safetensors(&self) -> bool {
        self.path.ends_with(".safetensors") && !self.path.contains('/')
    }

    /// Whether vLLM reads it. A path that would leave the model's folder is no file of the model.
    pub fn is_for_vllm(&self) -> bool {
        let path = Path::new(&self.path);
        let is_setting =
            path.extension().is_some_and(|extension| SETTINGS.iter().any(|known| extension == *known));
        path.components().all(|part| matches!(part, Component::Normal(_)))
            && (is_setting || self.is_safetensors())
    }
}

impl<'a> Repository<'a> {
    /// `mirror` is the installation's; the model's own comes first.
    pub fn new(name: &'a str, model: &'a ModelSource, mirror: Option<&str>) -> Result<Self, PrepareError> {
        let hub = model.hub.as_deref().or(mirror).unwrap_or(PUBLIC_HUB);
        Ok(Self {
            hub: http::parse_url(hub).map_err(PrepareError::Download)?,
            name,
            revision: model.revision(),
        })
    }

    pub fn url_of(&self, file: &File) -> Url {
        self.url(self.name.split('/').chain(["resolve", self.revision]).chain(file.path.split('/')))
    }

    /// `None` from a mirror that serves files and no listing.
    pub async fn list(&self, source: &Source<'_>) -> Result<Option<Vec<File>>, PrepareError> {
        let mut url = self
            .url(["api", "models"].into_iter().chain(self.name.split('/')).chain(["tree", self.revision]));
        url.set_query(Some("recursive=true"));
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let failed = |failure: Failure| PrepareError::Download(failure.at(&url, None));
            let response = source.get(&url).send().await.map_err(http::transport).map_err(failed)?;
            match response.status() {
                StatusCode::OK => {}
                StatusCode::NOT_FOUND => return Ok(None),
                _ => return Err(source.refused(&url, response).await),
            }
            // The token goes with the request, so only the query is taken from the link.
            let next = response.headers().get(LINK).and_then(|link| next_page(link.to_str().ok()?));
            let page = http::read(response, MAX_PAGE_MIB).await.map_err(failed)?;
            let page: Vec<File> = serde_json::from_slice(&page)
                .map_err(|_| failed(Failure::invalid("this is no list of files")))?;
            files.extend(page);
            match next {
                Some(next) => url.set_query(next.query()),
                None => return Ok(Some(files)),
            }
        }
        Err(PrepareError::Repository(format!("{} has too many files; put the model on a volume", self.name)))
    }

    fn url<'p>(&self, segments: impl Iterator<Item = &'p str>) -> Url {
        let mut url = self.hub.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }
}

/// From `<URL>; rel="next"`.
fn next_page(link: &str) -> Option<Url> {
    let next = link.split(',').find(|link| link.contains("rel=\"next\""))?;
    next.split_once('<')?.1.split_once('>')?.0.parse().ok()
}
