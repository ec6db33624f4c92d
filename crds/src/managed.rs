//! A model server that aedile runs: its settings, and the command line that they give. The sidecar on a
//! cluster and the child process in embedded mode are both started from [`Managed::arguments`].

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClaimRef, ComputeResources, ModelSource, Quantity, Toleration, llama, validation::Checker, vllm,
};

/// Where a model pod keeps downloaded weights: the `cache` claim, or else an emptyDir.
pub const POD_CACHE: &str = "/var/cache/aedile";
/// Where a model pod mounts `model.volume`, read-only.
pub const POD_VOLUME: &str = "/var/lib/aedile/model";
/// The emptyDir of a model pod that holds the chat template.
pub const POD_SCRATCH: &str = "/var/run/aedile/model";
/// The sidecar's port on loopback.
pub const POD_PORT: u16 = 8080;

/// A model server that aedile runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelServer {
    /// The weights: a GGUF file for llamaServer, a repository or a folder of safetensors for vllm.
    pub model: ModelSource,
    /// A Jinja chat template, in place of the model's own.
    #[schemars(length(min = 1, max = 65536))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat_template: Option<String>,
    /// How many requests are served at once. The default is 1 for llamaServer; vLLM has its own.
    #[schemars(range(min = 1, max = 1024))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<u32>,
    /// How many GPUs each server gets. The default is 0: it runs on the CPU.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub gpus: u32,
    /// The resource that gpus counts, in place of the chart's, such as nvidia.com/mig-3g.40gb.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_resource_name: Option<String>,
    /// The pods' RuntimeClass, in place of the one that the chart gives to pods with GPUs.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_class_name: Option<String>,
    /// The size of /dev/shm, which counts towards the memory limit. The default for vllm is 8Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_memory: Option<Quantity>,
    /// A claim that keeps downloaded weights. Without it, each new pod downloads them again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<ClaimRef>,
    /// The image, in place of the chart's. Its entrypoint must be llama-server, or vllm must be on its PATH.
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
    /// More arguments for the server. Those that aedile sets, or that would let material out, are refused.
    #[schemars(length(max = 128))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Engine {
    LlamaServer,
    Vllm,
}

/// All of a Substrate that its server depends on. A change to anything else reloads no model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Managed {
    pub engine: Engine,
    pub server: ModelServer,
    pub context_window: Option<u32>,
    pub embeds: bool,
}

/// Where one server finds its files and listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// A file for llama-server, a folder for vLLM.
    pub weights: PathBuf,
    /// Where `chatTemplate` is written, if there is one.
    pub template: PathBuf,
    pub port: u16,
}

/// Flags that `args` may not hold, each group with the reason. A final `*` matches any ending.
pub(crate) type Refused = [(&'static str, &'static str)];

impl Engine {
    /// The Substrate's field.
    pub fn field(self) -> &'static str {
        match self {
            Self::LlamaServer => "llamaServer",
            Self::Vllm => "vllm",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::LlamaServer => "llama-server",
            Self::Vllm => "vllm",
        }
    }

    pub fn environment(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::LlamaServer => &[],
            Self::Vllm => vllm::ENVIRONMENT,
        }
    }

    fn refusal(self, flag: &str) -> Option<&'static str> {
        let (refused, abbreviates) = match self {
            Self::LlamaServer => (llama::REFUSED, false),
            Self::Vllm => (vllm::REFUSED, flag.len() > 2 && flag.starts_with("--")),
        };
        let is_meant = |listed: &str| match listed.strip_suffix('*') {
            Some(start) => flag.starts_with(start),
            // Python's argparse takes the start of a flag for the whole.
            None => listed == flag || abbreviates && listed.starts_with(flag),
        };
        refused.iter().find(|(flags, _)| flags.split(' ').any(is_meant)).map(|(_, why)| *why)
    }
}

impl Managed {
    /// The layout inside a model pod.
    pub fn pod_layout(&self) -> Layout {
        Layout {
            weights: self.server.model.weights(Path::new(POD_CACHE), Path::new(POD_VOLUME)),
            template: Path::new(POD_SCRATCH).join("chat-template.jinja"),
            port: POD_PORT,
        }
    }

    /// The arguments of [`Engine::program`] for the Substrate `name`.
    pub fn arguments(&self, name: &str, layout: &Layout) -> Vec<String> {
        let own = match self.engine {
            Engine::LlamaServer => llama::arguments(self, name, layout),
            Engine::Vllm => vllm::arguments(self, name, layout),
        };
        own.into_iter().chain(self.server.args.iter().cloned()).collect()
    }
}

impl ModelServer {
    /// Whether `args` holds one of these flags, which spaces separate.
    pub(crate) fn sets(&self, flags: &str) -> bool {
        self.args
            .iter()
            .map(|argument| flag_name(argument))
            .any(|flag| flags.split(' ').any(|one| one == flag))
    }

    pub(crate) fn check(&self, engine: Engine, at: &mut Checker) {
        at.within("model", |at| self.model.check(engine, at));
        at.optional("chatTemplate", &self.chat_template, |text, at| at.text("", text, 65536));
        let most = if engine == Engine::Vllm { 1024 } else { 256 };
        let in_range = self.parallel.is_none_or(|requests| (1..=most).contains(&requests));
        at.require("parallel", in_range, &format!("must be from 1 to {most}"));
        at.optional("gpuResourceName", &self.gpu_resource_name, |name, at| {
            at.text("", name, 253);
            at.require("", self.gpus > 0, "needs gpus");
        });
        at.optional("runtimeClassName", &self.runtime_class_name, |name, at| at.object_name("", name));
        at.optional("cache", &self.cache, ClaimRef::check);
        at.each("args", &self.args, 128, |argument, at| {
            let flag = flag_name(argument);
            if let Some(why) = engine.refusal(&flag) {
                at.refuse("", format!("{flag} is not allowed: {why}"));
            }
        });
    }
}

/// The flag as the servers read it: they take `_` for `-`, and vLLM takes `--flag.key` for a part of one.
fn flag_name(argument: &str) -> String {
    argument.split(['=', '.']).next().unwrap_or_default().replace('_', "-")
}
