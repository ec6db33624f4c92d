//! Which pool of runtime pods works for which namespace.

use std::collections::{BTreeMap, BTreeSet};

use aedile_crds::{Runtime, SecretKeyRef};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Catalog;
use crate::{EffectivePolicy, Mount};

/// The pool of the namespaces whose policies have neither folders nor `runtime` settings.
pub const SHARED_POOL: &str = "shared";

/// Pool names go into label values and longer object names, which stop at 63 characters.
const LONGEST_STEM: usize = 32;

/// All that a pool's pods are given. They get no other folder and no other secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub namespaces: BTreeSet<String>,
    pub mounts: BTreeMap<String, Mount>,
    pub runtime: Runtime,
    pub substrates: BTreeSet<String>,
    pub secrets: BTreeSet<SecretKeyRef>,
}

/// The name of the pool that serves a managed substrate.
pub fn model_pool(substrate: &str) -> String {
    match stem(substrate) {
        stem if stem == substrate => format!("model-{stem}"),
        stem => format!("model-{stem}-{}", short_digest(&substrate)),
    }
}

/// Adds `namespace` to the pool that its policy calls for, and returns that pool's name.
pub(super) fn assign(
    catalog: &mut Catalog,
    namespace: &str,
    org: &str,
    policy: Option<&EffectivePolicy>,
) -> String {
    let nothing = EffectivePolicy::default();
    let EffectivePolicy { rules, material } = policy.unwrap_or(&nothing);
    let name = if material.mounts.is_empty() && material.runtime == Runtime::default() {
        SHARED_POOL.to_owned()
    } else {
        format!("org-{}-{}", stem(org), short_digest(&(org, &material.mounts, &material.runtime)))
    };

    let pool = catalog.pools.entry(name.clone()).or_insert_with(|| Pool {
        mounts: material.mounts.clone(),
        runtime: material.runtime.clone(),
        ..Pool::default()
    });
    pool.namespaces.insert(namespace.to_owned());
    pool.substrates.extend(rules.substrates.keys().cloned());
    let keys = rules.substrates.keys().flat_map(|name| catalog.substrates[name].secrets());
    pool.secrets.extend(keys.chain(material.secrets()).cloned());
    name
}

fn stem(name: &str) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    name.chars().take(LONGEST_STEM).map(legal).collect::<String>().trim_matches('-').to_owned()
}

pub(super) fn short_digest(value: &impl Serialize) -> String {
    let bytes = serde_json::to_vec(value).expect("pool settings have string keys");
    hex::encode(&Sha256::digest(bytes)[..5])
}
