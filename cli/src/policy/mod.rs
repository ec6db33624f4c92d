//! `aedile policy`: tools for whoever writes policies. Each decides with the gate's own functions.

mod cases;
mod check;
mod diff;
mod effective;
mod lint;
mod outcome;
mod sign;
mod test;

use std::{collections::BTreeMap, path::PathBuf};

use aedile_crds::SecretKeyRef;
use aedile_gate::Perimeter;
use aedile_ledger::Digest;
use aedile_node::{SecretError, Secrets};
use aedile_policies::EffectivePolicy;

pub use self::sign::read_key;
use crate::{
    exit::{Exit, Usage},
    manifests::Manifests,
    options::Options,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Find the errors in manifests, and the rules that cannot match
    Check(check::Args),
    /// Print what the policies of a namespace come to together
    Effective,
    /// Run the PolicyTest cases among the manifests
    Test,
    /// Show which recorded steps the manifests' policies would have decided differently
    Diff(diff::Args),
    /// Print the manifests' policies with their signatures
    Sign(sign::Args),
    /// Make a signing key, and print its public half
    Keygen(sign::KeygenArgs),
}

impl Command {
    pub async fn run(self, options: &Options) -> anyhow::Result<Exit> {
        match self {
            Self::Check(args) => args.run(options),
            Self::Effective => effective::run(options).await,
            Self::Test => test::run(options),
            Self::Diff(args) => args.run(options).await,
            Self::Sign(args) => args.run(options),
            Self::Keygen(args) => args.run(options),
        }
    }
}

fn files(options: &Options) -> Result<&[PathBuf], Usage> {
    match options.files.as_slice() {
        [] => Err(Usage("name the manifests with -f PATH".into())),
        files => Ok(files),
    }
}

fn policy_of<'a>(manifests: &'a Manifests, namespace: &str) -> Result<&'a EffectivePolicy, Usage> {
    let Some(entry) = manifests.compiled.catalog.namespaces.get(namespace) else {
        return Err(Usage(if manifests.resources.namespaces.contains_key(namespace) {
            format!("no Policy in the manifests selects namespace \"{namespace}\"")
        } else {
            format!("the manifests have no Namespace \"{namespace}\"; add it, with its labels")
        }));
    };
    entry.policy.as_ref().map_err(|why| Usage(why.clone()))
}

/// A namespace's policy as a node would apply it.
fn perimeter(manifests: &Manifests, namespace: &str) -> Result<Perimeter, Usage> {
    let policy = policy_of(manifests, namespace)?.clone();
    if let Some(list) = policy.material.term_lists().find(|list| manifests.secret(list).is_none()) {
        let (name, key) = (&list.name, &list.key);
        return Err(Usage(format!(
            "add a Secret \"{name}\" with the key \"{key}\" to the manifests: a rule reads its terms there"
        )));
    }
    let read = |list: &SecretKeyRef| {
        let held = manifests.secret(list).map(|value| (list.name.clone(), list.key.clone(), value.to_vec()));
        Ok((list.clone(), Secrets::memory(held).get(&list.name, &list.key)?.expose().to_owned()))
    };
    let lists: Result<BTreeMap<_, _>, SecretError> = policy.material.term_lists().map(read).collect();
    let lists = lists.map_err(|error| Usage(error.to_string()))?;
    let terms = |list: &_| lists.get(list).cloned();
    let classifier = policy.material.classifier(terms).map_err(|error| Usage(error.to_string()))?;
    // Nothing is recorded under it, so it cites no entry.
    Perimeter::new(Digest([0; 32]), policy, classifier.into()).map_err(|error| Usage(error.to_string()))
}
