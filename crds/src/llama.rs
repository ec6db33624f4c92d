//! A managed llama.cpp server: its settings, and the command line that they give. The sidecar on a
//! cluster and the child process in embedded mode are both started from [`LlamaServer::arguments`].

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClaimRef, ComputeResources, Toleration, Volume, validation::Checker};

/// Where a model pod keeps downloaded weights: the `cache` claim, or else an emptyDir.
pub const POD_CACHE: &str = "/var/cache/aedile";
/// Where a model pod mounts `model.volume`, read-only.
pub const POD_VOLUME: &str = "/var/lib/aedile/model";
/// The emptyDir of a model pod that holds the chat template.
pub const POD_SCRATCH: &str = "/var/run/aedile/model";
/// The sidecar's port on loopback.
pub const POD_PORT: u16 = 8080;
/// The tokens per request when the Substrate states no `contextWindow`. The server's own default is
/// the model's whole training context, which can take more memory than the weights.
pub const DEFAULT_CONTEXT_WINDOW: u32 = 8192;

const HUB: &str = "https://huggingface.co";
/// The server's own default is 8 GiB, which is above many pods' memory limit.
const PROMPT_CACHE_MIB: &str = "256";

/// A llama.cpp server that aedile runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LlamaServer {
    /// The GGUF weights.
    pub model: ModelSource,
    /// A Jinja chat template, in place of the one in the weights.
    #[schemars(length(min = 1, max = 65536))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat_template: Option<String>,
    /// How many requests are served at once, each with the whole contextWindow. The default is 1.
    #[schemars(range(min = 1, max = 256))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<u32>,
    /// How many NVIDIA GPUs each server gets. The default is 0: it runs on the CPU.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub gpus: u32,
    /// A claim that keeps downloaded weights. Without it, each new pod downloads them again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<ClaimRef>,
    /// The llama-server image, in place of the chart's. Its entrypoint must be llama-server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The server's CPU and memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ComputeResources>,
    /// The taints that the server's pods tolerate.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// The labels of the nodes that run a server. Omitted, every node runs one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// More llama-server arguments. Those that aedile sets, or that would let material out, are refused.
    #[schemars(length(max = 128))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

/// Where weights come from: repo with file, url with sha256, or path with volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.repo), has(self.url), has(self.path)].exists_one(set, set)",
        "message": "set exactly one of repo, url and path",
    },
    {"rule": "has(self.repo) == has(self.file)", "message": "repo and file go together"},
    {"rule": "has(self.repo) || !has(self.revision)", "message": "revision needs repo"},
    {"rule": "!has(self.url) || has(self.sha256)", "message": "url needs sha256"},
    {"rule": "has(self.path) == has(self.volume)", "message": "path and volume go together"},
    {"rule": "!has(self.path) || !has(self.sha256)", "message": "sha256 checks downloads only"},
]))]
pub struct ModelSource {
    /// A Hugging Face repository, as OWNER/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The GGUF file in the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The repository's branch, tag or commit. The default is main.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The URL of a GGUF file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The SHA-256 that the download must have, in lower-case hex.
    #[schemars(pattern("^[0-9a-f]{64}$"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The path of a GGUF file inside the volume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The volume that holds the weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<Volume>,
}

/// Where one server finds its files and listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub weights: PathBuf,
    /// Where `chatTemplate` is written, if there is one.
    pub template: PathBuf,
    pub port: u16,
}

impl LlamaServer {
    /// The layout inside a model pod.
    pub fn pod_layout(&self) -> Layout {
        Layout {
            weights: self.model.weights(Path::new(POD_CACHE), Path::new(POD_VOLUME)),
            template: Path::new(POD_SCRATCH).join("chat-template.jinja"),
            port: POD_PORT,
        }
    }

    /// The arguments of `llama-server` for the Substrate `name`.
    pub fn arguments(&self, name: &str, context_window: Option<u32>, layout: &Layout) -> Vec<String> {
        let slots = self.parallel.unwrap_or(1);
        // The server divides its context among the slots.
        let context = u64::from(context_window.unwrap_or(DEFAULT_CONTEXT_WINDOW)) * u64::from(slots);
        let mut options = vec![
            ("--model", layout.weights.display().to_string()),
            ("--alias", name.to_owned()),
            ("--host", "127.0.0.1".to_owned()),
            ("--port", layout.port.to_string()),
            ("--parallel", slots.to_string()),
            ("--ctx-size", context.to_string()),
        ];
        if !self.flags().any(|flag| flag == "--cache-ram" || flag == "-cram") {
            options.push(("--cache-ram", PROMPT_CACHE_MIB.to_owned()));
        }
        if self.chat_template.is_some() {
            options.push(("--chat-template-file", layout.template.display().to_string()));
        }
        let options = options.into_iter().flat_map(|(flag, value)| [flag.to_owned(), value]);
        let switches = ["--offline", "--no-webui", "--no-slots"].map(str::to_owned);
        options.chain(switches).chain(self.args.iter().cloned()).collect()
    }

    fn flags(&self) -> impl Iterator<Item = String> {
        self.args.iter().map(|argument| flag_name(argument))
    }

    pub(crate) fn check(&self, at: &mut Checker) {
        at.within("model", |at| self.model.check(at));
        at.optional("chatTemplate", &self.chat_template, |text, at| at.text("", text, 65536));
        at.require("parallel", self.parallel.is_none_or(|n| (1..=256).contains(&n)), "must be from 1 to 256");
        at.optional("cache", &self.cache, ClaimRef::check);
        at.each("args", &self.args, 128, |argument, at| {
            let flag = flag_name(argument);
            if let Some((_, why)) = REFUSED.iter().find(|(flags, _)| is_listed(flags, &flag)) {
                at.refuse("", format!("{flag} is not allowed: {why}"));
            }
        });
    }
}

/// Flags that `args` may not hold, each group with the reason. A final `*` matches any ending.
const REFUSED: [(&str, &str); 8] = [
    (
        "--host --port --reuse-port --api-prefix --api-key* --ssl-*",
        "the server listens on loopback, for the node-agent alone",
    ),
    ("-c --ctx-size", "set contextWindow"),
    ("-np --parallel", "set parallel"),
    (
        "-m --model -a --alias --models-* -mu --model-url -dr --docker-repo -hf* --hf-* --spec-draft-hf \
         -mmu --mmproj-url --fim-* --gpt-oss-* --vision-gemma-* --embd-gemma-*",
        "set model",
    ),
    ("--chat-template --chat-template-file --no-jinja", "set chatTemplate"),
    (
        "--tools* -ag --agent --mcp-* --ui* --webui* --path --media-path --props",
        "the server may not use tools or files itself",
    ),
    ("--rpc", "it would send material to another host"),
    (
        "-v --verbose* -lv --verbosity --log-verbos* --log-prompts* --slots --slot-save-path -lcd --lookup-cache-dynamic",
        "it would log, store or show prompts",
    ),
];

fn is_listed(flags: &str, flag: &str) -> bool {
    flags
        .split(' ')
        .any(|listed| listed.strip_suffix('*').map_or(listed == flag, |start| flag.starts_with(start)))
}

/// The flag as the server reads it: it takes `_` for `-`.
fn flag_name(argument: &str) -> String {
    argument.split_once('=').map_or(argument, |(flag, _)| flag).replace('_', "-")
}

impl ModelSource {
    /// Where the weights are downloaded from, unless they are on a volume.
    pub fn download_url(&self) -> Option<String> {
        let revision = self.revision.as_deref().unwrap_or("main");
        let on_hub = self.repo.as_ref().zip(self.file.as_ref());
        on_hub
            .map(|(repo, file)| format!("{HUB}/{repo}/resolve/{revision}/{file}"))
            .or_else(|| self.url.clone())
    }

    /// The weights' file, given the folder for downloads and the folder of `volume`. Different
    /// weights never share a path, so Substrates can share a cache.
    pub fn weights(&self, cache: &Path, volume: &Path) -> PathBuf {
        if let Some(path) = &self.path {
            return volume.join(path);
        }
        if let Some(digest) = &self.sha256 {
            return cache.join("sha256").join(format!("{digest}.gguf"));
        }
        let revision = self.revision.as_deref().unwrap_or("main");
        let parts = [self.repo.as_deref(), Some(revision), self.file.as_deref()];
        cache.join("hub").join(parts.into_iter().flatten().collect::<PathBuf>())
    }

    fn check(&self, at: &mut Checker) {
        let (repo, url, path) = (self.repo.is_some(), self.url.is_some(), self.path.is_some());
        at.exactly_one(&[("repo", repo), ("url", url), ("path", path)]);
        at.require("file", repo == self.file.is_some(), "repo and file go together");
        at.require("revision", repo || self.revision.is_none(), "revision needs repo");
        at.require("sha256", !url || self.sha256.is_some(), "url needs sha256");
        at.require("volume", path == self.volume.is_some(), "path and volume go together");
        at.require("sha256", !path || self.sha256.is_none(), "sha256 checks downloads only");
        for (field, part) in
            [("repo", &self.repo), ("file", &self.file), ("revision", &self.revision), ("path", &self.path)]
        {
            at.optional(field, part, |part, at| at.relative_path("", part));
        }
        at.optional("url", &self.url, |url, at| at.http_url("", url));
        at.optional("sha256", &self.sha256, |digest, at| {
            let hex = digest.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            at.require("", hex && digest.len() == 64, "must be 64 lower-case hex digits");
        });
        at.optional("volume", &self.volume, Volume::check);
    }
}
