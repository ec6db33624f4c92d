//! The ConfigMaps whose contents go into the catalog.

use std::collections::BTreeMap;

use bytes::Bytes;

/// The operator watches only the ConfigMaps that have this label, so no other costs it memory.
pub const CONTENTS_LABEL: &str = "aedile.dev/contents";
pub const SKILL: &str = "skill";
pub const PACKAGE: &str = "package";

/// The keys of a ConfigMap's `data` and `binaryData`.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Clone, Debug, Default)]
pub struct ConfigMaps {
    /// By name. A Policy names them, so they are in the release's namespace.
    pub skills: BTreeMap<String, Files>,
    /// By namespace and name. They are beside the Agent or Workflow that names them.
    pub packages: BTreeMap<(String, String), Files>,
}

impl ConfigMaps {
    /// The errors of this and [`Self::package`] are fit for a status.
    pub fn skill(&self, name: &str) -> Result<&Files, String> {
        self.skills.get(name).ok_or_else(|| absent(name, SKILL, "the namespace where aedile is installed"))
    }

    pub fn package(&self, namespace: &str, name: &str) -> Result<&Files, String> {
        let found = self.packages.get(&(namespace.to_owned(), name.to_owned()));
        found.ok_or_else(|| absent(name, PACKAGE, &format!("namespace \"{namespace}\"")))
    }
}

fn absent(name: &str, contents: &str, place: &str) -> String {
    format!("there is no ConfigMap \"{name}\" with the label {CONTENTS_LABEL}={contents} in {place}")
}
