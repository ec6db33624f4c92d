//! The four kinds of caller. Each is an extractor that refuses everybody else.

use std::sync::Arc;

use aedile_ledger::{Error, PublicKey};
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use tokio::sync::OwnedSemaphorePermit;

use super::{Context, Rejection, Release, Reply, Site, cluster::Right, who::Who};
use crate::{
    door::Admitted,
    pki::{Identity, ed25519_key},
    tls::Peer,
};

const AUDIENCE: &str = "aedile";
const POD_NAME: &str = "authentication.kubernetes.io/pod-name";

/// A pod of a pool, which has shown its token and proved that it has `key`.
pub(super) struct Pod {
    pub name: String,
    pub pool: String,
    pub account: String,
    pub key: PublicKey,
}

impl FromRequestParts<Arc<Context>> for Pod {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, context: &Arc<Context>) -> Reply<Self> {
        let key = peer(parts)?.chain.first().and_then(ed25519_key);
        let key = key.ok_or_else(|| stranger("enrolment needs a certificate for the node's Ed25519 key"))?;
        let token = bearer(&parts.headers).ok_or_else(|| stranger("enrolment needs the pod's token"))?;
        let Release { cluster, namespace, .. } = context.release()?;
        let account = cluster.bearer(token, Some(AUDIENCE)).await?;
        let account = account.ok_or_else(|| stranger("the token is not valid for the audience `aedile`"))?;

        let pools = format!("system:serviceaccount:{namespace}:aedile-pool-");
        let pool = account.name.strip_prefix(&pools).filter(|pool| !pool.is_empty());
        let pool =
            pool.ok_or_else(|| Error::Forbidden(format!("{} is not the account of a pool", account.name)))?;
        let name = account.extra.get(POD_NAME).and_then(|names| names.first());
        let name = name.ok_or_else(|| Error::Forbidden("the token is not bound to a pod".into()))?;
        Ok(Self { name: name.clone(), pool: pool.to_owned(), account: account.name.clone(), key })
    }
}

pub(super) struct Node(pub PublicKey);

impl<S: Sync> FromRequestParts<S> for Node {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        match peer(parts)?.identity {
            Some(Identity::Node { id, .. }) => Ok(Self(id)),
            _ => Err(stranger("this needs a node's certificate").into()),
        }
    }
}

pub(super) struct Operator;

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        match peer(parts)?.identity {
            Some(Identity::Operator) => Ok(Self),
            _ => Err(stranger("this needs the operator's certificate").into()),
        }
    }
}

pub(super) struct User {
    who: Who,
    context: Arc<Context>,
    _call: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<Context>> for User {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, context: &Arc<Context>) -> Reply<Self> {
        let who = Self::calling(parts, context).await?;
        let call = context.user_calls.clone().try_acquire_owned();
        let call = call.map_err(|_| Error::Unavailable("it has too many calls in progress".into()))?;
        Ok(Self { who, context: context.clone(), _call: call })
    }
}

impl User {
    /// As at the API server, a valid certificate comes before a token.
    async fn calling(parts: &Parts, context: &Context) -> Result<Who, Error> {
        if let Site::Release(release) = &context.site
            && let Some(account) = release.cluster.holder(&peer(parts)?.chain).await?
        {
            return Ok(Who::Kubernetes(account));
        }
        Who::holding(bearer(&parts.headers), context).await
    }

    pub fn name(&self) -> &str {
        self.who.name()
    }

    pub async fn may(&self, right: Right, namespace: Option<&str>) -> Result<bool, Error> {
        self.who.may(right, namespace, &self.context).await
    }

    pub async fn require(&self, right: Right, namespace: Option<&str>) -> Result<(), Error> {
        self.who.require(right, namespace, &self.context).await
    }

    pub async fn admitted(&self) -> Result<Admitted, Error> {
        self.who.admitted(&self.context).await
    }
}

fn peer(parts: &Parts) -> Result<&Arc<Peer>, Error> {
    parts.extensions.get().ok_or_else(|| stranger("the connection is not TLS"))
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim()).filter(|token| !token.is_empty())
}

fn stranger(why: &str) -> Error {
    Error::Unauthenticated(why.to_owned())
}
