//! The node's copy of the catalog, and the perimeter of each namespace in it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use aedile_gate::{Ending, Halt, Perimeter};
use aedile_ledger::{
    Digest, NodeApi, Reason,
    api::{MAX_WAIT, NodeCatalog},
};
use aedile_substrates::{Secrets, Substrate, Substrates};
use backon::Retryable;
use tokio::sync::{Mutex, watch};

use crate::{
    Context, Error,
    classifiers::{Classifiers, Source},
    patience,
};

pub(crate) struct Catalog {
    ledger: Arc<dyn NodeApi>,
    substrates: Substrates,
    classifiers: Classifiers,
    current: watch::Sender<Arc<Snapshot>>,
    /// The last perimeter of each namespace. Keeping it spares runs from being scanned again.
    perimeters: Mutex<HashMap<String, Applied>>,
}

/// A perimeter, and what keeps its classifier current.
type Applied = (Arc<Perimeter>, Arc<Source>);

/// One version of the catalog. A step is decided and carried out under a single snapshot, so it
/// goes to the server that was cleared even if the name has since been given to another.
pub(crate) struct Snapshot {
    published: NodeCatalog,
    pub substrates: BTreeMap<String, Arc<Substrate>>,
}

impl Snapshot {
    fn new(published: NodeCatalog, registry: &Substrates) -> Arc<Self> {
        let specs = &published.catalog.substrates;
        registry.update(specs);
        let substrates =
            specs.iter().filter_map(|(name, spec)| Some((name.clone(), registry.get(name, spec)?))).collect();
        Arc::new(Self { published, substrates })
    }

    /// The substrates that have a model pool.
    pub fn managed(&self) -> impl Iterator<Item = &String> {
        let specs = self.published.catalog.substrates.iter();
        specs.filter(|(_, spec)| spec.server().is_some()).map(|(name, _)| name)
    }

    pub fn spec(&self, substrate: &str) -> Option<&aedile_crds::SubstrateSpec> {
        self.published.catalog.substrates.get(substrate)
    }

    pub fn catalog(&self) -> &aedile_policies::Catalog {
        &self.published.catalog
    }

    pub fn rules(&self, namespace: &str) -> Option<&aedile_policies::Rules> {
        Some(&self.catalog().namespaces.get(namespace)?.policy.as_ref().ok()?.rules)
    }

    /// The digest of the policy in force in `namespace`.
    pub fn policy(&self, namespace: &str) -> Option<Digest> {
        self.published.policies.get(namespace).copied()
    }

    pub fn version(&self) -> u64 {
        self.published.version
    }
}

impl Catalog {
    pub async fn fetch(
        ledger: Arc<dyn NodeApi>,
        substrates: Substrates,
        secrets: Secrets,
    ) -> Result<Self, Error> {
        let published = ask(&*ledger, None, Duration::ZERO).await?;
        let published = published.ok_or_else(|| Error::setup("the ledger sent no catalog"))?;
        Ok(Self {
            current: watch::Sender::new(Snapshot::new(published, &substrates)),
            classifiers: Classifiers::new(secrets),
            perimeters: Mutex::default(),
            ledger,
            substrates,
        })
    }

    pub fn current(&self) -> Arc<Snapshot> {
        self.current.borrow().clone()
    }

    /// Takes the ledger's catalog if it differs within `wait`, and returns the version now held.
    pub async fn refresh(&self, wait: Duration) -> Result<u64, aedile_ledger::Error> {
        let known = self.current().version();
        if let Some(published) = ask(&*self.ledger, Some(known), wait).await? {
            self.current.send_if_modified(|current| {
                // Another caller may have been quicker, with something newer still.
                let newer = current.version() == known || current.version() < published.version;
                if newer {
                    *current = Snapshot::new(published, &self.substrates);
                }
                newer
            });
        }
        Ok(self.current().version())
    }

    /// Whatever keeps the policy from being applied in full holds the run.
    pub async fn perimeter(&self, snapshot: &Snapshot, namespace: &str) -> Result<Arc<Perimeter>, Halt> {
        let invalid = |why: String| Halt::End(Ending::held(Reason::PolicyInvalid).because(why));
        let NodeCatalog { catalog, policies, .. } = &snapshot.published;
        let (entry, digest) = (catalog.namespaces.get(namespace).zip(policies.get(namespace)))
            .ok_or_else(|| invalid(format!("no Policy selects namespace \"{namespace}\"")))?;
        let policy = entry.policy.as_ref().map_err(|why| invalid(why.clone()))?;

        let known =
            self.perimeters.lock().await.get(namespace).filter(|(known, _)| known.digest == *digest).cloned();
        let source = known
            .as_ref()
            .map_or_else(|| self.classifiers.source(&policy.material), |(_, source)| source.clone());
        let classifier = source.classifier().await?;
        if let Some((known, _)) = known.filter(|(known, _)| Arc::ptr_eq(&known.classifier, &classifier)) {
            return Ok(known);
        }
        let perimeter = Perimeter::new(*digest, policy.clone(), classifier)
            .map_err(|error| invalid(error.to_string()))?;
        let perimeter = Arc::new(perimeter);
        let mut perimeters = self.perimeters.lock().await;
        perimeters.retain(|namespace, _| policies.contains_key(namespace));
        perimeters.insert(namespace.to_owned(), (perimeter.clone(), source));
        Ok(perimeter)
    }
}

pub(crate) async fn follow(context: Arc<Context>) -> Error {
    loop {
        if let Err(error) = context.catalog.refresh(MAX_WAIT).await {
            return error.into();
        }
    }
}

async fn ask(
    ledger: &dyn NodeApi,
    known: Option<u64>,
    wait: Duration,
) -> Result<Option<NodeCatalog>, aedile_ledger::Error> {
    (|| ledger.catalog(known, wait)).retry(patience()).when(aedile_ledger::Error::is_retryable).await
}
