//! Routes about runs, and the policies that they cite.

use std::time::Duration;

use aedile_ledger::{
    AuditApi, Digest, Error, RunId, UserApi,
    api::{Logged, RunView, Submission},
    proof::RunProof,
};
use axum::{
    Json,
    extract::{Path, Query, State},
    http::HeaderMap,
};

use super::{
    Operation,
    rights::{named, right_to_entries, without_material},
    shapes,
};
use crate::{
    server::{Reply, Shared, caller::User, cluster::Right},
    wire::{EntriesQuery, IDEMPOTENCY_KEY, MAX_NEW_RUN, NewRun, RunQuery, RunsQuery},
};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::post("/namespaces/{namespace}/runs", submit)
            .about(
                "startRun",
                "Start a run; the answer comes once it is on disk",
                "`create runs`, and with `continues`, `get runs/log`",
            )
            .header(IDEMPOTENCY_KEY, "The same request with the same key answers with the first run.")
            .takes::<NewRun>(MAX_NEW_RUN)
            .returns::<shapes::Run>(),
        Operation::get("/runs", runs)
            .about("listRuns", "Runs, newest first", "`list runs` in the namespace, or without one, in all")
            .query::<RunsQuery>()
            .returns::<Vec<shapes::Run>>(),
        Operation::get("/runs/{run}", run)
            .about("getRun", "A run, now or once it has changed", "`get runs`; `get runs/log` for the answer")
            .query::<RunQuery>()
            .returns::<shapes::Run>(),
        Operation::get("/runs/{run}/entries", entries)
            .about(
                "listRunEntries",
                "The entries of a run or a gateway call",
                "`get runs`, or with `payloads`, `get runs/log`",
            )
            .query::<EntriesQuery>()
            .returns::<Vec<shapes::Logged>>(),
        Operation::get("/runs/{run}/proof", prove)
            .about(
                "proveRun",
                "That each entry of a run is in a signed log",
                "`get runs`, and `list runs` in every namespace of the organisation",
            )
            .returns::<shapes::RunProof>(),
        Operation::post("/runs/{run}/resume", resume)
            .about("resumeRun", "Continue a Held or Queued run, or its descendants", "`update runs`")
            .returns::<shapes::Run>(),
        Operation::post("/runs/{run}/cancel", cancel)
            .about("cancelRun", "End a run and its descendants", "`update runs`")
            .returns::<shapes::Run>(),
        Operation::post("/runs/{run}/erase", erase)
            .about(
                "eraseRun",
                "Destroy the payloads of a run that has ended, and of its descendants",
                "`delete runs/log`",
            )
            .returns::<shapes::Run>(),
        Operation::get("/namespaces/{namespace}/policy", in_force)
            .about("getPolicyInForce", "A namespace's latest policy entry", "`get runs`")
            .returns::<shapes::Logged>(),
        Operation::get("/policies/{digest}", policy)
            .about("getPolicy", "The policy entry that a decision cites", "`get runs`")
            .returns::<shapes::Logged>(),
    ]
}

async fn submit(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
    headers: HeaderMap,
    Json(NewRun { agent, message, continues, class }): Json<NewRun>,
) -> Reply<Json<RunView>> {
    user.require(Right::Create, Some(named(&namespace)?)).await?;
    if let Some(last) = continues {
        context.authorise(&user, Right::ReadPayloads, last).await?;
    }
    let key = headers.get(IDEMPOTENCY_KEY).map(|key| key.to_str().map(str::to_owned)).transpose();
    let key = key.map_err(|_| Error::Invalid("Idempotency-Key must be ASCII".into()))?;
    let submission = Submission {
        namespace,
        agent,
        message,
        continues,
        class,
        by: user.name().to_owned(),
        key,
        object: None,
    };
    Ok(Json(without_material(context.ledger.submit(submission).await?)))
}

async fn runs(
    user: User,
    State(context): Shared,
    Query(query): Query<RunsQuery>,
) -> Reply<Json<Vec<RunView>>> {
    user.require(Right::List, query.namespace.as_deref().map(named).transpose()?).await?;
    Ok(Json(context.ledger.runs(query.into()).await?))
}

/// A user who may follow a run but not read it still learns how it ended.
async fn run(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(query): Query<RunQuery>,
) -> Reply<Json<RunView>> {
    let namespace = context.authorise(&user, Right::Get, run).await?.namespace;
    let payloads = query.payloads && user.may(Right::ReadPayloads, Some(&namespace)).await?;
    let view = context.ledger.wait(run, query.seen, Duration::from_millis(query.wait_ms), payloads).await?;
    Ok(Json(if payloads { view } else { without_material(view) }))
}

async fn entries(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(query): Query<EntriesQuery>,
) -> Reply<Json<Vec<Logged>>> {
    if run.is_call() {
        context.authorise_call(&user, run).await?;
    } else {
        context.authorise(&user, right_to_entries(query.payloads), run).await?;
    }
    Ok(Json(context.ledger.entries(run, query.from, query.payloads).await?))
}

/// The proof has a checkpoint, which counts the entries of the organisation's other namespaces too.
async fn prove(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunProof>> {
    let org = context.authorise(&user, Right::Get, run).await?.org;
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.prove(run).await?))
}

async fn resume(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Update, run).await?;
    Ok(Json(without_material(context.ledger.resume(run, user.name()).await?)))
}

async fn cancel(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Update, run).await?;
    Ok(Json(without_material(context.ledger.cancel(run, user.name()).await?)))
}

async fn erase(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Erase, run).await?;
    Ok(Json(without_material(context.ledger.erase(run, user.name()).await?)))
}

async fn policy(user: User, State(context): Shared, Path(digest): Path<Digest>) -> Reply<Json<Logged>> {
    let policy = context.ledger.policy(digest).await?;
    let visible = user.may(Right::Get, policy.entry.namespace.as_deref()).await?;
    Ok(Json(visible.then_some(policy).ok_or(Error::UnknownPolicy)?))
}

async fn in_force(user: User, State(context): Shared, Path(namespace): Path<String>) -> Reply<Json<Logged>> {
    user.require(Right::Get, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.in_force(&namespace).await?))
}
