//! A user's side of `/api/v1`. The ledger works out who is calling, so `by` is never sent.

pub(super) mod apps;
pub(super) mod tunnel;

use std::{fmt::Display, future::ready, sync::Arc, time::Duration};

use aedile_ledger::{
    AuditApi, Checkpoint, Digest, Error, RunId, UserApi, VerifierKey,
    api::{
        EntryFilter, EntryPage, Export, Fleet, Granted, Live, Logged, MAX_WAIT, Organisation, Recovered,
        Reply, Request as Asking, RequestFilter, RunFilter, RunView, Standing, Submission, UsageFilter,
        UsageReport,
    },
    proof::RunProof,
};
use async_trait::async_trait;
use axum::{
    body::Body,
    http::{Request, Response},
};
use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::client::{ConfigExt, middleware::AuthLayer};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, de::DeserializeOwned};
use sse_stream::SseStream;
use tower::{Layer, ServiceExt};

use super::{
    NativeApi,
    connection::{Call, Connection, Dial, dial_url, invalid, unavailable},
};
use crate::{
    explain,
    pki::{Server, Trust},
    wire::{
        API, ConsentsQuery, ConsistencyQuery, EntriesQuery, EventsQuery, ExportQuery, IDEMPOTENCY_KEY,
        InclusionQuery, MAX_NEW_RUN, NewAnswer, NewRun, RequestsQuery, Revocation, RunQuery, TEXT_EVENT,
    },
};

/// Calls the ledger at `url` directly, as the user of `config`.
pub fn user(url: &str, trust: &Trust, config: &kube::Config) -> Result<Arc<dyn NativeApi>, Error> {
    Ok(Arc::new(User::new(dial_url(url)?, trust, config)?))
}

pub(super) struct User {
    connection: Arc<Connection>,
    token: Option<AuthLayer>,
}

impl User {
    /// Shows the ledger what `config` would show the API server: a token, a certificate, or a plugin's output.
    pub fn new(dial: Dial, trust: &Trust, config: &kube::Config) -> Result<Self, Error> {
        if config.auth_info.impersonate.is_some() {
            return Err(invalid(
                "the kubeconfig impersonates a user, which the ledger does not honour; remove `as`",
            ));
        }
        let unusable = |error: kube::Error| Error::Unauthenticated(explain(&error));
        let certificate = config.rustls_client_config().map_err(unusable)?.client_auth_cert_resolver;
        let connection = Connection::new(dial, trust.client_config(Server::Ledger, Some(certificate))?);
        Ok(Self { connection: connection.into(), token: config.auth_layer().map_err(unusable)? })
    }

    /// kube offers its token, refreshed when due, only as a layer that adds a header to a request.
    async fn signed(&self, mut call: Call) -> Result<Call, Error> {
        if let Some(token) = &self.token {
            let echo = tower::service_fn(|request: Request<Body>| {
                ready(Ok::<_, axum::BoxError>(Response::new(request.into_parts().0.headers)))
            });
            let echoed = token.layer(echo).oneshot(Request::new(Body::empty())).boxed().await;
            call.headers
                .extend(echoed.map_err(|error| Error::Unauthenticated(explain(&*error)))?.into_body());
        }
        Ok(call)
    }

    pub async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        self.connection.json(self.signed(call).await?).await
    }

    async fn download(&self, org: &str, closed: Option<u32>) -> Result<Export, Error> {
        let call = self.signed(get_with(of_log(org, "export"), &ExportQuery { closed })?).await?;
        Ok(self.connection.stream(call).await?.into_data_stream().map_err(unavailable).boxed())
    }
}

fn of_log(org: &str, rest: &str) -> String {
    format!("{API}/organisations/{}/{rest}", segment(org))
}

pub(super) fn segment(name: &str) -> impl Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

pub(super) fn get_with(path: impl Display, query: &impl Serialize) -> Result<Call, Error> {
    Ok(Call::get(format!("{path}?{}", serde_urlencoded::to_string(query).map_err(invalid)?)))
}

#[async_trait]
impl UserApi for User {
    async fn submit(&self, submission: Submission) -> Result<RunView, Error> {
        let Submission { namespace, agent, message, class, continues, key, .. } = submission;
        let path = format!("{API}/namespaces/{}/runs", segment(&namespace));
        let mut call = Call::post_json(path, &NewRun { agent, message, continues, class })?;
        // The server refuses it too, but only by cutting the upload off.
        if call.body.len() > MAX_NEW_RUN {
            return Err(Error::TooLarge {
                what: "the request".into(),
                size: call.body.len(),
                limit: MAX_NEW_RUN,
            });
        }
        if let Some(key) = key {
            call.headers.insert(IDEMPOTENCY_KEY, key.try_into().map_err(invalid)?);
        }
        self.json(call).await
    }

    async fn run(&self, run: RunId, payloads: bool) -> Result<RunView, Error> {
        self.wait(run, 0, Duration::ZERO, payloads).await
    }

    async fn wait(&self, run: RunId, seen: u64, wait: Duration, payloads: bool) -> Result<RunView, Error> {
        let query = RunQuery { payloads, seen, wait_ms: wait.min(MAX_WAIT).as_millis() as u64 };
        self.json(get_with(format!("{API}/runs/{run}"), &query)?.waiting(wait)).await
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<RunView>, Error> {
        self.json(get_with(format!("{API}/runs"), &filter)?).await
    }

    async fn entries(&self, run: RunId, from: u32, payloads: bool) -> Result<Vec<Logged>, Error> {
        self.json(get_with(format!("{API}/runs/{run}/entries"), &EntriesQuery { from, payloads })?).await
    }

    async fn live(&self, run: RunId) -> Result<Live, Error> {
        let call =
            get_with(format!("{API}/runs/{run}/events"), &EventsQuery { payloads: true, no_entries: true })?;
        let events = SseStream::new(self.connection.stream(self.signed(call).await?).await?);
        let pieces = events.take_while(|event| ready(event.is_ok())).filter_map(async |event| {
            let text = event.ok().filter(|event| event.event.as_deref() == Some(TEXT_EVENT))?;
            serde_json::from_str(&text.data?).ok()
        });
        Ok(pieces.boxed())
    }

    async fn policy(&self, digest: Digest) -> Result<Logged, Error> {
        self.json(Call::get(format!("{API}/policies/{digest}"))).await
    }

    async fn in_force(&self, namespace: &str) -> Result<Logged, Error> {
        self.json(Call::get(format!("{API}/namespaces/{}/policy", segment(namespace)))).await
    }

    async fn resume(&self, run: RunId, _by: &str) -> Result<RunView, Error> {
        self.json(Call::post(format!("{API}/runs/{run}/resume"), Vec::new())).await
    }

    async fn requests(&self, filter: RequestFilter, payloads: bool) -> Result<Vec<Asking>, Error> {
        let RequestFilter { namespace, run, after, limit } = filter;
        self.json(get_with(
            format!("{API}/requests"),
            &RequestsQuery { namespace, run, after, limit, payloads },
        )?)
        .await
    }

    async fn reply(&self, run: RunId, reply: Reply, _by: &str) -> Result<RunView, Error> {
        let Reply { answer, text, request } = reply;
        self.json(Call::post_json(format!("{API}/runs/{run}/answer"), &NewAnswer { answer, text, request })?)
            .await
    }

    async fn consents(&self, namespace: Option<&str>) -> Result<Vec<Granted>, Error> {
        let query = ConsentsQuery { namespace: namespace.map(str::to_owned) };
        self.json(get_with(format!("{API}/consents"), &query)?).await
    }

    async fn revoke(
        &self,
        Standing { namespace, agent, family }: Standing,
        _by: &str,
    ) -> Result<bool, Error> {
        let path = format!("{API}/namespaces/{}/consents/revoke", segment(&namespace));
        self.json(Call::post_json(path, &Revocation { agent, family })?).await
    }

    async fn usage(&self, filter: UsageFilter) -> Result<UsageReport, Error> {
        self.json(get_with(format!("{API}/usage"), &filter)?).await
    }

    async fn cancel(&self, run: RunId, _by: &str) -> Result<RunView, Error> {
        self.json(Call::post(format!("{API}/runs/{run}/cancel"), Vec::new())).await
    }

    async fn organisations(&self) -> Result<Vec<Organisation>, Error> {
        self.json(Call::get(format!("{API}/organisations"))).await
    }

    async fn export(&self, org: &str) -> Result<Export, Error> {
        self.download(org, None).await
    }

    async fn checkpoint(&self, org: &str) -> Result<Checkpoint, Error> {
        self.json(Call::get(of_log(org, "checkpoint"))).await
    }

    async fn verifier_key(&self) -> Result<VerifierKey, Error> {
        self.json(Call::get(format!("{API}/key"))).await
    }

    async fn fleet(&self) -> Result<Fleet, Error> {
        self.json(Call::get(format!("{API}/fleet"))).await
    }
}

#[async_trait]
impl AuditApi for User {
    async fn page(&self, org: &str, filter: EntryFilter) -> Result<EntryPage, Error> {
        self.json(get_with(of_log(org, "entries"), &filter)?).await
    }

    async fn prove(&self, run: RunId) -> Result<RunProof, Error> {
        self.json(Call::get(format!("{API}/runs/{run}/proof"))).await
    }

    async fn inclusion_proof(&self, org: &str, position: u64, size: u64) -> Result<Vec<Digest>, Error> {
        self.json(get_with(of_log(org, "proofs/inclusion"), &InclusionQuery { position, size })?).await
    }

    async fn consistency_proof(&self, org: &str, old: u64, new: u64) -> Result<Vec<Digest>, Error> {
        self.json(get_with(of_log(org, "proofs/consistency"), &ConsistencyQuery { old, new })?).await
    }

    async fn erase(&self, run: RunId, _by: &str) -> Result<RunView, Error> {
        self.json(Call::post(format!("{API}/runs/{run}/erase"), Vec::new())).await
    }

    async fn recover(&self, org: &str, _by: &str) -> Result<Recovered, Error> {
        self.json(Call::post(of_log(org, "recover"), Vec::new())).await
    }

    async fn export_closed(&self, org: &str, generation: u32) -> Result<Export, Error> {
        self.download(org, Some(generation)).await
    }
}
