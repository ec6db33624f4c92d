//! The gateway: the OpenAI, Anthropic and MCP endpoints that apps call.
//!
//! The ledger's [`Door`] says who is calling. A caller whose namespace belongs to another pool is passed
//! on to it (`pools`), because only that has its secrets. Otherwise `request` reads the call, the node's
//! [`Models`] take it through the gate to a substrate, and `answer` writes what comes back. A call to an
//! agent (`agent`, [`mcp`]) starts a run instead, with the caller's own credential (`exposed`).

mod agent;
mod answer;
mod exposed;
pub mod mcp;
mod models;
mod pools;
mod refusal;
mod request;
mod survey;

use std::sync::Arc;

use aedile_crds::Class;
use aedile_gate::call::{Api, Request, Tab};
use aedile_ledger::StepId;
use aedile_ledger_http::{App, Door};
use aedile_policies::redact::Mapping;
use aedile_substrates::Passed;
use async_trait::async_trait;
use axum::{
    Router,
    body::Bytes,
    extract::{self, State},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION, request::Parts},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use prometheus::{IntCounterVec, Opts, Registry};

pub use self::{pools::Pools, refusal::Refusal};

/// The `model` that leaves the choice to the policy.
pub const AUTO: &str = "auto";

/// The substrates, behind the gate.
#[async_trait]
pub trait Models: Send + Sync {
    /// The names and aliases of those that the namespace's policy allows.
    fn names(&self, namespace: &str) -> Vec<String>;

    /// Returns once an answer has begun. Dropping the future, or the answer, cancels the call.
    async fn call(&self, model: &str, request: &Request) -> Result<Served, Refusal>;
}

pub struct Served {
    pub step: StepId,
    pub substrate: String,
    pub class: Class,
    pub answer: Passed,
    pub tab: Box<Tab>,
    /// The placeholders of a request that was redacted.
    pub mapping: Option<Mapping>,
}

pub struct Gateway {
    pub door: Door,
    pub models: Arc<dyn Models>,
    /// Absent if this node serves every namespace.
    pub pools: Option<Pools>,
    pub mcp: bool,
}

#[derive(Clone, Copy)]
enum Endpoint {
    Call(Api),
    Models,
    Mcp,
}

impl Endpoint {
    fn name(self) -> &'static str {
        match self {
            Self::Call(Api::ChatCompletions) => "chat",
            Self::Call(Api::Messages) => "messages",
            Self::Call(Api::Embeddings) => "embeddings",
            Self::Models => "models",
            Self::Mcp => "mcp",
        }
    }
}

impl Gateway {
    pub fn router(self, registry: &Registry) -> prometheus::Result<Router> {
        let about = Opts::new("aedile_gateway_requests_total", "Requests that the gateway answered.");
        let requests = IntCounterVec::new(about, &["endpoint", "code"])?;
        registry.register(Box::new(requests.clone()))?;
        let to = |endpoint: Endpoint| {
            let requests = requests.clone();
            async move |State(gateway): State<Arc<Self>>, request: extract::Request| {
                let response = gateway.serve(endpoint, request).await.into_response();
                requests.with_label_values(&[endpoint.name(), response.status().as_str()]).inc();
                response
            }
        };
        let unknown = async || {
            Refusal::new(StatusCode::NOT_FOUND, "unknown_endpoint", "the gateway has no such endpoint")
        };
        Ok(Router::new()
            .route("/v1/chat/completions", post(to(Endpoint::Call(Api::ChatCompletions))))
            .route("/v1/messages", post(to(Endpoint::Call(Api::Messages))))
            .route("/v1/embeddings", post(to(Endpoint::Call(Api::Embeddings))))
            .route("/v1/models", get(to(Endpoint::Models)))
            .route("/v1/models/{*name}", get(to(Endpoint::Models)))
            .route("/v1/{*other}", any(unknown))
            .route("/mcp", if self.mcp { any(to(Endpoint::Mcp)) } else { any(unknown) })
            .with_state(Arc::new(self)))
    }

    async fn serve(&self, endpoint: Endpoint, request: extract::Request) -> Result<Response, Refusal> {
        let (parts, body) = request.into_parts();
        let token = token(&parts.headers)?;
        let app = self.door.admit(token).await?;
        let body = request::read(&parts.headers, body).await?;
        if let Some(pools) = self.pools.as_ref().filter(|pools| !pools.is_home_of(&app)) {
            return pools.pass_on(&self.door, token, &parts, body).await;
        }
        match endpoint {
            Endpoint::Call(api) => self.call(api, &app, &parts, body).await,
            Endpoint::Models => models::list(&app, self.models.names(&app.namespace), parts.uri.path()).await,
            // Boxed, so that the future of every other call stays small.
            Endpoint::Mcp => Ok(Box::pin(mcp::over_http(app, parts, body)).await),
        }
    }

    async fn call(&self, api: Api, app: &Arc<App>, parts: &Parts, json: Bytes) -> Result<Response, Refusal> {
        let (request, asked) = request::parse(api, app, &parts.headers, json)?;
        if let Some(name) = asked.model.strip_prefix(agent::PREFIX) {
            return Box::pin(agent::call(app, name, &request, &asked, &parts.headers)).await;
        }
        Ok(answer::served(self.models.call(&asked.model, &request).await?, &asked))
    }
}

/// Anthropic's clients and Azure's have headers of their own.
fn token(headers: &HeaderMap) -> Result<&str, Refusal> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
    let token = header("x-api-key").or(bearer).or_else(|| header("api-key")).map(str::trim);
    token.filter(|token| !token.is_empty()).ok_or_else(|| {
        aedile_ledger::Error::Unauthenticated(
            "send an API key or a token, as a bearer or in x-api-key".into(),
        )
        .into()
    })
}
