use std::sync::Arc;

use aedile_crds::{API_VERSION, Status};
use k8s_openapi::{api::events::v1::Event, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
};
use serde_json::json;

use super::{Outcome, READY, State};
use crate::{
    Error, NAME,
    cluster::{Kind, Observed},
    context::Context,
    error::unless,
    reconcile::for_each,
};

/// Gives each object the status of its outcome. One without an outcome keeps the status it has.
pub async fn report_all<K: Kind<Status = Status>>(
    context: &Context,
    objects: Vec<Arc<Observed<K>>>,
    outcome: impl Fn(&Observed<K>) -> Option<Outcome>,
) -> Result<(), Error> {
    count(context, &objects);
    let outcomes = objects.into_iter().filter_map(|object| Some((outcome(&object)?, object)));
    let due =
        outcomes.filter(|(outcome, object)| outcome.status(object, Timestamp::UNIX_EPOCH) != object.status);
    for_each(due.collect(), |(outcome, object): (Outcome, Arc<Observed<K>>)| async move {
        write(context, &object, outcome.status(&object, Timestamp::now()), &outcome).await
    })
    .await
}

pub fn count<K: Kind>(context: &Context, objects: &[Arc<Observed<K>>]) {
    let ready = objects.iter().filter(|object| object.is(READY)).count();
    for (label, count) in [("true", ready), ("false", objects.len() - ready)] {
        let gauge = context.metrics.objects.with_label_values(&[&K::kind(&()), label]);
        gauge.set(count.try_into().unwrap_or(i64::MAX));
    }
}

/// Writes the status if it differs, and an Event if its reason does.
pub async fn write<K: Kind>(
    context: &Context,
    object: &Observed<K>,
    status: K::Status,
    outcome: &Outcome,
) -> Result<(), Error> {
    if status == object.status {
        return Ok(());
    }
    let (client, kind) = (context.client.clone(), ApiResource::erase::<K>(&()));
    let api: Api<DynamicObject> = match &object.metadata.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    };
    // If the cache is behind, the version makes this fail, and the watch brings another pass.
    let metadata = json!({"resourceVersion": object.metadata.resource_version});
    let patch = json!({"apiVersion": API_VERSION, "kind": kind.kind, "metadata": metadata, "status": status});
    let written =
        api.patch_status(object.name(), &PatchParams::apply(NAME).force(), &Patch::Apply(patch)).await;
    if unless(written, |status| status.is_conflict() || status.is_not_found())?.is_none() {
        return Ok(());
    }
    context.metrics.status_writes.with_label_values(&[&kind.kind]).inc();
    if object.condition(READY).is_none_or(|before| before.reason != outcome.reason) {
        announce(context, object, outcome).await;
    }
    Ok(())
}

/// An Event is a courtesy: a namespace that is being deleted takes none, and that is no failure.
async fn announce<K: Kind>(context: &Context, object: &Observed<K>, outcome: &Outcome) {
    let is_normal = matches!(outcome.state, State::Ready | State::Progressing);
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{}-", object.name())), ..ObjectMeta::default() },
        regarding: Some(object.object_ref(&())),
        type_: Some(if is_normal { "Normal" } else { "Warning" }.to_owned()),
        action: Some("Reconcile".to_owned()),
        reason: Some(outcome.reason.clone()),
        note: Some(outcome.message.clone()),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(NAME.to_owned()),
        reporting_instance: Some(context.instance.clone()),
        ..Event::default()
    };
    let events =
        Api::namespaced(context.client.clone(), object.metadata.namespace.as_deref().unwrap_or("default"));
    if let Err(error) = events.create(&PostParams::default(), &event).await {
        tracing::debug!(%error, "an Event was not recorded");
    }
}
