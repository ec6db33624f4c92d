//! Routes about what runs ask of people, and about standing consents.

use aedile_ledger::{
    RunId, UserApi,
    api::{self, Granted, Request, RequestFilter, RunView, Standing},
    entry::Answer,
};
use axum::{
    Json,
    extract::{Path, Query, State},
};

use super::{
    Operation,
    rights::{named, without_material},
    shapes,
};
use crate::{
    server::{Reply, Shared, caller::User, cluster::Right},
    wire::{ConsentsQuery, NewAnswer, RequestsQuery, Revocation},
};

const MAX_ANSWER: usize = 1 << 20;
const MAX_REVOCATION: usize = 1 << 10;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/requests", requests)
            .about(
                "listRequests",
                "What waits for a person, oldest run first",
                "`list runs` in the namespace, or without one, in all; with `run`, `get runs`; \
                 `get runs/log` for what is asked",
            )
            .query::<RequestsQuery>()
            .returns::<Vec<shapes::Request>>(),
        Operation::post("/runs/{run}/answer", answer)
            .about(
                "answerRun",
                "Settle a request of a run, or of one of its descendants",
                "`update runs/approval` for `approve` and `always`, and `update runs` for any other answer",
            )
            .takes::<NewAnswer>(MAX_ANSWER)
            .returns::<shapes::Run>(),
        Operation::get("/consents", consents)
            .about(
                "listConsents",
                "Standing consents",
                "`list runs` in the namespace, or without one, in all",
            )
            .query::<ConsentsQuery>()
            .returns::<Vec<shapes::Consent>>(),
        Operation::post("/namespaces/{namespace}/consents/revoke", revoke)
            .about("revokeConsent", "Take a standing consent back; false if there was none", "`update runs`")
            .takes::<Revocation>(MAX_REVOCATION)
            .returns::<bool>(),
    ]
}

/// A user who may see that a run waits, but not read it, gets the request without what is asked.
async fn requests(
    user: User,
    State(context): Shared,
    Query(RequestsQuery { namespace, run, after, limit, payloads }): Query<RequestsQuery>,
) -> Reply<Json<Vec<Request>>> {
    let scope = match run {
        Some(run) => Some(context.authorise(&user, Right::Get, run).await?.namespace),
        None => {
            user.require(Right::List, namespace.as_deref().map(named).transpose()?).await?;
            namespace.clone()
        }
    };
    let payloads = payloads && user.may(Right::ReadPayloads, scope.as_deref()).await?;
    Ok(Json(context.ledger.requests(RequestFilter { namespace, run, after, limit }, payloads).await?))
}

async fn answer(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Json(NewAnswer { answer, text, request }): Json<NewAnswer>,
) -> Reply<Json<RunView>> {
    // Whoever starts a run can usually cancel it, and must not thereby approve its calls.
    let right =
        if matches!(answer, Answer::Approve | Answer::Always) { Right::Approve } else { Right::Update };
    context.authorise(&user, right, run).await?;
    let reply = api::Reply { answer, text, request };
    Ok(Json(without_material(context.ledger.reply(run, reply, user.name()).await?)))
}

async fn consents(
    user: User,
    State(context): Shared,
    Query(ConsentsQuery { namespace }): Query<ConsentsQuery>,
) -> Reply<Json<Vec<Granted>>> {
    user.require(Right::List, namespace.as_deref().map(named).transpose()?).await?;
    Ok(Json(context.ledger.consents(namespace.as_deref()).await?))
}

async fn revoke(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
    Json(Revocation { agent, family }): Json<Revocation>,
) -> Reply<Json<bool>> {
    user.require(Right::Update, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.revoke(Standing { namespace, agent, family }, user.name()).await?))
}
