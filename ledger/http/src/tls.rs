//! Serves an axum router over TLS, and tells its handlers who is calling.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use axum::{Router, serve::Listener};
use hyper::{Request, body::Incoming, service::Service};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::{ServerConfig, pki_types::CertificateDer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::pki::{self, Credentials, Identity, Mounted, Trust};

/// The port on which a pod serves TLS.
pub const PORT: u16 = 8443;
/// The port on which a runtime pod serves apps.
pub const GATEWAY_PORT: u16 = 8080;

const MAX_CONNECTIONS: usize = 8192;
const MAX_REQUESTS_PER_CONNECTION: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
/// Longer than clients and load balancers keep an idle connection, so that none is closed under a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);
/// How long the ledger's requests may take after shutdown began. Kubernetes allows its pod 30 seconds.
const SHORT_DRAIN: Duration = Duration::from_secs(20);
/// A model's answer can take minutes. The pod's grace period ends the wait, if that is shorter.
const LONG_DRAIN: Duration = Duration::from_hours(1);

/// The other end of a connection. Handlers get it as `Extension<Arc<Peer>>`.
#[derive(Debug)]
pub struct Peer {
    /// Set only for a certificate from the release's own authority.
    pub identity: Option<Identity>,
    /// What the peer presented and has the key for. Nobody has vouched for it.
    pub(crate) chain: Vec<CertificateDer<'static>>,
}

/// Who may complete a handshake.
#[derive(Clone, Copy, Debug)]
pub enum Callers {
    /// Holders of a certificate from the release's authority.
    Components,
    /// Everybody: the routes authenticate.
    Anyone,
}

/// Listens on every address, in both IP families where the host has both.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind(&addresses[..]).await
}

/// Serves HTTP/2 and HTTP/1.1 until `shutdown`, then lets the requests in flight finish.
pub async fn serve(
    listener: TcpListener,
    credentials: &Credentials,
    callers: Callers,
    router: Router,
    shutdown: CancellationToken,
) -> Result<(), pki::Error> {
    let trust = credentials.trust().clone();
    let (clients, drain) = match callers {
        Callers::Components => (trust.require_certificate(), LONG_DRAIN),
        Callers::Anyone => (trust.request_certificate(), SHORT_DRAIN),
    };
    let acceptor = Some(acceptor(credentials.server_config(clients)?));
    Server { acceptor, trust: Some(trust), idle: HANDSHAKE_TIMEOUT, router, shutdown }
        .run(listener, drain)
        .await;
    Ok(())
}

/// Like [`serve`], for callers that are no part of the release. `certificate` is a folder with `tls.crt`
/// and `tls.key`, which may be replaced at any time. Without it the port speaks plain HTTP.
pub async fn serve_apps(
    listener: TcpListener,
    certificate: Option<&Path>,
    router: Router,
    shutdown: CancellationToken,
) -> Result<(), pki::Error> {
    let config = certificate.map(|folder| Mounted::open(folder)?.server_config()).transpose()?;
    let server = Server { acceptor: config.map(acceptor), trust: None, idle: IDLE_TIMEOUT, router, shutdown };
    server.run(listener, LONG_DRAIN).await;
    Ok(())
}

fn acceptor(mut config: ServerConfig) -> TlsAcceptor {
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    TlsAcceptor::from(Arc::new(config))
}

struct Server {
    acceptor: Option<TlsAcceptor>,
    trust: Option<Trust>,
    /// How long an HTTP/1.1 connection may wait for its next request.
    idle: Duration,
    router: Router,
    shutdown: CancellationToken,
}

impl Server {
    async fn run(self, mut listener: TcpListener, drain: Duration) {
        let (server, mut connections) = (Arc::new(self), JoinSet::new());
        loop {
            tokio::select! {
                () = server.shutdown.cancelled() => break,
                Some(_) = connections.join_next() => {}
                (stream, address) = Listener::accept(&mut listener), if connections.len() < MAX_CONNECTIONS => {
                    let server = server.clone();
                    connections.spawn(async move {
                        if let Err(error) = server.connection(stream).await {
                            tracing::debug!(%address, %error, "a connection ended badly");
                        }
                    });
                }
            }
        }
        drop(listener);
        let drained = async { while connections.join_next().await.is_some() {} };
        if timeout(drain, drained).await.is_err() {
            tracing::warn!("cutting off requests that are still in flight");
        }
    }

    async fn connection(&self, stream: TcpStream) -> Result<(), axum::BoxError> {
        stream.set_nodelay(true)?;
        let Some(acceptor) = &self.acceptor else {
            let mut start = [0; 2];
            let greeting = timeout(self.idle, stream.peek(&mut start));
            let Some(peeked) = self.shutdown.run_until_cancelled(greeting).await else { return Ok(()) };
            peeked??;
            // HTTP/2 begins with `PRI`, and no method that is served here does.
            return self.http(stream, &start == b"PR", Vec::new()).await;
        };
        let handshake = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream));
        let Some(stream) = self.shutdown.run_until_cancelled(handshake).await else { return Ok(()) };
        let stream = stream??;
        let session = stream.get_ref().1;
        let chain = session.peer_certificates().unwrap_or_default().to_vec();
        let is_http2 = session.alpn_protocol() == Some(b"h2");
        self.http(stream, is_http2, chain).await
    }

    async fn http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        is_http2: bool,
        chain: Vec<CertificateDer<'static>>,
    ) -> Result<(), axum::BoxError> {
        let identity = self.trust.as_ref().and_then(|trust| trust.identify(&chain));
        let peer = Arc::new(Peer { identity, chain });
        let router = TowerToHyperService::new(self.router.clone());
        let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            router.call(request)
        });

        // Naming the protocol starts its timeouts at once; detecting it would wait for ever on silence.
        let http = auto::Builder::new(TokioExecutor::new());
        let mut http = if is_http2 { http.http2_only() } else { http.http1_only() };
        http.http1().timer(TokioTimer::new()).header_read_timeout(self.idle);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_EVERY)
            .max_concurrent_streams(MAX_REQUESTS_PER_CONNECTION);
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        match self.shutdown.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    }
}
