//! What the ledger knows of apps: their keys, what they may call, and what they may be told.

use std::time::Duration;

use aedile_crds::Phase;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RunView;
use crate::{Error, Reason, RunId};

/// Every API key begins with this, and no token does.
pub const API_KEY_PREFIX: &str = "aedile_";

#[async_trait]
pub trait AppApi: Send + Sync {
    /// The ledger keeps only a digest of the secret, so this is the one time that it is shown.
    async fn create_key(&self, namespace: &str, name: &str, by: &str) -> Result<NewKey, Error>;

    /// By name, with those that were revoked.
    async fn keys(&self, namespace: &str) -> Result<Vec<ApiKey>, Error>;

    /// Repeating it changes nothing.
    async fn revoke_key(&self, namespace: &str, name: &str, by: &str) -> Result<ApiKey, Error>;

    /// The agents and workflows that are `exposed`, or that one of them.
    async fn exposed(&self, namespace: &str, target: Option<&str>) -> Result<Vec<Exposed>, Error>;

    /// A run that `by` started, once it [has stopped](RunView::has_stopped), or as it is after `wait`. It has its
    /// answer only if its last entry cleared that for an app, and the catalog in force still would.
    async fn outcome(&self, run: RunId, wait: Duration, by: &str) -> Result<RunView, Error>;

    /// Cancels a run that `by` started.
    async fn withdraw(&self, run: RunId, by: &str) -> Result<RunView, Error>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiKey {
    pub namespace: String,
    pub name: String,
    pub created: Timestamp,
    pub created_by: String,
    pub revoked: Option<Timestamp>,
    pub revoked_by: Option<String>,
}

impl ApiKey {
    /// Whom entries name as the caller.
    pub fn identity(&self) -> String {
        format!("aedile:key:{}:{}", self.namespace, self.name)
    }
}

/// It has no `Debug`, because of the secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewKey {
    pub key: ApiKey,
    pub secret: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposed {
    /// An agent's name, or `workflow/NAME`.
    #[serde(default)]
    pub target: String,
    pub description: Option<String>,
    /// The JSON Schema of a workflow's inputs.
    pub inputs: Option<Value>,
}

/// Where the calls of a namespace's apps are served.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home {
    pub org: String,
    pub pool: String,
    /// `HOST:PORT` of each live pod of the pool.
    pub pods: Vec<String>,
}

impl RunView {
    /// It has ended, or waits for something that may take long: a person, a substrate or a quota.
    pub fn has_stopped(&self) -> bool {
        !matches!(self.phase, Phase::Pending | Phase::Running) && self.reason != Some(Reason::Delay)
    }
}
