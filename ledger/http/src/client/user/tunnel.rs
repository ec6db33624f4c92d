//! Requests of a browser, passed to the ledger as a user's own.

use aedile_ledger::Error;
use axum::{body::to_bytes, extract::Request, http::header::CONTENT_TYPE, response::Response};

use super::User;
use crate::{
    client::connection::{Call, dial_url, invalid},
    pki::Trust,
    wire::MAX_NEW_RUN,
};

pub struct Tunnel(pub(in crate::client) User);

impl Tunnel {
    /// To the ledger at `url` directly, as the user of `config`.
    pub fn to(url: &str, trust: &Trust, config: &kube::Config) -> Result<Self, Error> {
        Ok(Self(User::new(dial_url(url)?, trust, config)?))
    }

    /// Of the request's headers only the body's type goes on. The answer comes as it is, however long it takes.
    pub(crate) async fn pass(&self, request: Request) -> Result<Response, Error> {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, MAX_NEW_RUN).await.map_err(invalid)?;
        let mut call = Call::post(head.uri.path_and_query().map_or("/", |path| path.as_str()), body.into());
        call.method = head.method;
        call.headers.extend(head.headers.get(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind.clone())));
        self.0.connection.exchange(self.0.signed(call).await?).await
    }
}
