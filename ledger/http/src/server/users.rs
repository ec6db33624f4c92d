//! The native API. What a user has no right to see looks as if it did not exist.

use std::time::Duration;

use aedile_ledger::{
    Checkpoint, Digest, Error, RunId, UserApi, VerifierKey,
    api::{Fleet, Logged, Organisation, RunFilter, RunView, Submission},
};
use axum::{
    Json,
    body::Body,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::HeaderMap,
    routing::{get, post},
};

use super::{Context, Reply, Routes, Shared, caller::User, cluster::Right};
use crate::wire::{EntriesQuery, IDEMPOTENCY_KEY, MAX_NEW_RUN, NewAnswer, NewRun, RunQuery};

const MAX_ANSWER: usize = 1 << 10;
/// The longest name that Kubernetes gives a namespace.
const MAX_NAMESPACE: usize = 63;

pub fn routes() -> Routes {
    Routes::new()
        .route("/namespaces/{namespace}/runs", post(submit).layer(DefaultBodyLimit::max(MAX_NEW_RUN)))
        .route("/namespaces/{namespace}/policy", get(in_force))
        .route("/runs", get(runs))
        .route("/runs/{run}", get(run))
        .route("/runs/{run}/entries", get(entries))
        .route("/runs/{run}/resume", post(resume))
        .route("/runs/{run}/answer", post(answer).layer(DefaultBodyLimit::max(MAX_ANSWER)))
        .route("/runs/{run}/cancel", post(cancel))
        .route("/policies/{digest}", get(policy))
        .route("/organisations", get(organisations))
        .route("/organisations/{org}/export", get(export))
        .route("/organisations/{org}/checkpoint", get(checkpoint))
        .route("/key", get(key))
        .route("/fleet", get(fleet))
}

async fn submit(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
    headers: HeaderMap,
    Json(NewRun { agent, message, class }): Json<NewRun>,
) -> Reply<Json<RunView>> {
    user.require(Right::Create, Some(named(&namespace)?)).await?;
    let key = headers.get(IDEMPOTENCY_KEY).map(|key| key.to_str().map(str::to_owned)).transpose();
    let key = key.map_err(|_| Error::Invalid("Idempotency-Key must be ASCII".into()))?;
    let submission =
        Submission { namespace, agent, message, class, by: user.name().to_owned(), key, object: None };
    without_material(context.ledger.submit(submission).await)
}

async fn runs(
    user: User,
    State(context): Shared,
    Query(filter): Query<RunFilter>,
) -> Reply<Json<Vec<RunView>>> {
    user.require(Right::List, filter.namespace.as_deref().map(named).transpose()?).await?;
    Ok(Json(context.ledger.runs(filter).await?))
}

/// A user who may follow a run but not read it still learns how it ended.
async fn run(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(query): Query<RunQuery>,
) -> Reply<Json<RunView>> {
    let namespace = context.authorise(&user, Right::Get, run).await?;
    let payloads = query.payloads && user.may(Right::ReadPayloads, Some(&namespace)).await?;
    let view = context.ledger.wait(run, query.seen, Duration::from_millis(query.wait_ms), payloads).await;
    if payloads { Ok(Json(view?)) } else { without_material(view) }
}

async fn entries(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(query): Query<EntriesQuery>,
) -> Reply<Json<Vec<Logged>>> {
    context.authorise(&user, if query.payloads { Right::ReadPayloads } else { Right::Get }, run).await?;
    Ok(Json(context.ledger.entries(run, query.from, query.payloads).await?))
}

async fn resume(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Update, run).await?;
    without_material(context.ledger.resume(run, user.name()).await)
}

async fn answer(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Json(NewAnswer { answer }): Json<NewAnswer>,
) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Update, run).await?;
    without_material(context.ledger.answer(run, answer, user.name()).await)
}

async fn cancel(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Update, run).await?;
    without_material(context.ledger.cancel(run, user.name()).await)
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

async fn organisations(user: User, State(context): Shared) -> Reply<Json<Vec<Organisation>>> {
    let mut visible = Vec::new();
    for organisation in context.ledger.organisations().await? {
        if may_read_log(&user, &organisation.namespaces).await? {
            visible.push(organisation);
        }
    }
    Ok(Json(visible))
}

async fn export(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Body> {
    context.authorise_log(&user, &org).await?;
    Ok(Body::from_stream(context.ledger.export(&org).await?))
}

async fn checkpoint(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Json<Checkpoint>> {
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.checkpoint(&org).await?))
}

async fn key(_: User, State(context): Shared) -> Reply<Json<VerifierKey>> {
    Ok(Json(context.ledger.verifier_key().await?))
}

async fn fleet(user: User, State(context): Shared) -> Reply<Json<Fleet>> {
    user.require(Right::List, None).await?;
    Ok(Json(context.ledger.fleet().await?))
}

impl Context {
    /// Returns the run's namespace.
    async fn authorise(&self, user: &User, right: Right, run: RunId) -> Result<String, Error> {
        let namespace = self.ledger.run(run, false).await?.namespace;
        match user.require(right, Some(&namespace)).await {
            Err(Error::Forbidden(_)) if !user.may(Right::Get, Some(&namespace)).await? => {
                Err(Error::UnknownRun(run))
            }
            decided => decided.map(|()| namespace),
        }
    }

    async fn authorise_log(&self, user: &User, org: &str) -> Result<(), Error> {
        let found = self.ledger.organisations().await?.into_iter().find(|found| found.name == org);
        if may_read_log(user, &found.map(|found| found.namespaces).unwrap_or_default()).await? {
            return Ok(());
        }
        let (name, right) = (user.name(), Right::List);
        Err(Error::Forbidden(format!(
            "{name} may not `{right}` in every namespace of the organisation {org:?}"
        )))
    }
}

/// A log can only be proved whole, so reading it takes the right in every namespace that it speaks of.
async fn may_read_log(user: &User, namespaces: &[String]) -> Result<bool, Error> {
    if user.may(Right::List, None).await? {
        return Ok(true);
    }
    for namespace in namespaces {
        if !user.may(Right::List, Some(namespace)).await? {
            return Ok(false);
        }
    }
    Ok(!namespaces.is_empty())
}

/// Keeps names of any length out of the cache of rights, and the empty one from meaning "all".
fn named(namespace: &str) -> Result<&str, Error> {
    let fits = (1..=MAX_NAMESPACE).contains(&namespace.len());
    fits.then_some(namespace)
        .ok_or_else(|| Error::Invalid(format!("a namespace has 1 to {MAX_NAMESPACE} characters")))
}

fn without_material(view: Result<RunView, Error>) -> Reply<Json<RunView>> {
    Ok(Json(RunView { answer: None, detail: None, ..view? }))
}
