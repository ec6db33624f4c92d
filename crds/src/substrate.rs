use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Class, Engine, Invalid, Managed, ModelServer, SecretKeyRef, Status, validation::Checker, vllm};

/// The place, its clearance, and exactly one of llamaServer, vllm, openai and anthropic.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "aedile.dev", version = "v1alpha1", kind = "Substrate", status = "Status")]
#[kube(doc = "A place where inference can run, and the highest class of material it may receive.")]
#[kube(derive = "PartialEq", category = "aedile", shortname = "aesub")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.llamaServer), has(self.vllm), has(self.openai), has(self.anthropic)].exists_one(set, set)",
    "message": "set exactly one of llamaServer, vllm, openai and anthropic",
}, {
    "rule": "!has(self.llamaServer) || has(self.llamaServer.model.repo) == has(self.llamaServer.model.file)",
    "message": "repo and file go together",
}, {
    "rule": "!has(self.vllm) || !(has(self.vllm.model.file) || has(self.vllm.model.sha256))",
    "message": "file, url and sha256 are for llamaServer; vllm takes a whole repo, or a folder as path",
}]))]
pub struct SubstrateSpec {
    /// Whose law and control the place is under, such as on-prem, eu or us.
    #[schemars(length(min = 1, max = 63))]
    pub jurisdiction: String,
    /// The highest class that may be sent here, whatever a policy allows.
    pub max_class: Class,
    /// The tokens that one request may hold. Omitted, no step is too large to be placed here.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u32>,
    /// Your own rating from 0 to 100, which `prefer: [quality]` ranks by.
    #[schemars(range(max = 100))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<u32>,
    /// The price of tokens, which `prefer: [cost]` ranks by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// What the model can do. The default is tools, and for llamaServer and vllm also jsonSchema.
    /// embeddings stands alone: such a model is never sent a conversation.
    #[schemars(length(max = 8))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<Capability>>,
    /// More names by which the gateway's callers may ask for it, such as the model that an app names.
    #[schemars(length(max = 32), inner(length(min = 1, max = 253)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The most requests that one node-agent sends at once.
    #[schemars(range(min = 1))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent: Option<u32>,
    /// A server that speaks the OpenAI chat completions API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openai: Option<Endpoint>,
    /// A server that speaks the Anthropic messages API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub anthropic: Option<Endpoint>,
    /// A llama.cpp server that aedile runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llama_server: Option<ModelServer>,
    /// A vLLM server that aedile runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vllm: Option<ModelServer>,
}

/// The one backend of a valid [`SubstrateSpec`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend<'a> {
    OpenAi(&'a Endpoint),
    Anthropic(&'a Endpoint),
    Managed(Engine, &'a ModelServer),
}

/// The price of tokens, in one currency for all Substrates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cost {
    /// The price of a million tokens sent.
    #[schemars(range(min = 0))]
    pub input_per_million: f64,
    /// The price of a million tokens generated.
    #[schemars(range(min = 0))]
    pub output_per_million: f64,
}

/// Something that a model can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Capability {
    Tools,
    JsonSchema,
    Embeddings,
}

/// A model server that aedile does not run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Endpoint {
    /// The API's base URL, such as `https://llm.example.com/v1`.
    #[schemars(length(max = 2048), pattern(r"^https?://[^/@?#\s]+(/[^?#\s]*)?$"))]
    pub base_url: String,
    /// The model's name at that server.
    #[schemars(length(min = 1, max = 253))]
    pub model: String,
    /// Query parameters added to every request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub query: BTreeMap<String, String>,
    /// Headers added to every request. They are not secret: a key belongs in apiKeySecretRef.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The API key. A changed Secret takes effect without a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_key_secret_ref: Option<SecretKeyRef>,
    /// PEM certificates of a private CA to trust for this server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretKeyRef>,
}

impl SubstrateSpec {
    /// The backend, if exactly one is set.
    pub fn backend(&self) -> Option<Backend<'_>> {
        match (&self.openai, &self.anthropic, &self.llama_server, &self.vllm) {
            (Some(endpoint), None, None, None) => Some(Backend::OpenAi(endpoint)),
            (None, Some(endpoint), None, None) => Some(Backend::Anthropic(endpoint)),
            (None, None, Some(server), None) => Some(Backend::Managed(Engine::LlamaServer, server)),
            (None, None, None, Some(server)) => Some(Backend::Managed(Engine::Vllm, server)),
            _ => None,
        }
    }

    /// The server that aedile runs for it, if it is no remote one.
    pub fn server(&self) -> Option<(Engine, &ModelServer)> {
        match self.backend()? {
            Backend::Managed(engine, server) => Some((engine, server)),
            Backend::OpenAi(_) | Backend::Anthropic(_) => None,
        }
    }

    pub fn managed(&self) -> Option<Managed> {
        self.server().map(|(engine, server)| Managed {
            engine,
            server: server.clone(),
            context_window: self.context_window,
            embeds: self.supports(Capability::Embeddings),
        })
    }

    pub fn supports(&self, capability: Capability) -> bool {
        match (&self.capabilities, capability) {
            (Some(stated), _) => stated.contains(&capability),
            (None, Capability::Tools) => self.can_parse_tool_calls(),
            (None, Capability::JsonSchema) => self.server().is_some(),
            (None, Capability::Embeddings) => false,
        }
    }

    /// Whether it takes conversations, which an embedding model does not.
    pub fn chats(&self) -> bool {
        !self.supports(Capability::Embeddings)
    }

    fn can_parse_tool_calls(&self) -> bool {
        self.vllm.as_ref().is_none_or(|server| server.sets(vllm::TOOL_PARSER))
    }

    /// The Secret keys that a node needs in order to call this substrate.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretKeyRef> {
        let endpoints = self.openai.iter().chain(&self.anthropic);
        endpoints.flat_map(|endpoint| endpoint.api_key_secret_ref.iter().chain(&endpoint.ca_secret_ref))
    }

    pub fn validate(&self) -> Result<(), Vec<Invalid>> {
        Checker::spec(|at| {
            at.text("jurisdiction", &self.jurisdiction, 63);
            at.positive("contextWindow", self.context_window);
            at.require("quality", self.quality.is_none_or(|quality| quality <= 100), "must be at most 100");
            at.positive("maxConcurrent", self.max_concurrent);
            at.optional("cost", &self.cost, Cost::check);
            at.exactly_one(&[
                ("llamaServer", self.llama_server.is_some()),
                ("vllm", self.vllm.is_some()),
                ("openai", self.openai.is_some()),
                ("anthropic", self.anthropic.is_some()),
            ]);
            at.optional("openai", &self.openai, Endpoint::check);
            at.optional("anthropic", &self.anthropic, Endpoint::check);
            at.optional("llamaServer", &self.llama_server, |server, at| {
                server.check(Engine::LlamaServer, at)
            });
            at.optional("vllm", &self.vllm, |server, at| server.check(Engine::Vllm, at));
            self.check_capabilities(at);
            at.each("aliases", &self.aliases, 32, |alias, at| {
                at.text("", alias, 253);
                let is_taken =
                    alias == "auto" || alias.starts_with("agent/") || alias.starts_with("workflow/");
                at.require("", !is_taken, "must not be auto, or start with agent/ or workflow/");
            });
        })
    }

    fn check_capabilities(&self, at: &mut Checker) {
        at.unique("capabilities", "", self.capabilities.iter().flatten());
        let tools = !self.supports(Capability::Tools) || self.can_parse_tool_calls();
        at.require("capabilities", tools, "for tools, vllm.args needs the model's --tool-call-parser");
        if self.supports(Capability::Embeddings) {
            at.require("capabilities", self.anthropic.is_none(), "the Anthropic API has no embeddings");
            let alone = self.capabilities.iter().flatten().count() == 1;
            at.require(
                "capabilities",
                alone,
                "embeddings stands alone; give the chat model a Substrate of its own",
            );
        }
    }
}

impl Cost {
    fn check(&self, at: &mut Checker) {
        let prices =
            [("inputPerMillion", self.input_per_million), ("outputPerMillion", self.output_per_million)];
        for (field, price) in prices {
            at.require(field, price.is_finite() && price >= 0.0, "must be a number, zero or above");
        }
    }
}

impl Endpoint {
    fn check(&self, at: &mut Checker) {
        at.http_url("baseUrl", &self.base_url);
        at.require("baseUrl", !self.base_url.contains(['?', '#']), "put query parameters in `query`");
        at.text("model", &self.model, 253);
        let token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        for (name, value) in &self.headers {
            let valid = !name.is_empty() && name.chars().all(token) && !value.contains(char::is_control);
            at.require(&format!("headers.{name}"), valid, "is not a valid HTTP header");
        }
        at.optional("apiKeySecretRef", &self.api_key_secret_ref, SecretKeyRef::check);
        at.optional("caSecretRef", &self.ca_secret_ref, SecretKeyRef::check);
    }
}
