//! Runs an exposed agent or workflow for an app, until it ends or parks.

use std::sync::Arc;

use aedile_crds::{Class, Phase};
use aedile_ledger::{
    Error, RunId,
    api::{MAX_WAIT, RunView, Submission},
};
use aedile_ledger_http::{App, outwait};
use axum::http::StatusCode;

use crate::Refusal;

/// `target` is an agent's name, or `workflow/NAME`. Dropping the future cancels the run, unless the app gave
/// an idempotency `key` and so can come back for it.
pub(crate) async fn run(
    app: &Arc<App>,
    target: &str,
    message: String,
    class: Option<Class>,
    key: Option<String>,
) -> Result<RunView, Refusal> {
    if outwait(|| app.api.exposed(&app.namespace, Some(target))).await?.is_empty() {
        return Err(Refusal::no_such_model(target));
    }
    let comes_back = key.is_some();
    let submission = Submission {
        namespace: app.namespace.clone(),
        agent: target.to_owned(),
        message,
        class,
        by: app.name.clone(),
        // With a key it is safe to ask again when the ledger's answer is lost.
        key: key.or_else(|| Some(RunId::generate().to_string())),
        ..Submission::default()
    };
    // In a task of its own, because the ledger may accept the run after the app has hung up.
    let caller = app.clone();
    let starting = tokio::spawn(async move {
        let run = outwait(|| caller.api.submit(submission.clone())).await?.run;
        Ok::<_, Error>((run, Awaited { app: caller, run: (!comes_back).then_some(run) }))
    });
    let (run, mut awaited) = starting.await.map_err(Refusal::unavailable)??;
    let view = follow(app, run).await?;
    awaited.run = None;
    Ok(view)
}

pub(crate) async fn follow(app: &App, run: RunId) -> Result<RunView, Refusal> {
    loop {
        let view = outwait(|| app.api.outcome(run, MAX_WAIT, &app.name)).await?;
        if view.has_stopped() {
            return Ok(view);
        }
    }
}

/// The answer, or for a run that has parked, what it waits for.
pub(crate) fn words(view: &RunView) -> Result<String, Refusal> {
    let RunView { run, phase, class, .. } = view;
    let why = view.reason.map(|reason| format!(": {}", reason.message())).unwrap_or_default();
    match phase {
        Phase::Succeeded => view.answer.clone().ok_or_else(|| {
            let why = if view.erased {
                "was erased".to_owned()
            } else {
                format!("is {}, and may not go to an app", class.name())
            };
            Refusal::forbidden(format_args!("the answer of run {run} {why}"))
        }),
        Phase::Failed | Phase::Cancelled => Err(Refusal::new(
            StatusCode::BAD_GATEWAY,
            "run_failed",
            format_args!("run {run} ended as {phase}{why}"),
        )),
        _ => Ok(format!("Run {run} is {phase}{why}.")),
    }
}

struct Awaited {
    app: Arc<App>,
    run: Option<RunId>,
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if let (Some(run), app) = (self.run, self.app.clone()) {
            tokio::spawn(async move { outwait(|| app.api.withdraw(run, &app.name)).await.map(drop) });
        }
    }
}
