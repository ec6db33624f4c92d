//! Routes about agents' notes and mail.

use aedile_ledger::api::{KeepingApi, MAX_KEPT_BYTES, Mail, Note, Post, Space};
use axum::{
    Json,
    extract::{Path, Query, State},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Operation, rights::named};
use crate::server::{Reply, Shared, caller::User, cluster::Right};

/// JSON can spell one byte with six.
const MAX_POST: usize = 7 * MAX_KEPT_BYTES;

#[derive(Deserialize, JsonSchema)]
struct After<T> {
    /// The last key or number of the previous page.
    after: Option<T>,
}

#[derive(Deserialize, JsonSchema)]
struct NoteKey {
    key: String,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes `Post`")]
struct NewMail {
    text: String,
    /// It can only raise the class that the policy gives typed text.
    class: Option<aedile_crds::Class>,
    /// An idempotency key, which holds until the message is acknowledged.
    key: Option<String>,
}

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/namespaces/{namespace}/memory/{space}", notes)
            .about("listNotes", "The notes of an agent, or of `shared:NAME`, by key", "`get runs/log`")
            .query::<After<String>>()
            .returns::<Vec<Value>>(),
        Operation::post("/namespaces/{namespace}/memory/{space}/forget", forget)
            .about("forgetNote", "Destroy a note, and say whether there was one", "`delete runs/log`")
            .takes::<NoteKey>(MAX_POST)
            .returns::<bool>(),
        Operation::get("/namespaces/{namespace}/mail/{agent}", mail)
            .about("listMail", "The messages that an agent has not acknowledged", "`get runs/log`")
            .query::<After<u64>>()
            .returns::<Vec<Value>>(),
        Operation::post("/namespaces/{namespace}/mail/{agent}", post)
            .about("postMail", "Leave an agent a message, and get its number", "`create runs`")
            .takes::<NewMail>(MAX_POST)
            .returns::<u64>(),
    ]
}

async fn notes(
    user: User,
    State(context): Shared,
    Path((namespace, space)): Path<(String, Space)>,
    Query(After { after }): Query<After<String>>,
) -> Reply<Json<Vec<Note>>> {
    user.require(Right::ReadPayloads, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.notes(&namespace, &space, after).await?))
}

async fn forget(
    user: User,
    State(context): Shared,
    Path((namespace, space)): Path<(String, Space)>,
    Json(NoteKey { key }): Json<NoteKey>,
) -> Reply<Json<bool>> {
    user.require(Right::Erase, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.forget(&namespace, &space, &key).await?))
}

async fn mail(
    user: User,
    State(context): Shared,
    Path((namespace, agent)): Path<(String, String)>,
    Query(After { after }): Query<After<u64>>,
) -> Reply<Json<Vec<Mail>>> {
    user.require(Right::ReadPayloads, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.mail(&namespace, &agent, after.unwrap_or_default()).await?))
}

async fn post(
    user: User,
    State(context): Shared,
    Path((namespace, agent)): Path<(String, String)>,
    Json(post): Json<Post>,
) -> Reply<Json<u64>> {
    user.require(Right::Create, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.post(&namespace, &agent, post, user.name()).await?))
}
