//! Routes about the caller, and what they have to choose from.

use aedile_crds::Target;
use axum::{
    Json,
    extract::{Path, State},
};
use futures::future::try_join_all;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Operation, rights::named};
use crate::server::{Reply, Shared, caller::User, cluster::Right};

/// So that one caller leaves most of the turns at the API server to others.
const REVIEWS_AT_ONCE: usize = 8;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/me", me)
            .about("getMe", "Who the caller is, and where they may list runs", "any identity")
            .returns::<Me>(),
        Operation::get("/namespaces/{namespace}/agents", agents)
            .about("listAgents", "The names of a namespace's agents", "`list runs`")
            .returns::<Vec<String>>(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Me {
    name: String,
    /// They may list runs in all namespaces at once.
    everywhere: bool,
    namespaces: Vec<String>,
}

async fn me(user: User, State(context): Shared) -> Reply<Json<Me>> {
    let (everywhere, mut namespaces) = (user.may(Right::List, None).await?, Vec::new());
    for names in context.ledger.namespaces().await?.chunks(REVIEWS_AT_ONCE) {
        let asked = names.iter().filter(|_| !everywhere).map(|name| user.may(Right::List, Some(name)));
        let mut allowed = try_join_all(asked.collect::<Vec<_>>()).await?.into_iter();
        namespaces.extend(names.iter().filter(|_| everywhere || allowed.next() == Some(true)).cloned());
    }
    Ok(Json(Me { name: user.name().to_owned(), everywhere, namespaces }))
}

async fn agents(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
) -> Reply<Json<Vec<String>>> {
    user.require(Right::List, Some(named(&namespace)?)).await?;
    let mut names = context.ledger.targets(&namespace).await?;
    names.retain(|name| matches!(Target::parse(name), Target::Agent(_)));
    Ok(Json(names))
}
