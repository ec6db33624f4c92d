//! The routes that concern apps, and a node's way to call them with an app's own credential.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{
    Error, RunId,
    api::{ApiKey, AppApi, Exposed, MAX_WAIT, NewKey, RunView},
};
use async_trait::async_trait;
use kube::client::ConfigExt;

use super::{User, get_with, segment};
use crate::{
    Door,
    client::connection::{Call, Connection, dial_url},
    door::Admitted,
    pki::{Credentials, Server},
    server::apps::{ADMIT, ExposedQuery, KeyName, OutcomeQuery},
    wire::API,
};

/// The door of a node that has these credentials. All its callers share one connection to the ledger.
pub fn door(url: &str, credentials: &Credentials) -> Result<Door, Error> {
    let connection = Arc::new(Connection::new(dial_url(url)?, credentials.client_config(Server::Ledger)?));
    Ok(Door::new(move |token| {
        let connection = connection.clone();
        async move {
            let mut config = kube::Config::new(Default::default());
            config.auth_info.token = Some(token.into());
            let token = config.auth_layer().map_err(|_| Error::Unauthenticated("that is no token".into()))?;
            let user = User { connection, token };
            let admitted: Admitted = user.json(Call::get(ADMIT)).await?;
            Ok(admitted.with(Arc::new(user)))
        }
    }))
}

fn of_namespace(namespace: &str, rest: &str) -> String {
    format!("{API}/namespaces/{}/{rest}", segment(namespace))
}

#[async_trait]
impl AppApi for User {
    async fn create_key(&self, namespace: &str, name: &str, _by: &str) -> Result<NewKey, Error> {
        self.json(Call::post_json(of_namespace(namespace, "keys"), &KeyName { name: name.to_owned() })?).await
    }

    async fn keys(&self, namespace: &str) -> Result<Vec<ApiKey>, Error> {
        self.json(Call::get(of_namespace(namespace, "keys"))).await
    }

    async fn revoke_key(&self, namespace: &str, name: &str, _by: &str) -> Result<ApiKey, Error> {
        self.json(Call::post(of_namespace(namespace, &format!("keys/{}/revoke", segment(name))), Vec::new()))
            .await
    }

    async fn exposed(&self, namespace: &str, target: Option<&str>) -> Result<Vec<Exposed>, Error> {
        self.json(get_with(
            of_namespace(namespace, "exposed"),
            &ExposedQuery { target: target.map(str::to_owned) },
        )?)
        .await
    }

    async fn outcome(&self, run: RunId, wait: Duration, _by: &str) -> Result<RunView, Error> {
        let query = OutcomeQuery { wait_ms: wait.min(MAX_WAIT).as_millis() as u64 };
        self.json(get_with(format!("{API}/runs/{run}/outcome"), &query)?.waiting(wait)).await
    }

    async fn withdraw(&self, run: RunId, _by: &str) -> Result<RunView, Error> {
        self.json(Call::post(format!("{API}/runs/{run}/withdraw"), Vec::new())).await
    }
}
