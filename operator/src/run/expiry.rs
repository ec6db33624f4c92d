//! Deletes each finished Run object when its `ttlAfterFinished` has passed.

use std::{sync::Arc, time::Duration};

use aedile_crds::Run;
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api,
    api::{DeleteParams, Preconditions},
};
use tokio::time::sleep;

use crate::{
    Error,
    cluster::Observed,
    context::Context,
    error::unless,
    reconcile::{for_each, repeat},
};

/// A look reads only the cache.
const LOOK_EVERY: Duration = Duration::from_secs(5);

pub async fn control(context: Arc<Context>) {
    let ticks = stream::repeat(LOOK_EVERY).then(sleep).boxed();
    repeat("expiry", &context.metrics, vec![ticks], || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let (mut runs, now) = (context.cluster.runs.all(), Timestamp::now());
    runs.retain(|run| has_expired(run, now) && run.metadata.deletion_timestamp.is_none());
    for_each(runs, |run| delete(context, run)).await
}

fn has_expired(run: &Observed<Run>, now: Timestamp) -> bool {
    let ttl = run.spec.as_ref().ok().and_then(|spec| spec.ttl_after_finished);
    let age =
        run.status.finished_at.as_ref().and_then(|at| Duration::try_from(now.duration_since(at.0)).ok());
    ttl.zip(age).is_some_and(|(ttl, age)| age >= ttl.0)
}

async fn delete(context: &Context, run: Arc<Observed<Run>>) -> Result<(), Error> {
    // By UID, or it could hit a new Run of the same name.
    let this_one = DeleteParams::default()
        .preconditions(Preconditions { uid: run.metadata.uid.clone(), resource_version: None });
    let runs = Api::<Observed<Run>>::namespaced(context.client.clone(), run.namespace());
    unless(runs.delete(run.name(), &this_one).await, |status| status.is_not_found() || status.is_conflict())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn the_time_counts_from_the_end_and_only_if_one_is_set() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut brief = object::<Run>("a", "{agent: a, message: m, ttlAfterFinished: 1m}");
        let mut kept = object::<Run>("b", "{agent: a, message: m}");
        assert!(!has_expired(&brief, Timestamp::MAX));
        brief.status.finished_at = Some(Time(at(100)));
        kept.status = brief.status.clone();
        assert_eq!([50, 159, 160].map(|second| has_expired(&brief, at(second))), [false, false, true]);
        assert!(!has_expired(&kept, Timestamp::MAX));
    }
}
