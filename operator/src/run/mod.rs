//! Run objects: submit each once, mirror it from the ledger, and cancel it if asked or deleted.
//!
//! The ledger knows a run by its object's UID, so submitting again is harmless, and a run whose UID
//! no object has was deleted. Neither needs a finalizer, nor the operator to have seen it happen.

pub mod expiry;
mod mirror;
mod readiness;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use aedile_crds::{Run, RunSpec};
use aedile_ledger::{
    RunId,
    api::{RunObject, RunView, Submission},
};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use mirror::Report;
use readiness::Readiness;

use crate::{
    Error,
    cluster::Observed,
    context::Context,
    feed::{Link, Runs},
    reconcile::{for_each, repeat, trigger},
    snapshot::Snapshot,
    status::{self, Outcome, State, reason},
};

pub async fn control(context: Arc<Context>) {
    let cluster = &context.cluster;
    let mut triggers = Snapshot::triggers(&context);
    triggers.extend([cluster.runs.changes(), cluster.policies.changes(), cluster.substrates.changes()]);
    triggers.push(trigger(&context.runs));
    repeat("run", &context.metrics, triggers, || reconcile(&context)).await;
}

async fn reconcile(context: &Context) -> Result<(), Error> {
    let mut runs = context.cluster.runs.all();
    status::count(context, &runs);
    let mut orphans = Vec::new();
    context.runs.send_if_modified(|known| {
        orphans = sift(known, &mut runs);
        false
    });
    let cancelled = for_each(orphans, |view| cancel_deleted(context, view)).await;

    runs.sort_by(|one, other| one.metadata.creation_timestamp.cmp(&other.metadata.creation_timestamp));
    let any_unsubmitted = runs.iter().any(|run| run.status.run.is_none());
    let readiness = any_unsubmitted.then(|| Readiness::take(context)).flatten();
    cancelled.and(for_each(runs, |run| advance(context, run, readiness.as_ref())).await)
}

/// Drops the views and objects that need nothing more, and returns the unfinished runs that have
/// no object. A finished run's view comes again if its answer is erased.
fn sift(known: &mut Runs, runs: &mut Vec<Arc<Observed<Run>>>) -> Vec<Arc<RunView>> {
    let objects: HashMap<_, _> = runs.iter().map(|run| (run.uid(), run)).collect();
    let mut orphans = Vec::new();
    known.views.retain(|uid, view| match (objects.get(uid.as_str()), view.phase.is_finished()) {
        (Some(run), true) => Report::of(view).status(run, Timestamp::now()) != run.status,
        (None, true) => false,
        (Some(_), false) => true,
        (None, false) => {
            orphans.push(view.clone());
            true
        }
    });
    runs.retain(|run| run.status.finished_at.is_none() || known.views.contains_key(run.uid()));
    orphans
}

async fn advance(
    context: &Context,
    run: Arc<Observed<Run>>,
    readiness: Option<&Readiness>,
) -> Result<(), Error> {
    let (link, view) = {
        let known = context.runs.borrow();
        (known.link, known.views.get(run.uid()).cloned())
    };
    let readiness = |spec: &RunSpec| {
        let agent = context.cluster.agents.get(Some(run.namespace()), &spec.agent);
        readiness.ok_or(None)?.check(run.namespace(), spec, agent.as_deref())
    };
    let (report, result) = match next(&run, link, view.as_deref(), readiness) {
        Next::Nothing => return Ok(()),
        Next::Cancel(view) => return cancel(context, view.run, run.name()).await,
        Next::Report(report) => (report, Ok(())),
        Next::Submit(spec) => submit(context, &run, spec).await,
    };
    status::write(context, &run, report.status(&run, Timestamp::now()), &report.outcome).await.and(result)
}

enum Next<'a> {
    Nothing,
    Report(Report),
    Submit(&'a RunSpec),
    Cancel(&'a RunView),
}

/// What to do about one Run.
fn next<'a>(
    run: &'a Observed<Run>,
    link: Link,
    view: Option<&'a RunView>,
    readiness: impl FnOnce(&RunSpec) -> Result<(), Option<Outcome>>,
) -> Next<'a> {
    let is_cancelled = run.spec.as_ref().is_ok_and(|spec| spec.cancel);
    match view {
        Some(view) if is_cancelled && !view.phase.is_finished() => return Next::Cancel(view),
        Some(view) => return Next::Report(Report::of(view)),
        None if run.status.finished_at.is_some() => return Next::Nothing,
        None if is_cancelled && link == Link::Current => return Next::Report(Report::withdrawn()),
        // Submitting it again would repeat whatever it has already done.
        None if run.status.run.is_some() && link == Link::Current => {
            return Next::Report(Report::lost(&run.status));
        }
        None if run.status.run.is_some() => return Next::Nothing,
        None => {}
    }
    let spec = match valid_spec(run) {
        Ok(spec) => spec,
        Err(fault) => return Next::Report(Report::refused(fault)),
    };
    match (link, readiness(spec)) {
        (Link::CatchingUp, _) | (Link::Current, Err(None)) => Next::Nothing,
        (_, Err(Some(obstacle))) => Next::Report(Report::pending(obstacle)),
        (Link::Down, _) => Next::Report(Report::pending(ledger_unavailable())),
        (Link::Current, Ok(())) => Next::Submit(spec),
    }
}

fn valid_spec(run: &Observed<Run>) -> Result<&RunSpec, String> {
    let spec = run.spec.as_ref().map_err(|unreadable| unreadable.fault.to_string())?;
    spec.validate()
        .map_err(|faults| faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))?;
    Ok(spec)
}

fn ledger_unavailable() -> Outcome {
    Outcome::new(State::Blocked, reason::LEDGER_UNAVAILABLE, "the ledger does not answer")
}

async fn submit(context: &Context, run: &Observed<Run>, spec: &RunSpec) -> (Report, Result<(), Error>) {
    let object = RunObject { name: run.name().to_owned(), uid: run.uid().to_owned() };
    let submission = Submission {
        namespace: run.namespace().to_owned(),
        agent: spec.agent.clone(),
        message: spec.message.clone(),
        class: spec.class,
        by: attribution(run.name()),
        key: None,
        object: Some(object),
    };
    match context.ledger.submit(submission).await {
        Ok(view) => {
            let report = Report::of(&view);
            context.runs.send_modify(|known| known.note(view));
            (report, Ok(()))
        }
        Err(error) => (Report::not_submitted(&error), Err(error.into())),
    }
}

async fn cancel_deleted(context: &Context, view: Arc<RunView>) -> Result<(), Error> {
    let Some(object) = &view.object else { return Ok(()) };
    // The cache may be behind the ledger, and a cancellation cannot be undone.
    let runs = Api::<Observed<Run>>::namespaced(context.client.clone(), &view.namespace);
    if runs.get_opt(&object.name).await?.is_some_and(|run| run.uid() == object.uid) {
        return Ok(());
    }
    cancel(context, view.run, &object.name).await
}

async fn cancel(context: &Context, run: RunId, object: &str) -> Result<(), Error> {
    let cancelled = context.ledger.cancel(run, &attribution(object)).await?;
    context.runs.send_modify(|known| known.note(cancelled));
    Ok(())
}

/// The cluster's audit log names the person behind the object.
fn attribution(object: &str) -> String {
    format!("run/{object}")
}
