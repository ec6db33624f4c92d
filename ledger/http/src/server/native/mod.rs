//! The native API. What a user has no right to see looks as if it did not exist.
//!
//! Each route is declared once, as an [`Operation`]. The router and the OpenAPI document are both made
//! from those.

pub(crate) mod apps;
mod events;
mod keeping;
mod logs;
mod me;
mod operation;
mod requests;
mod rights;
mod runs;
mod shapes;
mod story;
mod usage;

use aedile_ledger::{UserApi, VerifierKey, api::Fleet};
use axum::{Json, extract::State};
use serde_json::Value;

use self::operation::Operation;
use super::{Reply, Routes, Shared, caller::User, cluster::Right};

fn operations() -> Vec<Operation> {
    let own = vec![
        Operation::get("/key", key)
            .about("getKey", "The key that verifies exports, checkpoints and proofs", "any identity")
            .returns::<String>(),
        Operation::get("/fleet", fleet)
            .about("getFleet", "The nodes, and the health of substrates", "`list runs` in all namespaces")
            .returns::<shapes::Fleet>(),
        Operation::get("/openapi.json", async |_: User| Json(openapi()))
            .about("getOpenApi", "This document", "any identity")
            .returns::<Value>(),
    ];
    [
        runs::operations(),
        events::operations(),
        requests::operations(),
        keeping::operations(),
        usage::operations(),
        logs::operations(),
        story::operations(),
        me::operations(),
        apps::operations(),
        own,
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub(super) fn routes() -> Routes {
    operations().into_iter().fold(Routes::new(), Operation::route)
}

/// The OpenAPI 3.1 document of `/api/v1`.
pub fn openapi() -> Value {
    operation::document(&operations())
}

async fn key(_: User, State(context): Shared) -> Reply<Json<VerifierKey>> {
    Ok(Json(context.ledger.verifier_key().await?))
}

async fn fleet(user: User, State(context): Shared) -> Reply<Json<Fleet>> {
    user.require(Right::List, None).await?;
    // What MCP servers offer is for the operator.
    Ok(Json(Fleet { servers: Default::default(), ..context.ledger.fleet().await? }))
}
