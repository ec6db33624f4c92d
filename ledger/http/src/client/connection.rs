//! One HTTP/2 connection to the ledger, over whatever carries bytes there.

use std::{fmt::Display, sync::Arc, time::Duration};

use aedile_ledger::{Error, api::MAX_WAIT};
use axum::{
    body::Body,
    http::{HeaderMap, Method, Request, Response, Uri, header::CONTENT_TYPE},
};
use futures::{FutureExt, future::BoxFuture};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::{ClientConfig, pki_types::ServerName};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Mutex,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use crate::{explain, pki::Server, tls, wire::Refused};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a ledger that answers pings but not calls. Pings find a dead one much sooner.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const PING_EVERY: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REFUSAL_BYTES: usize = 4 << 20;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub type Dial = Arc<dyn Fn() -> BoxFuture<'static, Result<Box<dyn Stream>, Error>> + Send + Sync>;

pub fn dial_url(url: &str) -> Result<Dial, Error> {
    let uri = url.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("https") && uri.path() == "/");
    let address =
        uri.and_then(|uri| Some(format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(tls::PORT))));
    let address = address.ok_or_else(|| {
        Error::Invalid(format!("the ledger's address must be https://HOST:PORT, not {url:?}"))
    })?;
    Ok(Arc::new(move || {
        let address = address.clone();
        async move {
            let stream = TcpStream::connect(&address).await;
            let stream = stream.map_err(|error| Error::Unavailable(format!("{address}: {error}")))?;
            stream.set_nodelay(true).map_err(unavailable)?;
            Ok(Box::new(stream) as _)
        }
        .boxed()
    }))
}

/// A request, before it is sent.
pub struct Call {
    pub method: Method,
    path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    wait: Duration,
}

impl Call {
    pub fn get(path: impl Display) -> Self {
        Self { method: Method::GET, ..Self::post(path, Vec::new()) }
    }

    pub fn post(path: impl Display, body: Vec<u8>) -> Self {
        Self {
            method: Method::POST,
            path: path.to_string(),
            headers: HeaderMap::new(),
            body,
            wait: Duration::ZERO,
        }
    }

    pub fn post_json(path: impl Display, body: &impl Serialize) -> Result<Self, Error> {
        let mut call = Self::post(path, serde_json::to_vec(body).map_err(invalid)?);
        call.headers.insert(CONTENT_TYPE, "application/json".try_into().map_err(invalid)?);
        Ok(call)
    }

    /// The ledger may hold the answer back for this long.
    pub fn waiting(self, wait: Duration) -> Self {
        Self { wait: wait.min(MAX_WAIT), ..self }
    }
}

pub struct Connection {
    dial: Dial,
    tls: TlsConnector,
    open: Mutex<Option<SendRequest<Body>>>,
}

impl Connection {
    pub fn new(dial: Dial, tls: ClientConfig) -> Self {
        Self { dial, tls: Arc::new(tls).into(), open: Mutex::new(None) }
    }

    pub async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        let limit = CALL_TIMEOUT + call.wait;
        let read =
            async { axum::body::to_bytes(self.send(call).await?, usize::MAX).await.map_err(unavailable) };
        // serde's own message could quote material.
        serde_json::from_slice(&within(limit, read).await?).map_err(|_| {
            Error::Invalid("the ledger's answer cannot be understood; is it from another release?".into())
        })
    }

    /// The body of the answer, which may take any time to arrive.
    pub async fn stream(&self, call: Call) -> Result<Body, Error> {
        within(CALL_TIMEOUT, self.send(call)).await
    }

    async fn send(&self, call: Call) -> Result<Body, Error> {
        let response = self.exchange(call).await?;
        if response.status().is_success() { Ok(response.into_body()) } else { Err(refusal(response).await) }
    }

    /// The answer, whatever its status.
    pub async fn exchange(&self, call: Call) -> Result<Response<Body>, Error> {
        let uri = format!("https://{}{}", Server::Ledger.dns_name(), call.path);
        let mut request =
            Request::builder().method(call.method).uri(uri).body(call.body.into()).map_err(invalid)?;
        *request.headers_mut() = call.headers;
        let mut sender = within(CONNECT_TIMEOUT, self.sender()).await?;
        Ok(sender.send_request(request).await.map_err(unavailable)?.map(Body::new))
    }

    async fn sender(&self) -> Result<SendRequest<Body>, Error> {
        let mut open = self.open.lock().await;
        if let Some(sender) = open.as_ref().filter(|sender| !sender.is_closed()) {
            return Ok(sender.clone());
        }
        let sender = self.connect().await?;
        Ok(open.insert(sender).clone())
    }

    async fn connect(&self) -> Result<SendRequest<Body>, Error> {
        let name = ServerName::try_from(Server::Ledger.dns_name()).map_err(invalid)?;
        let stream = self.tls.connect(name, (self.dial)().await?).await.map_err(unavailable)?;
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(unavailable)?;
        // It ends with the last sender, and its errors reach the calls in flight.
        tokio::spawn(connection);
        Ok(sender)
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::Unavailable(format!("no answer in {} seconds", limit.as_secs()));
    timeout(limit, call).await.map_err(late)?
}

async fn refusal(response: Response<Body>) -> Error {
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), MAX_REFUSAL_BYTES).await.unwrap_or_default();
    match serde_json::from_slice::<Refused>(&body) {
        Ok(refused) => refused.error,
        Err(_) if status.is_server_error() => Error::Unavailable(status.to_string()),
        Err(_) => Error::Invalid(format!("the ledger answered {status}")),
    }
}

pub fn invalid(error: impl Display) -> Error {
    Error::Invalid(error.to_string())
}

pub fn unavailable(error: impl std::error::Error + 'static) -> Error {
    Error::Unavailable(explain(&error))
}
