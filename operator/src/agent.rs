//! Agent status. An Agent is a record in the catalog, so there is nothing to build.

use std::sync::Arc;

use crate::{
    Error,
    context::Context,
    reconcile::{repeat, trigger},
    status::{Outcome, State, reason, report_all},
};

pub async fn control(context: Arc<Context>) {
    let triggers = vec![context.cluster.agents.changes(), trigger(&context.publication)];
    repeat("agent", &context.metrics, triggers, || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let Some(publication) = context.publication() else { return Ok(()) };
    let accepted = Outcome::new(State::Ready, reason::ACCEPTED, "the ledger has this generation");
    report_all(context, context.cluster.agents.all(), |agent| {
        publication.outcome(agent, |_| Some(accepted.clone()))
    })
    .await
}
