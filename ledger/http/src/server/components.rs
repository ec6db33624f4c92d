//! The routes of nodes and the operator.

use aedile_ledger::{Batch, Error, MAX_BATCH_BYTES, OperatorApi, Receipt, api::Enrolment};
use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Serialize;

use super::{
    Reply, Routes, Shared, apps,
    body_limit::limited,
    caller::{Node, Operator, Pod},
};
use crate::{
    pki::Identity,
    wire::{self, EnrolReply, EnrolRequest, NodeCall, OperatorCall},
};

const MAX_ENROLMENT: usize = 1 << 10;
/// Room for the leases of tens of thousands of runs.
const MAX_NODE_CALL: usize = 4 << 20;
/// A full batch, with its lengths, salts and signature.
const MAX_APPEND: usize = MAX_BATCH_BYTES + (1 << 20);
const MAX_CATALOG: usize = 256 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .route(wire::ENROL, limited(post(enrol), MAX_ENROLMENT))
        .route(wire::APPEND, limited(post(append), MAX_APPEND))
        .route(wire::NODE_CALL, limited(post(node_call), MAX_NODE_CALL))
        .route(apps::ADMIT, get(apps::admit))
        .route(wire::OPERATOR_CALL, limited(post(operator_call), MAX_CATALOG))
}

async fn enrol(
    pod: Pod,
    State(context): Shared,
    Json(request): Json<EnrolRequest>,
) -> Reply<Json<EnrolReply>> {
    let Pod { name, pool, account, key } = pod;
    let identity = Identity::Node { id: key, pool: pool.clone() };
    let certificate = context.release()?.authority.issue(&identity, &key).map_err(Error::from)?;
    let enrolment = Enrolment {
        node: name.clone(),
        key,
        pool: pool.clone(),
        identity: account,
        address: request.address,
    };
    context.ledger.enrol(enrolment).await?;
    tracing::info!(node = name, pool, "enrolled a node");
    Ok(Json(EnrolReply { pool, certificate: BASE64_STANDARD.encode(certificate) }))
}

async fn append(Node(key): Node, State(context): Shared, body: Bytes) -> Reply<Json<Receipt>> {
    Ok(Json(context.ledger.node(key).append(Batch::decode(&body)?).await?))
}

async fn node_call(Node(key): Node, State(context): Shared, Json(call): Json<NodeCall>) -> Reply<Response> {
    let node = context.ledger.node(key);
    match call {
        NodeCall::Heartbeat(heartbeat) => reply(node.heartbeat(heartbeat).await),
        NodeCall::Catalog { known, wait } => reply(node.catalog(known, wait).await),
        NodeCall::Claim(request) => reply(node.claim(request).await),
        NodeCall::Children(request) => reply(node.children(request).await),
        NodeCall::Definitions { namespace, targets } => reply(node.definitions(&namespace, targets).await),
        NodeCall::Consented(consent) => reply(node.consented(consent).await),
        NodeCall::Live(pieces) => reply(node.live(pieces).await),
        NodeCall::Errand(errand) => reply(node.errand(errand).await),
        NodeCall::Leave => reply(node.leave().await),
    }
}

async fn operator_call(
    _: Operator,
    State(context): Shared,
    Json(call): Json<OperatorCall>,
) -> Reply<Response> {
    let ledger: &dyn OperatorApi = &context.ledger;
    match call {
        OperatorCall::Publish(catalog) => reply(ledger.publish(catalog).await),
        OperatorCall::Submit(submission) => reply(ledger.submit(submission).await),
        OperatorCall::Cancel { run, by } => reply(ledger.cancel(run, &by).await),
        OperatorCall::Fleet => reply(ledger.fleet().await),
        OperatorCall::Changes { after, wait } => reply(ledger.changes(after, wait).await),
        OperatorCall::Unfinished => reply(ledger.unfinished().await),
        OperatorCall::RunsOf(objects) => reply(ledger.runs_of(objects).await),
    }
}

fn reply(result: Result<impl Serialize, Error>) -> Reply<Response> {
    Ok(Json(result?).into_response())
}
