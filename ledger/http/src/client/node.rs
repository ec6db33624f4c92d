//! A node's side: enrol with the pod's token, then call with the certificate that comes back.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use aedile_ledger::{
    Batch, Error, NodeApi, Receipt, SecretKey,
    api::{
        Children, ChildrenRequest, Claim, ClaimRequest, Done, Errand, Heartbeat, HeartbeatReply, LiveText,
        NodeCatalog, Standing,
    },
    entry::Submitted,
};
use async_trait::async_trait;
use axum::http::{HeaderValue, header::AUTHORIZATION};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ClientConfig, pki_types::CertificateDer};
use serde::de::DeserializeOwned;

use super::connection::{Call, Connection, Dial, dial_url, invalid};
use crate::{
    pki::{Credentials, RENEW_EVERY, Server, Trust},
    wire::{self, EnrolReply, EnrolRequest, NodeCall},
};

pub struct Enrolled {
    pub ledger: Arc<dyn NodeApi>,
    /// They name the node's key and pool, serve as client and as server, and renew themselves.
    pub credentials: Credentials,
    pub pool: String,
}

/// Enrols `key` with the token in the file `token`. `address` is the `HOST:PORT` of the node's relay, if any.
pub async fn enrol(
    url: &str,
    trust: Trust,
    token: &Path,
    key: &SecretKey,
    address: Option<String>,
) -> Result<Enrolled, Error> {
    let dial = dial_url(url)?;
    let enroller = Arc::new(Enroller {
        dial: dial.clone(),
        tls: Credentials::self_signed(trust.clone(), key)?.client_config(Server::Ledger)?,
        token: token.to_owned(),
        request: EnrolRequest { address },
    });
    let (pool, certificate) = enroller.enrol().await?;
    let credentials = Credentials::new(trust, key, certificate)?;
    let renewer = enroller.clone();
    credentials.renew_every(RENEW_EVERY, move || {
        let renewer = renewer.clone();
        async move { renewer.enrol().await.map(|(_, certificate)| certificate) }
    });
    let connection = Connection::new(dial, credentials.client_config(Server::Ledger)?);
    Ok(Enrolled { ledger: Arc::new(Node { connection, enroller }), credentials, pool })
}

struct Enroller {
    dial: Dial,
    tls: ClientConfig,
    token: PathBuf,
    request: EnrolRequest,
}

impl Enroller {
    async fn enrol(&self) -> Result<(String, CertificateDer<'static>), Error> {
        // The kubelet replaces the token every so often.
        let token = tokio::fs::read_to_string(&self.token).await;
        let token =
            token.map_err(|error| invalid(format_args!("cannot read {}: {error}", self.token.display())))?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(invalid)?;
        bearer.set_sensitive(true);
        let mut call = Call::post_json(wire::ENROL, &self.request)?;
        call.headers.insert(AUTHORIZATION, bearer);
        let reply: EnrolReply = Connection::new(self.dial.clone(), self.tls.clone()).json(call).await?;
        Ok((reply.pool, BASE64_STANDARD.decode(reply.certificate).map_err(invalid)?.into()))
    }
}

struct Node {
    connection: Connection,
    enroller: Arc<Enroller>,
}

impl Node {
    async fn call<T: DeserializeOwned>(&self, call: &NodeCall, wait: Duration) -> Result<T, Error> {
        self.connection.json(Call::post_json(wire::NODE_CALL, call)?.waiting(wait)).await
    }
}

#[async_trait]
impl NodeApi for Node {
    /// A node that the ledger has forgotten, as after a long partition, enrols again here.
    async fn heartbeat(&self, heartbeat: Heartbeat) -> Result<HeartbeatReply, Error> {
        let call = NodeCall::Heartbeat(heartbeat);
        match self.call(&call, Duration::ZERO).await {
            Err(Error::UnknownNode) => {
                self.enroller.enrol().await?;
                self.call(&call, Duration::ZERO).await
            }
            reply => reply,
        }
    }

    async fn catalog(&self, known: Option<u64>, wait: Duration) -> Result<Option<NodeCatalog>, Error> {
        self.call(&NodeCall::Catalog { known, wait }, wait).await
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claim>, Error> {
        let wait = request.wait;
        self.call(&NodeCall::Claim(request), wait).await
    }

    async fn append(&self, batch: Batch) -> Result<Receipt, Error> {
        self.connection.json(Call::post(wire::APPEND, batch.encode())).await
    }

    async fn children(&self, request: ChildrenRequest) -> Result<Children, Error> {
        let wait = request.wait;
        self.call(&NodeCall::Children(request), wait).await
    }

    async fn definitions(
        &self,
        namespace: &str,
        targets: Vec<String>,
    ) -> Result<BTreeMap<String, Submitted>, Error> {
        self.call(&NodeCall::Definitions { namespace: namespace.to_owned(), targets }, Duration::ZERO).await
    }

    async fn consented(&self, consent: Standing) -> Result<bool, Error> {
        self.call(&NodeCall::Consented(consent), Duration::ZERO).await
    }

    async fn live(&self, pieces: Vec<LiveText>) -> Result<(), Error> {
        self.call(&NodeCall::Live(pieces), Duration::ZERO).await
    }

    async fn errand(&self, errand: Errand) -> Result<Done, Error> {
        self.call(&NodeCall::Errand(errand), Duration::ZERO).await
    }

    async fn leave(&self) -> Result<(), Error> {
        self.call(&NodeCall::Leave, Duration::ZERO).await
    }
}
