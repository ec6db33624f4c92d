//! Each namespace's classifier, built again when its rules or the terms in a Secret change.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aedile_crds::{ClassificationRule, SecretKeyRef};
use aedile_gate::{Ending, Halt};
use aedile_ledger::{Digest, Reason};
use aedile_policies::{Material, classify::Classifier};
use aedile_substrates::Secrets;
use tokio::time::Instant;

/// How long terms that were read from a Secret are trusted to be current.
const FRESH: Duration = Duration::from_secs(1);

pub(crate) struct Classifiers {
    secrets: Secrets,
    /// A lock for each namespace, so that building one classifier delays no other.
    slots: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Checked>>>>>,
}

struct Checked {
    built: Arc<Built>,
    policy: Digest,
    at: Instant,
}

struct Built {
    rules: BTreeMap<String, ClassificationRule>,
    terms: BTreeMap<SecretKeyRef, String>,
    classifier: Arc<Classifier>,
}

impl Classifiers {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, slots: Mutex::default() }
    }

    pub async fn get(
        &self,
        namespace: &str,
        policy: Digest,
        material: &Material,
    ) -> Result<Arc<Classifier>, Halt> {
        let slot = self
            .slots
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(namespace.to_owned())
            .or_default()
            .clone();
        let mut slot = slot.lock().await;
        let current = |known: &&Checked| {
            known.policy == policy && (known.built.terms.is_empty() || known.at.elapsed() < FRESH)
        };
        if let Some(known) = slot.as_ref().filter(current) {
            return Ok(known.built.classifier.clone());
        }
        let (secrets, material) = (self.secrets.clone(), material.clone());
        let last = slot.as_ref().map(|known| known.built.clone());
        let built = tokio::task::spawn_blocking(move || build(&secrets, material, last))
            .await
            .map_err(|_| Halt::held(Reason::PolicyInvalid))??;
        Ok(slot.insert(Checked { built, policy, at: Instant::now() }).built.classifier.clone())
    }
}

fn build(secrets: &Secrets, material: Material, last: Option<Arc<Built>>) -> Result<Arc<Built>, Halt> {
    let read = |from: &SecretKeyRef| match secrets.get(&from.name, &from.key) {
        Ok(terms) => Ok((from.clone(), terms.expose().to_owned())),
        Err(error) => Err(Halt::End(Ending::held(Reason::SecretMissing).because(error))),
    };
    let terms = material.term_lists().map(read).collect::<Result<BTreeMap<_, _>, _>>()?;
    if let Some(last) = last.filter(|last| last.rules == material.classification && last.terms == terms) {
        return Ok(last);
    }
    let classifier = (material.classifier(|from| terms.get(from).cloned()))
        .map_err(|error| Halt::End(Ending::held(Reason::PolicyInvalid).because(error)))?;
    Ok(Arc::new(Built { rules: material.classification, terms, classifier: Arc::new(classifier) }))
}
