//! Where a managed server's weights come from, and where they are kept.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Engine, SecretKeyRef, Volume, validation::Checker};

/// Where weights come from: repo, url with sha256, or path with volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.repo), has(self.url), has(self.path)].exists_one(set, set)",
        "message": "set exactly one of repo, url and path",
    },
    {
        "rule": "has(self.repo) || !(has(self.file) || has(self.revision) || has(self.hub) || has(self.tokenSecretRef))",
        "message": "file, revision, hub and tokenSecretRef need repo",
    },
    {"rule": "!has(self.url) || has(self.sha256)", "message": "url needs sha256"},
    {"rule": "has(self.path) == has(self.volume)", "message": "path and volume go together"},
    {"rule": "!has(self.path) || !has(self.sha256)", "message": "sha256 checks downloads only"},
]))]
pub struct ModelSource {
    /// A Hugging Face repository, as OWNER/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// For llamaServer, the GGUF file in the repository; of a split model, the first part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The repository's branch, tag or commit. The default is main.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The URL of a mirror of the hub, in place of the chart's.
    #[schemars(length(max = 2048), pattern(r"^https?://[^/@?#\s]+(/[^?#\s]*)?$"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub: Option<String>,
    /// The hub's access token, for a gated or private repository. The server never sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<SecretKeyRef>,
    /// For llamaServer, the URL of a GGUF file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The SHA-256 that the download must have, in lower-case hex.
    #[schemars(pattern("^[0-9a-f]{64}$"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The path inside the volume: of a GGUF file for llamaServer, of the model's folder for vllm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The volume that holds the weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Volume>,
}

impl ModelSource {
    pub fn revision(&self) -> &str {
        self.revision.as_deref().unwrap_or("main")
    }

    /// The weights' file or folder, given the folder for downloads and the folder of `volume`.
    /// Different weights never share a path, so Substrates can share a cache.
    pub fn weights(&self, cache: &Path, volume: &Path) -> PathBuf {
        if let Some(path) = &self.path {
            return volume.join(path);
        }
        if let Some(digest) = &self.sha256 {
            return cache.join("sha256").join(format!("{digest}.gguf"));
        }
        let parts = [self.repo.as_deref(), Some(self.revision()), self.file.as_deref()];
        cache.join("hub").join(parts.into_iter().flatten().collect::<PathBuf>())
    }

    /// `file`, with the other parts if it is named `NAME-00001-of-0000N.gguf`.
    pub fn files(&self) -> Vec<String> {
        match self.file.as_deref().and_then(split) {
            Some((stem, _, parts)) => {
                (1..=parts).map(|part| format!("{stem}-{part:05}-of-{parts:05}.gguf")).collect()
            }
            None => self.file.iter().cloned().collect(),
        }
    }

    pub(crate) fn check(&self, engine: Engine, at: &mut Checker) {
        let (repo, url, path) = (self.repo.is_some(), self.url.is_some(), self.path.is_some());
        let (file, sha256) = (self.file.is_some(), self.sha256.is_some());
        at.exactly_one(&[("repo", repo), ("url", url), ("path", path)]);
        if engine == Engine::Vllm {
            for (field, set) in [("file", file), ("url", url), ("sha256", sha256)] {
                at.require(field, !set, "is for llamaServer; vllm takes a whole repo, or a folder as path");
            }
        } else {
            at.require("file", repo == file, "repo and file go together");
            at.require("sha256", !url || sha256, "url needs sha256");
            at.require("sha256", !path || !sha256, "sha256 checks downloads only");
        }
        for (field, set) in [
            ("revision", self.revision.is_some()),
            ("hub", self.hub.is_some()),
            ("tokenSecretRef", self.token_secret_ref.is_some()),
        ] {
            at.require(field, repo || !set, "needs repo");
        }
        at.require("volume", path == self.volume.is_some(), "path and volume go together");
        for (field, part) in
            [("repo", &self.repo), ("file", &self.file), ("revision", &self.revision), ("path", &self.path)]
        {
            at.optional(field, part, |part, at| at.relative_path("", part));
        }
        if let Some((_, part, parts)) = self.file.as_deref().and_then(split) {
            at.require("file", part == 1 && parts > 0, "must be the first part of a split model");
            at.require("sha256", !sha256, "checks one file; pin a split model by its revision");
        }
        at.optional("hub", &self.hub, |url, at| at.http_url("", url));
        at.optional("tokenSecretRef", &self.token_secret_ref, SecretKeyRef::check);
        at.optional("url", &self.url, |url, at| {
            at.http_url("", url);
            at.require("", split(url).is_none(), "is one part of a split model; use repo, or a volume");
        });
        at.optional("sha256", &self.sha256, |digest, at| {
            let hex = digest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            at.require("", hex && digest.len() == 64, "must be 64 lower-case hex digits");
        });
        at.optional("volume", &self.volume, Volume::check);
    }
}

/// The name, the part and the number of parts in `NAME-00002-of-00003.gguf`.
fn split(file: &str) -> Option<(&str, u16, u16)> {
    let (start, parts) = file.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, part) = start.rsplit_once('-')?;
    let number = |digits: &str| digits.parse().ok().filter(|_| digits.len() == 5);
    Some((stem, number(part)?, number(parts)?))
}
