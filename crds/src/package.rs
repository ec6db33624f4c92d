use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::validation::Checker;

/// A Python package, as `aedile package build` makes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.configMap) != has(self.url)", "message": "set exactly one of configMap, url"},
    {"rule": "!has(self.url) || has(self.sha256)", "message": "a url needs a sha256"},
]))]
pub struct PackageRef {
    /// A ConfigMap in this namespace that holds the archive.
    #[schemars(length(min = 1, max = 253))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<String>,
    /// Where to download the archive. The namespace's policies must list its host.
    #[schemars(length(max = 2048))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The archive's SHA-256, in hexadecimal.
    #[schemars(pattern("^[0-9a-fA-F]{64}$"))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

impl PackageRef {
    pub(crate) fn check(&self, at: &mut Checker) {
        at.exactly_one(&[("configMap", self.config_map.is_some()), ("url", self.url.is_some())]);
        at.optional("configMap", &self.config_map, |name, at| at.object_name("", name));
        at.optional("url", &self.url, |url, at| at.http_url("", url));
        at.require("sha256", self.url.is_none() || self.sha256.is_some(), "is needed with a url");
        at.optional("sha256", &self.sha256, |digest, at| {
            let valid = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
            at.require("", valid, "must be 64 hexadecimal digits");
        });
    }
}
