//! Whom a credential stands for, and what they may do.

use std::sync::Arc;

use aedile_ledger::{Error, api::API_KEY_PREFIX};

use super::{
    Context, Site,
    cluster::{Account, Right},
};
use crate::door::Admitted;

/// A token for this audience is of no use at the API server, so an app gives nothing away with it.
const GATEWAY_AUDIENCE: &str = "aedile-gateway";

pub(super) enum Who {
    Kubernetes(Arc<Account>),
    /// The holder of a state folder's token, who could as well open the folder.
    Owner {
        name: String,
        namespace: String,
    },
    /// It may start runs in its namespace and follow them. It may not read payloads, nor approve anything.
    Key {
        name: String,
        namespace: String,
    },
}

impl Who {
    pub async fn holding(token: Option<&str>, context: &Context) -> Result<Self, Error> {
        let (who, needed) = match (token, &context.site) {
            (Some(secret), _) if secret.starts_with(API_KEY_PREFIX) => {
                let key = context.ledger.key_with(secret).await?;
                (
                    key.map(|key| Self::Key { name: key.identity(), namespace: key.namespace }),
                    "an API key that has not been revoked",
                )
            }
            (_, Site::Local(owner)) => {
                (token.and_then(|token| owner.holding(token)), "an API key, or the token in STATE/token")
            }
            (_, Site::Release(release)) => {
                let mut account = None;
                for audience in [None, Some(GATEWAY_AUDIENCE)] {
                    if let (None, Some(token)) = (&account, token) {
                        account = release.cluster.bearer(token, audience).await?;
                    }
                }
                (
                    account.map(Self::Kubernetes),
                    "a bearer token or a client certificate that the cluster accepts",
                )
            }
        };
        who.ok_or_else(|| Error::Unauthenticated(format!("this needs {needed}")))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Kubernetes(account) => &account.name,
            Self::Owner { name, .. } | Self::Key { name, .. } => name,
        }
    }

    pub async fn may(&self, right: Right, within: Option<&str>, context: &Context) -> Result<bool, Error> {
        match self {
            Self::Kubernetes(account) => context.release()?.cluster.allows(account, right, within).await,
            Self::Owner { .. } => Ok(true),
            Self::Key { namespace, .. } => {
                Ok(within == Some(namespace) && matches!(right, Right::Create | Right::Get))
            }
        }
    }

    pub async fn require(&self, right: Right, within: Option<&str>, context: &Context) -> Result<(), Error> {
        if self.may(right, within, context).await? {
            return Ok(());
        }
        let place = within.map_or("every namespace".to_owned(), |name| format!("the namespace {name:?}"));
        Err(Error::Forbidden(format!("{} may not `{right}` in {place}", self.name())))
    }

    /// As a caller of the gateway, whose identity picks the namespace and so the policy.
    pub async fn admitted(&self, context: &Context) -> Result<Admitted, Error> {
        let namespace = match self {
            Self::Owner { namespace, .. } | Self::Key { namespace, .. } => namespace.as_str(),
            Self::Kubernetes(account) => {
                let own = account
                    .name
                    .strip_prefix("system:serviceaccount:")
                    .and_then(|rest| rest.split(':').next());
                own.ok_or_else(|| Error::Forbidden("the gateway is for ServiceAccounts and API keys".into()))?
            }
        };
        self.require(Right::Create, Some(namespace), context).await?;
        Ok(Admitted {
            name: self.name().to_owned(),
            namespace: namespace.to_owned(),
            home: context.ledger.home(namespace).await?,
        })
    }
}
