//! A user's side of the routes about notes and mail.

use aedile_ledger::{
    Error,
    api::{KeepingApi, Mail, Note, Post, Space},
};
use async_trait::async_trait;

use super::{
    connection::Call,
    user::{User, get_with, segment},
};
use crate::wire::API;

fn path(namespace: &str, kind: &str, name: &str) -> String {
    format!("{API}/namespaces/{}/{kind}/{}", segment(namespace), segment(name))
}

#[async_trait]
impl KeepingApi for User {
    async fn notes(&self, namespace: &str, space: &Space, after: Option<String>) -> Result<Vec<Note>, Error> {
        self.json(get_with(path(namespace, "memory", &space.0), &[("after", after)])?).await
    }

    async fn forget(&self, namespace: &str, space: &Space, key: &str) -> Result<bool, Error> {
        let path = path(namespace, "memory", &space.0) + "/forget";
        self.json(Call::post_json(path, &serde_json::json!({"key": key}))?).await
    }

    async fn post(&self, namespace: &str, agent: &str, post: Post, _by: &str) -> Result<u64, Error> {
        self.json(Call::post_json(path(namespace, "mail", agent), &post)?).await
    }

    async fn mail(&self, namespace: &str, agent: &str, after: u64) -> Result<Vec<Mail>, Error> {
        self.json(get_with(path(namespace, "mail", agent), &[("after", after)])?).await
    }
}
