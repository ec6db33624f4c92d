//! The operator's side.

use std::{sync::Arc, time::Duration};

use aedile_ledger::{
    Error, OperatorApi, RunId,
    api::{Changes, Fleet, ObjectId, Published, RunView, Submission},
};
use aedile_policies::Catalog;
use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::connection::{Call, Connection, dial_url};
use crate::{
    pki::{Credentials, Server},
    wire::{self, OperatorCall},
};

/// Connects at the first call, so the ledger need not be up yet.
pub fn operator(url: &str, credentials: &Credentials) -> Result<Arc<dyn OperatorApi>, Error> {
    Ok(Arc::new(Operator(Connection::new(dial_url(url)?, credentials.client_config(Server::Ledger)?))))
}

struct Operator(Connection);

impl Operator {
    async fn call<T: DeserializeOwned>(&self, call: OperatorCall, wait: Duration) -> Result<T, Error> {
        self.0.json(Call::post_json(wire::OPERATOR_CALL, &call)?.waiting(wait)).await
    }
}

#[async_trait]
impl OperatorApi for Operator {
    async fn publish(&self, catalog: Catalog) -> Result<Published, Error> {
        self.call(OperatorCall::Publish(catalog), Duration::ZERO).await
    }

    async fn submit(&self, submission: Submission) -> Result<RunView, Error> {
        self.call(OperatorCall::Submit(submission), Duration::ZERO).await
    }

    async fn cancel(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.call(OperatorCall::Cancel { run, by: by.to_owned() }, Duration::ZERO).await
    }

    async fn fleet(&self) -> Result<Fleet, Error> {
        self.call(OperatorCall::Fleet, Duration::ZERO).await
    }

    async fn changes(&self, after: u64, wait: Duration) -> Result<Changes, Error> {
        self.call(OperatorCall::Changes { after, wait }, wait).await
    }

    async fn unfinished(&self) -> Result<Changes, Error> {
        self.call(OperatorCall::Unfinished, Duration::ZERO).await
    }

    async fn runs_of(&self, objects: Vec<ObjectId>) -> Result<Vec<RunView>, Error> {
        self.call(OperatorCall::RunsOf(objects), Duration::ZERO).await
    }
}
