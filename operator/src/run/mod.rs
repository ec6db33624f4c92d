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

use aedile_crds::{Run, RunSpec, Target};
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

/// The most submissions, and the most other actions, of one pass; each of them triggers another.
/// A flood of Runs then delays no other namespace's, and none starts on an old picture.
const PER_PASS: usize = 128;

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
    orphans.truncate(PER_PASS);
    let cancelled = for_each(orphans, |view| cancel_deleted(context, view)).await;

    runs.sort_by(|one, other| one.metadata.creation_timestamp.cmp(&other.metadata.creation_timestamp));
    let any_unsubmitted = runs.iter().any(|run| run.status.run.is_none());
    let readiness = any_unsubmitted.then(|| Readiness::take(context)).flatten();
    let due = runs.into_iter().filter_map(|run| Some((action(context, &run, readiness.as_ref())?, run)));
    let (submissions, rest) = due.partition(|(action, _)| matches!(action, Action::Submit));
    let share = [submissions, rest].into_iter().flat_map(|due| fair_share(due, PER_PASS)).collect();
    cancelled.and(for_each(share, |(action, run)| act(context, action, run)).await)
}

/// The first `most`, taken from each namespace in turn.
fn fair_share<T>(mut due: Vec<(T, Arc<Observed<Run>>)>, most: usize) -> Vec<(T, Arc<Observed<Run>>)> {
    let mut turns = HashMap::<String, usize>::new();
    due.sort_by_cached_key(|(_, run)| {
        *turns.entry(run.namespace().to_owned()).and_modify(|turn| *turn += 1).or_default()
    });
    due.truncate(most);
    due
}

/// Drops the views and objects that need nothing more, and returns the unfinished runs that have
/// no object. A finished run's view comes again if its answer is erased.
fn sift(known: &mut Runs, runs: &mut Vec<Arc<Observed<Run>>>) -> Vec<Arc<RunView>> {
    let objects: HashMap<_, _> = runs.iter().map(|run| (run.uid(), run)).collect();
    let mut orphans = Vec::new();
    known.views.retain(|uid, view| match (objects.get(uid.as_str()), view.phase.is_finished()) {
        (Some(run), true) => !Report::of(view).is_shown_by(run),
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

enum Action {
    Submit,
    Cancel(RunId),
    Report(Box<Report>),
}

fn action(context: &Context, run: &Observed<Run>, readiness: Option<&Readiness>) -> Option<Action> {
    let (link, view) = {
        let known = context.runs.borrow();
        (known.link, known.views.get(run.uid()).cloned())
    };
    next(run, link, view.as_deref(), |spec| {
        let (readiness, cluster, namespace) = (readiness.ok_or(None)?, &context.cluster, run.namespace());
        readiness.check(namespace, spec, |target| match target {
            Target::Agent(name) => {
                cluster.agents.get(Some(namespace), name).map(|agent| readiness.standing(&agent))
            }
            Target::Workflow(name) => {
                cluster.workflows.get(Some(namespace), name).map(|found| readiness.standing(&found))
            }
        })
    })
}

/// What to do about one Run, if anything.
fn next(
    run: &Observed<Run>,
    link: Link,
    view: Option<&RunView>,
    readiness: impl FnOnce(&RunSpec) -> Result<(), Option<Outcome>>,
) -> Option<Action> {
    let is_cancelled = run.spec.as_ref().is_ok_and(|spec| spec.cancel);
    let report = match (view, link) {
        (Some(view), _) if is_cancelled && !view.phase.is_finished() => {
            return Some(Action::Cancel(view.run));
        }
        (Some(view), _) => Report::of(view),
        (None, Link::CatchingUp) => return None,
        (None, _) if run.status.finished_at.is_some() => return None,
        (None, Link::Current) if is_cancelled => Report::withdrawn(),
        // Submitting it again would repeat whatever it has already done.
        (None, Link::Current) if run.status.run.is_some() => Report::lost(&run.status),
        (None, Link::Down) if run.status.run.is_some() => return None,
        (None, _) => match valid_spec(run).map(readiness) {
            Err(fault) => Report::refused(fault),
            Ok(Err(Some(obstacle))) => Report::pending(obstacle),
            Ok(_) if link == Link::Down => Report::pending(ledger_unavailable()),
            Ok(Err(None)) => return None,
            Ok(Ok(())) => return Some(Action::Submit),
        },
    };
    (!report.is_shown_by(run)).then(|| Action::Report(Box::new(report)))
}

async fn act(context: &Context, action: Action, run: Arc<Observed<Run>>) -> Result<(), Error> {
    match action {
        Action::Submit => submit(context, &run).await,
        Action::Cancel(id) => cancel(context, id, &object_of(&run)).await,
        Action::Report(report) => show(context, &run, &report).await,
    }
}

async fn show(context: &Context, run: &Observed<Run>, report: &Report) -> Result<(), Error> {
    status::write(context, run, report.status(run, Timestamp::now()), &report.outcome).await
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

async fn submit(context: &Context, run: &Observed<Run>) -> Result<(), Error> {
    let Ok(spec) = &run.spec else { return Ok(()) };
    let object = object_of(run);
    let submission = Submission {
        namespace: run.namespace().to_owned(),
        agent: spec.target().to_string(),
        message: spec.text(),
        class: spec.class,
        by: attribution(&object),
        key: None,
        continues: None,
        object: Some(object),
    };
    match context.ledger.submit(submission).await {
        Ok(view) => {
            context.runs.send_modify(|known| known.note(view));
            Ok(())
        }
        Err(error) => show(context, run, &Report::not_submitted(&error)).await.and(Err(error.into())),
    }
}

async fn cancel_deleted(context: &Context, view: Arc<RunView>) -> Result<(), Error> {
    let Some(object) = &view.object else { return Ok(()) };
    // The cache may be behind the ledger, and a cancellation cannot be undone.
    let runs = Api::<Observed<Run>>::namespaced(context.client.clone(), &view.namespace);
    if runs.get_opt(&object.name).await?.is_some_and(|run| run.uid() == object.uid) {
        return Ok(());
    }
    cancel(context, view.run, object).await
}

async fn cancel(context: &Context, run: RunId, object: &RunObject) -> Result<(), Error> {
    let cancelled = context.ledger.cancel(run, &attribution(object)).await?;
    context.runs.send_modify(|known| known.note(cancelled));
    Ok(())
}

fn object_of(run: &Observed<Run>) -> RunObject {
    RunObject { name: run.name().to_owned(), uid: run.uid().to_owned() }
}

/// The cluster's audit log names the person behind the object. Names are reused, and UIDs are not.
fn attribution(RunObject { name, uid }: &RunObject) -> String {
    format!("run/{name}/{uid}")
}
