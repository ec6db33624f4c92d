//! Routes about API keys, and those that an app calls.

use std::time::Duration;

use aedile_ledger::{
    RunId,
    api::{ApiKey, AppApi, Exposed, NewKey, RunView},
};
use axum::{
    Json,
    extract::{Path, Query, State},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, rights::named, shapes};
use crate::door::Admitted;
use crate::server::{
    Reply, Shared,
    caller::{Node, User},
    cluster::Right,
};

/// A node asks here who the bearer of a token is.
pub const ADMIT: &str = "/node/v1/admit";
const MAX_KEY_NAME: usize = 1 << 10;
const OWN_RUN: &str = "`create runs`, and to have started the run";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyName {
    pub name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExposedQuery {
    /// Only this one: an agent's name, or `workflow/NAME`.
    pub target: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OutcomeQuery {
    /// Wait this long for the run to end or park, and at most a minute.
    pub wait_ms: u64,
}

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::post("/namespaces/{namespace}/keys", create_key)
            .about("createKey", "Make an API key, and show its secret this once", "`create runs/keys`")
            .takes::<KeyName>(MAX_KEY_NAME)
            .returns::<shape::NewKey>(),
        Operation::get("/namespaces/{namespace}/keys", keys)
            .about("listKeys", "A namespace's API keys", "`list runs/keys`")
            .returns::<Vec<shape::ApiKey>>(),
        Operation::post("/namespaces/{namespace}/keys/{name}/revoke", revoke_key)
            .about("revokeKey", "End an API key", "`delete runs/keys`")
            .returns::<shape::ApiKey>(),
        Operation::get("/namespaces/{namespace}/exposed", exposed)
            .about("listExposed", "The agents and workflows that are offered to apps", "`create runs`")
            .query::<ExposedQuery>()
            .returns::<Vec<shape::Exposed>>(),
        Operation::get("/runs/{run}/outcome", outcome)
            .about(
                "getOutcome",
                "A run once it has ended or parked, with its answer if an app may have that",
                OWN_RUN,
            )
            .query::<OutcomeQuery>()
            .returns::<shapes::Run>(),
        Operation::post("/runs/{run}/withdraw", withdraw)
            .about("withdrawRun", "Cancel a run of one's own", OWN_RUN)
            .returns::<shapes::Run>(),
    ]
}

pub(in crate::server) async fn admit(_: Node, user: User) -> Reply<Json<Admitted>> {
    Ok(Json(user.admitted().await?))
}

async fn create_key(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
    Json(KeyName { name }): Json<KeyName>,
) -> Reply<Json<NewKey>> {
    user.require(Right::CreateKeys, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.create_key(&namespace, &name, user.name()).await?))
}

async fn keys(user: User, State(context): Shared, Path(namespace): Path<String>) -> Reply<Json<Vec<ApiKey>>> {
    user.require(Right::ListKeys, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.keys(&namespace).await?))
}

async fn revoke_key(
    user: User,
    State(context): Shared,
    Path((namespace, name)): Path<(String, String)>,
) -> Reply<Json<ApiKey>> {
    user.require(Right::RevokeKeys, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.revoke_key(&namespace, &name, user.name()).await?))
}

async fn exposed(
    user: User,
    State(context): Shared,
    Path(namespace): Path<String>,
    Query(ExposedQuery { target }): Query<ExposedQuery>,
) -> Reply<Json<Vec<Exposed>>> {
    user.require(Right::Create, Some(named(&namespace)?)).await?;
    Ok(Json(context.ledger.exposed(&namespace, target.as_deref()).await?))
}

async fn outcome(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(OutcomeQuery { wait_ms }): Query<OutcomeQuery>,
) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Create, run).await?;
    Ok(Json(context.ledger.outcome(run, Duration::from_millis(wait_ms), user.name()).await?))
}

async fn withdraw(user: User, State(context): Shared, Path(run): Path<RunId>) -> Reply<Json<RunView>> {
    context.authorise(&user, Right::Create, run).await?;
    Ok(Json(super::rights::without_material(context.ledger.withdraw(run, user.name()).await?)))
}

#[expect(dead_code, reason = "only their schemas are used")]
mod shape {
    use schemars::JsonSchema;

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct ApiKey {
        namespace: String,
        name: String,
        #[schemars(extend("format" = "date-time"))]
        created: String,
        created_by: String,
        #[schemars(extend("format" = "date-time"))]
        revoked: Option<String>,
        revoked_by: Option<String>,
    }

    #[derive(JsonSchema)]
    pub struct NewKey {
        key: ApiKey,
        /// The bearer token. The ledger keeps only its digest.
        secret: String,
    }

    #[derive(JsonSchema)]
    pub struct Exposed {
        /// An agent's name, or `workflow/NAME`.
        target: String,
        description: Option<String>,
        /// The JSON Schema of a workflow's inputs.
        inputs: Option<serde_json::Value>,
    }
}
