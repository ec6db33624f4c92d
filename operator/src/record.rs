//! The status of Agents and Workflows. Each is a record in the catalog, so there is nothing to build.

use std::sync::Arc;

use crate::{
    Error,
    catalog::Named,
    cluster::{Cache, Cluster, Observed},
    context::Context,
    reconcile::{repeat, trigger},
    status::{Outcome, State, reason, report_all},
};

pub async fn control<K>(context: Arc<Context>, name: &'static str, cache: fn(&Cluster) -> &Cache<Observed<K>>)
where
    K: Named<Status = aedile_crds::Status>,
{
    let records = cache(&context.cluster);
    let triggers = vec![records.changes(), trigger(&context.publication)];
    repeat(name, &context.metrics, triggers, || reconcile(&context, records)).await;
}

async fn reconcile<K>(context: &Context, records: &Cache<Observed<K>>) -> Result<(), Error>
where
    K: Named<Status = aedile_crds::Status>,
{
    let Some(publication) = context.publication() else { return Ok(()) };
    let accepted = Outcome::new(State::Ready, reason::ACCEPTED, "the ledger has this generation");
    report_all(context, records.all(), |record| publication.outcome(record, |_| Some(accepted.clone()))).await
}
