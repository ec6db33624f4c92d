//! The part of a policy that is itself secret.

use std::collections::BTreeMap;

use aedile_crds::{
    Analyzer, ClassificationRule, DenyRule, Host, McpServer, Runtime, Search, SecretKeyRef, Skill, Volume,
    Webhook,
};
use serde::{Deserialize, Serialize};

use crate::classify::{Classifier, RuleError, RuleSource};

/// Terms, patterns, paths and addresses, of which the log holds only a digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Material {
    /// By id: `POLICY#INDEX`.
    pub classification: BTreeMap<String, ClassificationRule>,
    /// By id: `POLICY#deny-INDEX`.
    pub deny: BTreeMap<String, DenyRule>,
    /// By the name of their policy.
    pub analyzers: BTreeMap<String, Analyzer>,
    pub mounts: BTreeMap<String, Mount>,
    pub runtime: Runtime,
    /// One list for each policy that has one.
    pub commands: Vec<Vec<String>>,
    /// By id: `POLICY#host-INDEX`.
    pub hosts: BTreeMap<String, Host>,
    pub search: Option<Search>,
    /// Where each is. Its classes are in the rules.
    pub servers: BTreeMap<String, McpServer>,
    pub skills: BTreeMap<String, Skill>,
    /// By the name of their policy.
    pub webhooks: BTreeMap<String, Webhook>,
    /// One list of keys for each policy that has one. A package needs a signer from each.
    pub package_signers: Vec<Vec<String>>,
}

/// Where a folder's files are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    pub volume: Volume,
    pub sub_path: Option<String>,
    pub writable: bool,
}

impl Material {
    /// Whether `command`, which must be a single simple one, runs without asking.
    pub fn lists_command(&self, command: &str) -> bool {
        crate::rules::on_every_list(&self.commands, command)
    }

    /// Every Secret that a node needs in order to apply this.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretKeyRef> {
        (self.term_lists())
            .chain(self.search.iter().flat_map(|search| &search.api_key_secret_ref))
            .chain(self.servers.values().flat_map(McpServer::secrets))
            .chain(self.webhooks.values().map(|webhook| &webhook.url_secret_ref))
    }

    /// The Secrets that hold terms.
    pub fn term_lists(&self) -> impl Iterator<Item = &SecretKeyRef> {
        self.classification.values().filter_map(|rule| Some(&rule.terms_from.as_ref()?.secret_key_ref))
    }

    /// `read` gives the text of each of [`Self::term_lists`]. The classifier goes without a list that
    /// it does not give, so the gate must have them all.
    pub fn classifier(
        &self,
        read: impl Fn(&SecretKeyRef) -> Option<String>,
    ) -> Result<Classifier, RuleError> {
        let source = |(id, rule): (&String, &ClassificationRule)| {
            let list =
                rule.terms_from.as_ref().and_then(|from| read(&from.secret_key_ref)).unwrap_or_default();
            RuleSource {
                id: id.clone(),
                rule: rule.clone(),
                extra_terms: list.split(['\r', '\n']).map(str::to_owned).collect(),
            }
        };
        Classifier::new(&self.classification.iter().map(source).collect::<Vec<_>>())
    }
}
