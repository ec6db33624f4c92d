//! The report of what was spent.

use aedile_ledger::{
    UserApi,
    api::{UsageFilter, UsageReport},
};
use axum::{
    Json,
    extract::{Query, State},
};

use super::{Operation, rights::named, shapes};
use crate::server::{Reply, Shared, caller::User, cluster::Right};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/usage", usage)
            .about(
                "getUsage",
                "Model calls by day, and what is used of each quota",
                "`list runs` in the namespace, or without one, in all",
            )
            .query::<shapes::UsageQuery>()
            .returns::<shapes::UsageReport>(),
    ]
}

async fn usage(
    user: User,
    State(context): Shared,
    Query(filter): Query<UsageFilter>,
) -> Reply<Json<UsageReport>> {
    user.require(Right::List, filter.namespace.as_deref().map(named).transpose()?).await?;
    Ok(Json(context.ledger.usage(filter).await?))
}
