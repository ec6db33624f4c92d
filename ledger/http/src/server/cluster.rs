//! Asks the API server who a caller is and what they may do, as extension servers do.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use aedile_ledger::Error;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    core::v1::ConfigMap,
};
use kube::{Api, api::PostParams};
use rustls::pki_types::CertificateDer;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::timeout};

use super::cache::Cache;
use crate::{
    explain,
    pki::{Subject, Trust},
};

const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);
/// Keeps a flood of made-up tokens from being passed on to the API server.
const MAX_REVIEWS_AT_ONCE: usize = 32;

/// A Kubernetes identity.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Account {
    pub name: String,
    uid: Option<String>,
    groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

/// A right over the resource `runs` in the group `aedile.dev`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Right {
    Create,
    Get,
    List,
    Update,
    Approve,
    ReadPayloads,
    Erase,
    CreateKeys,
    ListKeys,
    RevokeKeys,
}

impl Right {
    fn verb_and_subresource(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Create => ("create", None),
            Self::Get => ("get", None),
            Self::List => ("list", None),
            Self::Update => ("update", None),
            Self::Approve => ("update", Some("approval")),
            Self::ReadPayloads => ("get", Some("log")),
            Self::Erase => ("delete", Some("log")),
            Self::CreateKeys => ("create", Some("keys")),
            Self::ListKeys => ("list", Some("keys")),
            Self::RevokeKeys => ("delete", Some("keys")),
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.verb_and_subresource() {
            (verb, None) => write!(f, "{verb} runs"),
            (verb, Some(subresource)) => write!(f, "{verb} runs/{subresource}"),
        }
    }
}

type HashAndAudience = ([u8; 32], Option<&'static str>);

pub struct Cluster {
    client: kube::Client,
    reviews: Semaphore,
    client_authority: Cache<(), Option<Trust>>,
    accounts: Cache<HashAndAudience, Option<Arc<Account>>>,
    rights: Cache<(Arc<Account>, Right, Option<String>), bool>,
}

impl Cluster {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            reviews: Semaphore::new(MAX_REVIEWS_AT_ONCE),
            client_authority: Cache::default(),
            accounts: Cache::default(),
            rights: Cache::default(),
        }
    }

    /// Without an `audience`, the token must be one that the API server itself accepts.
    pub async fn bearer(
        &self,
        token: &str,
        audience: Option<&'static str>,
    ) -> Result<Option<Arc<Account>>, Error> {
        let review = async {
            let audiences = audience.map(|audience| vec![audience.to_owned()]);
            let spec = TokenReviewSpec { token: token.to_owned().into(), audiences };
            let review = TokenReview { spec, ..TokenReview::default() };
            let status = Api::all(self.client.clone()).create(&PostParams::default(), &review).await?.status;
            // An authenticator that knows nothing of audiences accepts the token and returns none.
            let accepted = status.filter(|status| {
                status.authenticated == Some(true)
                    && audience
                        .is_none_or(|wanted| status.audiences.iter().flatten().any(|got| got == wanted))
            });
            Ok(accepted.and_then(|status| status.user).and_then(|user| {
                let (groups, extra) = (user.groups.unwrap_or_default(), user.extra.unwrap_or_default());
                Some(Arc::new(Account { name: user.username?, uid: user.uid, groups, extra }))
            }))
        };
        self.accounts.get_or((Sha256::digest(token).into(), audience), self.ask(review)).await
    }

    /// The holder of a certificate from the cluster's client authority.
    pub async fn holder(&self, chain: &[CertificateDer<'_>]) -> Result<Option<Arc<Account>>, Error> {
        if chain.is_empty() {
            return Ok(None);
        }
        let read = async {
            let config_maps = Api::<ConfigMap>::namespaced(self.client.clone(), "kube-system");
            let data =
                config_maps.get_opt("extension-apiserver-authentication").await?.and_then(|map| map.data);
            Ok(data.and_then(|data| Trust::from_pem(data.get("client-ca-file")?).ok()))
        };
        let authority = self.client_authority.get_or((), self.ask(read)).await?;
        Ok(authority.and_then(|authority| Subject::of(authority.vouched(chain)?)).map(|subject| {
            let groups = [subject.organisations, vec!["system:authenticated".to_owned()]].concat();
            Arc::new(Account { name: subject.name, groups, ..Account::default() })
        }))
    }

    /// Without a `namespace`, the right is needed in all of them.
    pub async fn allows(
        &self,
        account: &Arc<Account>,
        right: Right,
        namespace: Option<&str>,
    ) -> Result<bool, Error> {
        let namespace = namespace.map(str::to_owned);
        let key = (account.clone(), right, namespace.clone());
        let review = async {
            let (verb, subresource) = right.verb_and_subresource();
            let spec = SubjectAccessReviewSpec {
                user: Some(account.name.clone()),
                uid: account.uid.clone(),
                groups: Some(account.groups.clone()),
                extra: Some(account.extra.clone()),
                resource_attributes: Some(ResourceAttributes {
                    group: Some("aedile.dev".to_owned()),
                    resource: Some("runs".to_owned()),
                    subresource: subresource.map(str::to_owned),
                    verb: Some(verb.to_owned()),
                    namespace,
                    ..ResourceAttributes::default()
                }),
                non_resource_attributes: None,
            };
            let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
            let status = Api::all(self.client.clone()).create(&PostParams::default(), &review).await?.status;
            Ok(status.is_some_and(|status| status.allowed))
        };
        self.rights.get_or(key, self.ask(review)).await
    }

    async fn ask<T>(&self, question: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let in_turn = async {
            let _turn = self.reviews.acquire().await;
            question.await.map_err(|error| explain(&error))
        };
        let answer = timeout(REVIEW_TIMEOUT, in_turn).await.unwrap_or_else(|late| Err(late.to_string()));
        answer.map_err(|error| {
            tracing::warn!(error, "cannot ask the API server about a caller");
            Error::Unavailable("it cannot check your identity with the API server; its log says why".into())
        })
    }
}
