//! Routes about an organisation's whole log.

use aedile_ledger::{
    AuditApi, Checkpoint, Digest, UserApi,
    api::{EntryPage, Organisation, Recovered},
    verify,
};
use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::header::CONTENT_TYPE,
    response::IntoResponse,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Operation, rights::may_read_log, shapes};
use crate::{
    server::{Reply, Shared, caller::User, cluster::Right},
    wire::{ConsistencyQuery, ExportQuery, InclusionQuery, PageQuery},
};

pub const WHOLE_LOG: &str = "`list runs` in every namespace of the organisation";
const JSON_LINES: &str = "application/jsonl";

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/organisations", organisations)
            .about("listOrganisations", "The organisations whose logs the caller may read", "any identity")
            .returns::<Vec<shapes::Organisation>>(),
        Operation::get("/organisations/{org}/entries", page)
            .about("listEntries", "A page of a log, without payloads", WHOLE_LOG)
            .query::<PageQuery>()
            .returns::<shapes::EntryPage>(),
        Operation::get("/organisations/{org}/export", export)
            .about("exportLog", "A signed export of a log, without payloads", WHOLE_LOG)
            .query::<ExportQuery>()
            .streams(JSON_LINES),
        Operation::get("/organisations/{org}/checkpoint", checkpoint)
            .about("getCheckpoint", "A log's checkpoint, as a signed note", WHOLE_LOG)
            .returns::<String>(),
        Operation::get("/organisations/{org}/proofs/inclusion", inclusion)
            .about("proveInclusion", "The RFC 6962 audit path of an entry, in hex", WHOLE_LOG)
            .query::<InclusionQuery>()
            .returns::<Vec<String>>(),
        Operation::get("/organisations/{org}/proofs/consistency", consistency)
            .about("proveConsistency", "The RFC 6962 proof that a log extends its past, in hex", WHOLE_LOG)
            .query::<ConsistencyQuery>()
            .returns::<Vec<String>>(),
        Operation::post("/organisations/{org}/verify", check)
            .about("verifyLog", "Have the ledger verify its own export of a log", WHOLE_LOG)
            .returns::<Verdict>(),
        Operation::post("/organisations/{org}/recover", recover)
            .about(
                "recoverLog",
                "Close a diverged log and start a new one",
                "`delete runs/log` in all namespaces",
            )
            .returns::<shapes::Recovered>(),
    ]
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

async fn page(
    user: User,
    State(context): Shared,
    Path(org): Path<String>,
    Query(query): Query<PageQuery>,
) -> Reply<Json<EntryPage>> {
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.page(&org, query.into()).await?))
}

async fn export(
    user: User,
    State(context): Shared,
    Path(org): Path<String>,
    Query(ExportQuery { closed }): Query<ExportQuery>,
) -> Reply<impl IntoResponse> {
    context.authorise_log(&user, &org).await?;
    let export = match closed {
        Some(generation) => context.ledger.export_closed(&org, generation).await?,
        None => context.ledger.export(&org).await?,
    };
    Ok(([(CONTENT_TYPE, JSON_LINES)], Body::from_stream(export)))
}

async fn checkpoint(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Json<Checkpoint>> {
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.checkpoint(&org).await?))
}

async fn inclusion(
    user: User,
    State(context): Shared,
    Path(org): Path<String>,
    Query(InclusionQuery { position, size }): Query<InclusionQuery>,
) -> Reply<Json<Vec<Digest>>> {
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.inclusion_proof(&org, position, size).await?))
}

async fn consistency(
    user: User,
    State(context): Shared,
    Path(org): Path<String>,
    Query(ConsistencyQuery { old, new }): Query<ConsistencyQuery>,
) -> Reply<Json<Vec<Digest>>> {
    context.authorise_log(&user, &org).await?;
    Ok(Json(context.ledger.consistency_proof(&org, old, new).await?))
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Verdict {
    Intact {
        entries: u64,
        /// The log replaced one that had lost entries.
        recovered: bool,
    },
    /// The first thing that is wrong, in words.
    Fault(String),
}

async fn check(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Json<Verdict>> {
    context.authorise_log(&user, &org).await?;
    let _turn = context.verifying.lock().await;
    let (key, export) = (context.ledger.verifier_key().await?, context.ledger.export(&org).await?);
    Ok(Json(match verify::verify(export, &key, None).await? {
        Ok(report) => {
            Verdict::Intact { entries: report.checkpoint.size(), recovered: report.recovery.is_some() }
        }
        Err(fault) => Verdict::Fault(fault.to_string()),
    }))
}

/// A damaged database cannot be trusted to say which namespaces the log had.
async fn recover(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Json<Recovered>> {
    user.require(Right::Erase, None).await?;
    Ok(Json(context.ledger.recover(&org, user.name()).await?))
}
