//! What agents may reach beyond their folders.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Class, Phase, PolicySpec, SecretKeyRef, TimeSpan, validation::Checker};

/// The prefixes of the tools that call an agent and a package's Python.
pub const RESERVED_SERVERS: [&str; 2] = ["agent", "python"];

fn public() -> Class {
    Class::Public
}

/// A host that the network tools may call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Host {
    /// A name or an address, with no scheme or port. `*.example.com` is every name below example.com.
    #[schemars(length(min = 1, max = 253))]
    pub host: String,
    /// The highest class that may be sent to it, which is also the class of its answers.
    #[serde(default = "public")]
    pub max_class: Class,
    /// Whether it may have a private, loopback or link-local address.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub private: bool,
}

/// The search engine behind web_search.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Search {
    /// Which API it speaks.
    pub provider: SearchProvider,
    /// Its base URL.
    #[schemars(length(max = 2048))]
    pub url: String,
    /// Its API key, in a Secret in the release's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_key_secret_ref: Option<SecretKeyRef>,
    /// The highest class of query that may be sent to it.
    #[serde(default = "public")]
    pub max_class: Class,
}

/// The API of a search engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    Searxng,
    Brave,
}

/// An MCP server. Its tools are named SERVER__TOOL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.url) != has(self.command)", "message": "set exactly one of url, command",
}]))]
pub struct McpServer {
    /// The prefix of its tools' names.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Its streamable HTTP endpoint.
    #[schemars(length(max = 2048))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A program in the pool's image, with its arguments. It runs in the sandbox and speaks over stdio.
    #[schemars(length(min = 1, max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// With url: a bearer token, in a Secret in the release's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<SecretKeyRef>,
    /// With command: environment variables, each from a Secret in the release's namespace.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env_from_secrets: BTreeMap<String, SecretKeyRef>,
    /// With command: where the program and its libraries are, if not in /usr. It can read these, and the
    /// `bin` of each is on its PATH.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub program_paths: Vec<String>,
    /// With command: the folders that it gets, as far as the calling agent has them. An argument `/NAME` is
    /// replaced by where that folder is.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
    /// The highest class that may be sent to it.
    #[serde(default = "public")]
    pub max_class: Class,
    /// The class of its answers. The default is its maxClass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// Its tools that change nothing, by their own names or patterns with `*`. The server's hints are ignored.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_only_tools: Vec<String>,
    /// How long one call may take. The default is 60s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<TimeSpan>,
}

/// Instructions in the SKILL.md format that agents may load.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Skill {
    /// The skill's name.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The ConfigMap in the release's namespace that holds its SKILL.md. The default is the skill's name.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,
    /// Whether someone has read it. Loading any other makes the run restricted.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub trusted: bool,
}

/// A Slack-compatible webhook, which is told a run's id and phase and no material.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    /// Its URL, in a Secret in the release's namespace.
    pub url_secret_ref: SecretKeyRef,
    /// The phases to tell of. The default is Waiting, Held, Succeeded, Failed and Cancelled.
    #[schemars(length(min = 1, max = 8))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    /// Where people reach the console. A message links to CONSOLE/#/runs/ID.
    #[schemars(length(max = 2048))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub console_url: Option<String>,
}

impl PolicySpec {
    /// Every Secret that it names, with the path of the field.
    pub fn secrets(&self) -> Vec<(String, &SecretKeyRef)> {
        let mut found = Vec::new();
        for (index, rule) in self.classification.rules.iter().enumerate() {
            let terms = rule.terms_from.iter().map(|from| &from.secret_key_ref);
            found.extend(
                terms.map(|secret| (format!("spec.classification.rules[{index}].termsFrom"), secret)),
            );
        }
        for (index, server) in self.mcp_servers.iter().enumerate() {
            let at = |field: &str| format!("spec.mcpServers[{index}].{field}");
            found.extend(server.token_secret_ref.iter().map(|secret| (at("tokenSecretRef"), secret)));
            found.extend(
                server
                    .env_from_secrets
                    .iter()
                    .map(|(name, secret)| (at(&format!("envFromSecrets.{name}")), secret)),
            );
        }
        let key = self.search.iter().flat_map(|search| &search.api_key_secret_ref);
        found.extend(key.map(|secret| ("spec.search.apiKeySecretRef".to_owned(), secret)));
        found.extend(
            self.webhook.iter().map(|hook| ("spec.webhook.urlSecretRef".to_owned(), &hook.url_secret_ref)),
        );
        found
    }
}

impl Host {
    pub(super) fn check(&self, at: &mut Checker) {
        let name = self.host.strip_prefix("*.").unwrap_or(&self.host);
        let valid = self.host == "*" || (!name.contains('*') && url::Host::parse(name).is_ok());
        at.require("host", valid, "must be a name, *.NAME, * or an address, with no scheme, port or path");
    }
}

impl Search {
    pub(super) fn check(&self, at: &mut Checker) {
        at.http_url("url", &self.url);
        at.optional("apiKeySecretRef", &self.api_key_secret_ref, SecretKeyRef::check);
    }
}

impl McpServer {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretKeyRef> {
        self.token_secret_ref.iter().chain(self.env_from_secrets.values())
    }

    pub(super) fn check(&self, at: &mut Checker) {
        at.label_name("name", &self.name);
        at.require("name", !RESERVED_SERVERS.contains(&self.name.as_str()), "is reserved; choose another");
        at.exactly_one(&[("url", self.url.is_some()), ("command", !self.command.is_empty())]);
        at.optional("url", &self.url, |url, at| at.http_url("", url));
        at.optional("tokenSecretRef", &self.token_secret_ref, SecretKeyRef::check);
        at.require("tokenSecretRef", self.token_secret_ref.is_none() || self.url.is_some(), "needs a url");
        for (field, empty) in [
            ("envFromSecrets", self.env_from_secrets.is_empty()),
            ("programPaths", self.program_paths.is_empty()),
            ("folders", self.folders.is_empty()),
        ] {
            at.require(field, empty || self.url.is_none(), "needs a command");
        }
        at.each("programPaths", &self.program_paths, 16, |path, at| {
            at.require(
                "",
                is_program_path(path),
                "must be a whole path, outside /dev, /folders, /proc, /run and /var/run",
            );
        });
        at.each("folders", &self.folders, 64, |folder, at| at.label_name("", folder));
        for (name, secret) in &self.env_from_secrets {
            at.within(&format!("envFromSecrets.{name}"), |at| secret.check(at));
        }
        at.each("readOnlyTools", &self.read_only_tools, 256, |tool, at| at.filled("", tool));
        at.span("timeout", self.timeout);
    }
}

/// A pod has its folders and Secrets at these places, which a program could otherwise read unlabelled.
fn is_program_path(path: &str) -> bool {
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let closed = matches!(
        names[..],
        [] | ["tmp" | "var"] | ["dev" | "folders" | "proc" | "run", ..] | ["var", "run", ..]
    );
    path.starts_with('/') && !path.contains(':') && !names.contains(&"..") && !closed
}

impl Skill {
    pub fn source(&self) -> &str {
        self.config_map.as_deref().unwrap_or(&self.name)
    }

    pub(super) fn check(&self, at: &mut Checker) {
        at.label_name("name", &self.name);
        at.optional("configMap", &self.config_map, |name, at| at.object_name("", name));
    }
}

impl Webhook {
    pub(super) fn check(&self, at: &mut Checker) {
        at.within("urlSecretRef", |at| self.url_secret_ref.check(at));
        at.optional("consoleUrl", &self.console_url, |url, at| at.http_url("", url));
        at.each("phases", &self.phases, 8, |phase, at| {
            at.require(
                "",
                !matches!(phase, Phase::Pending | Phase::Running),
                "must be a phase that a run stops in",
            );
        });
    }
}
