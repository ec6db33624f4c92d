//! The ledger's routes. Each handler begins with an extractor that establishes the caller, so no
//! body is read from a stranger.

mod body_limit;
mod browser;
mod cache;
mod caller;
mod cluster;
mod components;
mod local;
mod loopback;
mod native;
mod who;

use std::{path::Path, sync::Arc};

use aedile_ledger::{Error, Ledger};
use axum::{
    Json, Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header::RETRY_AFTER},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::{
    net::TcpListener,
    sync::{Mutex, Semaphore},
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{cache::Cache, native::apps};
use self::{caller::User, cluster::Cluster};
pub use self::{local::Local, loopback::loopback, native::openapi};
use crate::{
    pki::{self, Authority, Identity},
    tls::{self, Callers},
    wire::{self, Refused},
};

/// Users' calls in progress, long polls and event streams among them. Nodes and the operator do not count, so
/// that runs go on however busy the users are.
pub const MAX_USER_CALLS: usize = 2048;

struct Context {
    ledger: Ledger,
    site: Site,
    user_calls: Arc<Semaphore>,
    /// Verifying a log keeps a core busy, so callers take turns.
    verifying: Mutex<()>,
    shutdown: CancellationToken,
}

/// What says who a caller is.
enum Site {
    Release(Box<Release>),
    Local(local::Owner),
}

struct Release {
    authority: Authority,
    cluster: Cluster,
    /// The pools' ServiceAccounts live in it.
    namespace: String,
}

impl Context {
    fn new(ledger: Ledger, site: Site, shutdown: CancellationToken) -> Arc<Self> {
        let user_calls = Arc::new(Semaphore::new(MAX_USER_CALLS));
        Arc::new(Self { ledger, site, user_calls, verifying: Mutex::new(()), shutdown })
    }

    fn release(&self) -> Result<&Release, Error> {
        match &self.site {
            Site::Release(release) => Ok(release),
            Site::Local(_) => Err(Error::Invalid("this ledger is not on a cluster".into())),
        }
    }

    /// The native API and the console, beside `others`.
    fn router(self: Arc<Self>, others: Routes) -> Router {
        let stopping = middleware::from_fn_with_state(self.shutdown.clone(), unless_stopping);
        let page = get(async |user: Reply<User>| browser::page(user.is_ok()));
        let native = native::routes().layer(middleware::from_fn(browser::guard));
        others.route("/", page).nest(wire::API, native).with_state(self).layer(stopping)
    }
}

/// Serves until `shutdown`. `cluster` is asked who callers are and what they may do.
/// `certificate` is a folder with the installation's own certificate for the API, if it has one.
pub async fn serve(
    listener: TcpListener,
    ledger: Ledger,
    authority: Authority,
    certificate: Option<&Path>,
    cluster: kube::Client,
    namespace: String,
    shutdown: CancellationToken,
) -> Result<(), pki::Error> {
    let credentials = authority.credentials(Identity::Ledger)?.with_public_certificate(certificate)?;
    let site = Site::Release(Box::new(Release { authority, cluster: Cluster::new(cluster), namespace }));
    let router = Context::new(ledger, site, shutdown.clone()).router(components::routes());
    tls::serve(listener, &credentials, Callers::Anyone, router, shutdown).await
}

/// Ends long polls at shutdown. Callers treat it like any lost answer.
async fn unless_stopping(
    State(shutdown): State<CancellationToken>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    let response = shutdown.run_until_cancelled(next.run(request)).await;
    Ok(response.ok_or_else(|| Error::Unavailable("it is shutting down".into()))?)
}

type Routes = Router<Arc<Context>>;
type Shared = State<Arc<Context>>;
type Reply<T> = Result<T, Rejection>;

struct Rejection(Error);

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = match error {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Unauthenticated(_) | Error::UnknownNode => StatusCode::UNAUTHORIZED,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::UnknownNamespace { .. }
            | Error::UnknownAgent { .. }
            | Error::UnknownRun(_)
            | Error::UnknownOrganisation(_)
            | Error::UnknownPolicy => StatusCode::NOT_FOUND,
            Error::WrongPhase { .. }
            | Error::Settled(_)
            | Error::KeyReused(_)
            | Error::Refused(_)
            | Error::Diverged(_) => StatusCode::CONFLICT,
            Error::Backlog { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Unusable(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let retry = error.is_retryable().then_some([(RETRY_AFTER, HeaderValue::from(1))]);
        (status, retry, Json(Refused::from(error))).into_response()
    }
}
