//! Compiles the resources into a catalog and publishes it to the ledger.

mod contents;
mod draft;
mod history;
mod references;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use aedile_ledger::api::Published;
use aedile_policies::catalog::{Compiled, Subject};
pub use draft::{Draft, Named, Sources};
pub use history::History;
pub use references::References;

use crate::{
    Error,
    cluster::Observed,
    context::Context,
    reconcile::{repeat, trigger},
    status::{Outcome, READY, State, reason},
};

/// A catalog, what it was made from, and what the ledger said to it.
pub struct Publication {
    pub compiled: Compiled,
    pub receipt: Result<Published, String>,
    /// The UID and generation of each source.
    versions: BTreeMap<Subject, (String, i64)>,
    objections: BTreeMap<Subject, Outcome>,
}

/// Where one resource stands with the ledger.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// There is nothing new to say yet.
    Unknown,
    Objected(Outcome),
    /// The ledger has this generation, and accepts no decision under an earlier one.
    InForce,
}

impl Publication {
    pub fn new(draft: Draft, receipt: Result<Published, String>) -> Self {
        Self { compiled: draft.compiled, receipt, versions: draft.versions, objections: draft.objections }
    }

    /// Whether the catalog was made from this generation of the object.
    pub fn covers<K: Named>(&self, object: &Observed<K>) -> bool {
        let version = self.versions.get(&K::subject(object));
        version.is_some_and(|(uid, generation)| uid == object.uid() && *generation == object.generation())
    }

    pub fn standing<K: Named>(&self, object: &Observed<K>) -> Standing {
        match (self.objections.get(&K::subject(object)), &self.receipt) {
            _ if !self.covers(object) => Standing::Unknown,
            (Some(objection), _) => Standing::Objected(objection.clone()),
            (None, Ok(_)) => Standing::InForce,
            // It was accepted earlier, and an outage does not undo that.
            (None, Err(_)) if object.is(READY) => Standing::Unknown,
            (None, Err(why)) => {
                Standing::Objected(Outcome::new(State::Blocked, reason::LEDGER_UNAVAILABLE, why))
            }
        }
    }

    /// The object's outcome, which is for `in_force` to say once the ledger has accepted it.
    pub fn outcome<K: Named>(
        &self,
        object: &Observed<K>,
        in_force: impl FnOnce(&K::Spec) -> Option<Outcome>,
    ) -> Option<Outcome> {
        match self.standing(object) {
            Standing::Unknown => None,
            Standing::Objected(outcome) => Some(outcome),
            Standing::InForce => in_force(object.spec.as_ref().ok()?),
        }
    }
}

pub async fn control(context: Arc<Context>) {
    let cluster = &context.cluster;
    let triggers = vec![
        cluster.namespaces.edits(),
        cluster.substrates.edits(),
        cluster.policies.edits(),
        cluster.agents.edits(),
        cluster.workflows.edits(),
        cluster.contents.changes(),
        trigger(&context.reconnected),
    ];
    repeat("catalog", &context.metrics, triggers, || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let stored = history::Stored::load(&context.client, &context.config.namespace).await?;
    let cluster = &context.cluster;
    let sources = Sources {
        config_maps: contents::sort(&cluster.contents.all(), &context.config.namespace),
        namespaces: cluster.namespaces.all(),
        substrates: cluster.substrates.all(),
        policies: cluster.policies.all(),
        agents: cluster.agents.all(),
        workflows: cluster.workflows.all(),
    };
    let draft = Draft::of(&sources, &stored.history, &context.config);
    // First, so that no signature is ever in force that a restart would forget.
    stored.save(&draft.history).await?;
    let published = context.ledger.publish(draft.compiled.catalog.clone()).await;
    let receipt = published.clone().map_err(|error| match error {
        // Its text names sockets and addresses, and would change the status at each attempt.
        aedile_ledger::Error::Unavailable(_) => {
            "the ledger does not answer; look at the pod aedile-ledger-0".to_owned()
        }
        refusal => format!("the ledger refused the catalog: {refusal}"),
    });
    context.publication.send_replace(Some(Arc::new(Publication::new(draft, receipt))));
    // Nothing in the cluster changes when a log is recovered, so the pass is repeated until it has been.
    published?.diverged.pop().map_or(Ok(()), |org| Err(aedile_ledger::Error::Diverged(org).into()))
}
