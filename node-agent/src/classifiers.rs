//! One classifier for each set of rules, however many namespaces have it, built again when the
//! terms in a Secret change.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use aedile_crds::SecretKeyRef;
use aedile_gate::{Ending, Halt};
use aedile_ledger::Reason;
use aedile_policies::{Material, classify::Classifier};
use aedile_substrates::Secrets;
use tokio::time::Instant;

/// How long terms that were read from a Secret are trusted to be current.
const FRESH: Duration = Duration::from_secs(1);

pub(crate) struct Classifiers {
    secrets: Secrets,
    sources: Mutex<Vec<Weak<Source>>>,
}

/// A set of rules. It lives for as long as a namespace's perimeter holds it.
pub(crate) struct Source {
    material: Material,
    secrets: Secrets,
    /// With the time at which its terms were last read.
    built: tokio::sync::Mutex<Option<(Arc<Built>, Instant)>>,
}

struct Built {
    terms: BTreeMap<SecretKeyRef, String>,
    classifier: Arc<Classifier>,
}

impl Classifiers {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, sources: Mutex::default() }
    }

    pub fn source(&self, material: &Material) -> Arc<Source> {
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        sources.retain(|source| source.strong_count() > 0);
        let same = |source: &Arc<Source>| source.material.classification == material.classification;
        sources.iter().filter_map(Weak::upgrade).find(same).unwrap_or_else(|| {
            let source = Arc::new(Source {
                material: material.clone(),
                secrets: self.secrets.clone(),
                built: Default::default(),
            });
            sources.push(Arc::downgrade(&source));
            source
        })
    }
}

impl Source {
    pub async fn classifier(self: &Arc<Self>) -> Result<Arc<Classifier>, Halt> {
        let mut built = self.built.lock().await;
        if let Some((built, _)) =
            built.as_ref().filter(|(built, read)| built.terms.is_empty() || read.elapsed() < FRESH)
        {
            return Ok(built.classifier.clone());
        }
        let (source, last) = (self.clone(), built.as_ref().map(|(last, _)| last.clone()));
        let current = tokio::task::spawn_blocking(move || source.build(last)).await;
        let current = current.map_err(|_| Halt::held(Reason::PolicyInvalid))??;
        Ok(built.insert((current, Instant::now())).0.classifier.clone())
    }

    fn build(&self, last: Option<Arc<Built>>) -> Result<Arc<Built>, Halt> {
        let read = |from: &SecretKeyRef| match self.secrets.get(&from.name, &from.key) {
            Ok(terms) => Ok((from.clone(), terms.expose().to_owned())),
            Err(error) => Err(Halt::End(Ending::held(Reason::SecretMissing).because(error))),
        };
        let terms = self.material.term_lists().map(read).collect::<Result<BTreeMap<_, _>, _>>()?;
        if let Some(last) = last.filter(|last| last.terms == terms) {
            return Ok(last);
        }
        let classifier = (self.material.classifier(|from| terms.get(from).cloned()))
            .map_err(|error| Halt::End(Ending::held(Reason::PolicyInvalid).because(error)))?;
        Ok(Arc::new(Built { terms, classifier: Arc::new(classifier) }))
    }
}
