//! Fetches a large file: resumed, checked, and renamed into place only when whole.

use std::{
    fs::TryLockError,
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    RequestBuilder, Response, StatusCode,
    header::{CONTENT_RANGE, ETAG, IF_RANGE, RANGE},
};
use sha2::{Digest, Sha256};
use tokio::{fs, io::AsyncWriteExt};
use url::Url;

use super::{PrepareError, progress::Progress};
use crate::{Failure, FailureKind, Network, Reason, Secret, http};

const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(5);
const LOCK_POLL: Duration = Duration::from_millis(200);

/// A server that has weights.
pub(super) struct Source<'a> {
    client: reqwest::Client,
    token: Option<&'a str>,
}

struct Download<'a> {
    source: &'a Source<'a>,
    url: &'a Url,
    sha256: Option<&'a str>,
    progress: &'a Progress,
    partial: PathBuf,
    /// Holds the ETag of what `partial` is a part of.
    version: PathBuf,
}

impl<'a> Source<'a> {
    pub fn new(network: &Network, token: Option<&'a str>) -> Result<Self, PrepareError> {
        let client = network.download_client().map_err(PrepareError::Download)?;
        Ok(Self { client, token: token.map(str::trim).filter(|token| !token.is_empty()) })
    }

    /// The client drops the token when it is redirected to another origin.
    pub fn get(&self, url: &Url) -> RequestBuilder {
        self.token.iter().fold(self.client.get(url.clone()), RequestBuilder::bearer_auth)
    }

    pub async fn refused(&self, url: &Url, response: Response) -> PrepareError {
        let failure = match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Failure::new(
                FailureKind::Rejected,
                format!("{status}; check the name, and for a gated or private repo, model.tokenSecretRef"),
            ),
            _ => http::refusal(response).await,
        };
        PrepareError::Download(failure.at(url, self.token.map(Secret::new).as_ref()))
    }

    pub async fn retrying<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T, PrepareError>
    where
        F: Future<Output = Result<T, PrepareError>>,
    {
        let is_passing = |error: &PrepareError| {
            matches!(error, PrepareError::Download(failure) if matches!(failure.reason,
                Some(Reason::Unreachable | Reason::Timeout | Reason::Overloaded | Reason::ServerError)))
        };
        attempt.retry(RETRIES).when(is_passing).await
    }

    pub async fn download(
        &self,
        url: &Url,
        sha256: Option<&str>,
        to: &Path,
        progress: &Progress,
    ) -> Result<(), PrepareError> {
        let lock_path = to.with_added_extension("lock");
        let _lock = lock(&lock_path).await.map_err(PrepareError::at(&lock_path))?;
        if to.is_file() {
            return Ok(());
        }
        let (partial, version) = (to.with_added_extension("partial"), to.with_added_extension("etag"));
        let download = Download { source: self, url, sha256, progress, partial, version };
        self.retrying(|| download.attempt()).await?;
        fs::rename(&download.partial, to).await.map_err(PrepareError::at(to))?;
        fs::remove_file(&download.version).await.map_err(PrepareError::at(&download.version))
    }
}

/// Pods that share a claim, and commands that share a folder, take turns.
pub(super) async fn lock(path: &Path) -> io::Result<std::fs::File> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).await?;
    let file = std::fs::File::create(path)?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
            locked => return Ok(locked.map(|()| file)?),
        }
    }
}

impl Download<'_> {
    async fn attempt(&self) -> Result<(), PrepareError> {
        if let Some(response) = self.request_rest().await? {
            self.store(response).await?;
            if self.verify().await.is_ok() {
                return Ok(());
            }
        }
        // There was nothing to resume, or what had been kept was bad.
        let response = self.source.get(self.url).send().await.map_err(|error| self.broke(error))?;
        self.store(response).await?;
        self.verify().await
    }

    /// Without a digest or an ETag, the parts of two different files could be joined unnoticed.
    async fn request_rest(&self) -> Result<Option<Response>, PrepareError> {
        let kept = fs::metadata(&self.partial).await.map_or(0, |metadata| metadata.len());
        let version = fs::read_to_string(&self.version).await.unwrap_or_default();
        // The last byte is asked for again, since a server refuses the empty rest of a whole file.
        let Some(last) = kept.checked_sub(1) else { return Ok(None) };
        let request = self.source.get(self.url).header(RANGE, format!("bytes={last}-"));
        let request = match self.sha256 {
            Some(_) => request,
            None if version.starts_with('"') => request.header(IF_RANGE, &version),
            None => return Ok(None),
        };
        let response = request.send().await.map_err(|error| self.broke(error))?;
        let usable = match response.status() {
            StatusCode::RANGE_NOT_SATISFIABLE => false,
            // Not every server heeds If-Range.
            StatusCode::PARTIAL_CONTENT => {
                range(&response).is_some_and(|(start, _)| start == last)
                    && (self.sha256.is_some() || etag(&response) == version)
            }
            _ => true,
        };
        Ok(usable.then_some(response))
    }

    async fn store(&self, mut response: Response) -> Result<(), PrepareError> {
        let (mut size, total) = match (response.status(), range(&response)) {
            (StatusCode::PARTIAL_CONTENT, Some((start, total))) => (start, Some(total)),
            (StatusCode::OK, _) => (0, response.content_length()),
            _ => return Err(self.source.refused(self.url, response).await),
        };
        if total.is_none() && self.sha256.is_none() {
            let text = "the server states no size, so a cut download would go unseen; set model.sha256";
            return Err(self.failed(Failure::new(FailureKind::Rejected, text)));
        }

        let on_disk = PrepareError::at(&self.partial);
        let mut file =
            fs::File::options().create(true).append(true).open(&self.partial).await.map_err(&on_disk)?;
        file.set_len(size).await.map_err(&on_disk)?;
        fs::write(&self.version, etag(&response)).await.map_err(PrepareError::at(&self.version))?;
        let ending = loop {
            self.progress.reached(size, total);
            match response.chunk().await {
                Ok(Some(chunk)) => {
                    file.write_all(&chunk).await.map_err(&on_disk)?;
                    size += chunk.len() as u64;
                }
                ending => break ending,
            }
        };
        file.flush().await.map_err(&on_disk)?;
        ending.map_err(|error| self.broke(error))?;
        if let Some(total) = total.filter(|total| *total != size) {
            return Err(
                self.failed(Failure::because(Reason::Unreachable, format!("{size} of {total} bytes came")))
            );
        }
        file.sync_all().await.map_err(&on_disk)
    }

    /// Removes a file that fails.
    async fn verify(&self) -> Result<(), PrepareError> {
        let Some(expected) = self.sha256 else { return Ok(()) };
        let path = self.partial.clone();
        let found = tokio::task::spawn_blocking(move || digest(&path))
            .await
            .unwrap_or_else(|error| Err(error.into()));
        let found = found.map_err(PrepareError::at(&self.partial))?;
        if found == expected {
            return Ok(());
        }
        fs::remove_file(&self.partial).await.map_err(PrepareError::at(&self.partial))?;
        Err(PrepareError::Digest { expected: expected.to_owned(), found })
    }

    fn broke(&self, error: reqwest::Error) -> PrepareError {
        self.failed(http::transport(error))
    }

    fn failed(&self, failure: Failure) -> PrepareError {
        PrepareError::Download(failure.at(self.url, None))
    }
}

fn etag(response: &Response) -> &str {
    response.headers().get(ETAG).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The first byte and the whole size, from `bytes FIRST-LAST/SIZE`.
fn range(response: &Response) -> Option<(u64, u64)> {
    let (span, size) =
        response.headers().get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
    Some((span.split_once('-')?.0.parse().ok()?, size.parse().ok()?))
}

fn digest(path: &Path) -> io::Result<String> {
    let mut file = std::fs::File::open(path)?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            read => hasher.update(&buffer[..read]),
        }
    }
}
